from pathlib import Path

import jsonschema
import pytest
import yaml

from etude.settings import load, to_plain
from etude.settings.json_schema import json_schema

EVERYTHING = Path(__file__).with_name("everything.yaml")
SHIPPED = sorted((Path(__file__).parents[2] / "configs").rglob("*.yaml"))


@pytest.fixture(scope="module")
def validator():
    jsonschema.Draft202012Validator.check_schema(json_schema())
    return jsonschema.Draft202012Validator(json_schema())


@pytest.mark.parametrize("path", [EVERYTHING, *SHIPPED], ids=lambda path: f"{path.parent.name}/{path.name}")
def test_configs_fit_the_schema_as_written_and_as_resolved(validator, path):
    validator.validate(yaml.safe_load(path.read_bytes()))
    validator.validate(to_plain(load(path)))


@pytest.mark.parametrize(
    "text",
    [
        "behaviours: {}",
        "behaviors: {A: {trainer_type: pop}}",
        "behaviors: {A: {max_steps: 0}}",
        "behaviors: {A: {max_steps: many}}",
        "behaviors: {A: {trainer_type: sac, hyperparameters: {beta: 1}}}",
        "environment_parameters: {x: {sampler_type: uniform, sampler_parameters: {mean: 1}}}",
        "environment_parameters: {x: {target: y}}",
        "callbacks: [{kwargs: {}}]",
    ],
)
def test_mistakes_do_not(validator, text):
    assert not validator.is_valid(yaml.safe_load(text))
