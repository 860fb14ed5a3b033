"""docs/settings.md has a row for each setting, with the schema's default and description, and no other."""

import re
from pathlib import Path
from typing import Literal, get_args, get_origin

from etude.settings import (
    behavior,
    engine,
    hyperparameters,
    imitation,
    load,
    parameters,
    references,
    samplers,
    schema,
    sweep,
)
from etude.settings.base import NO_EFFECT, Section
from etude.settings.trainers import TRAINERS

DOCS = Path(__file__).parents[2] / "docs"
TABLES = {
    "Top level": schema.Settings,
    "A behavior": behavior.BehaviorSettings,
    **{
        " and ".join(
            name.upper() for name, it in TRAINERS.items() if it.hyperparameters is kind.hyperparameters
        ): kind.hyperparameters
        for kind in TRAINERS.values()
    },
    "hindsight": hyperparameters.HindsightSettings,
    "demonstrations": imitation.DemonstrationsInReplay,
    "behavioral_cloning": imitation.BehavioralCloning,
    "gail": behavior.GAILSignal,
    "self_play": behavior.SelfPlay,
    "network_settings": behavior.NetworkSettings,
    "critic": behavior.CriticSettings,
    "memory": behavior.MemorySettings,
    "reward_signals": behavior.RewardSignals,
    "extrinsic": behavior.ExtrinsicSignal,
    "curiosity": behavior.CuriositySignal,
    "rnd": behavior.RNDSignal,
    "env_settings": schema.EnvSettings,
    "engine_settings": engine.EngineSettings,
    "environment_parameters": parameters.Parameter,
    "A lesson": parameters.Lesson,
    "completion_criteria": parameters.CompletionCriteria,
    "regression_criteria": parameters.RegressionCriteria,
    **samplers.SAMPLERS,
    "checkpoint_settings": schema.CheckpointSettings,
    "evaluation": schema.EvaluationSettings,
    "sweep": sweep.SweepSettings,
    "population": sweep.PopulationSettings,
    "A range": sweep.SweepRange,
}


def choices(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for inner in get_args(annotation) for choice in choices(inner)]


def rows(model):
    for key, field in model.model_fields.items():
        if NO_EFFECT in field.metadata:
            continue
        default = "required" if field.is_required() else ""
        if field.default is None or isinstance(field.default, str | int | float):
            default = f"{field.default:g}" if isinstance(field.default, float) else str(field.default)
            default = f"`{default.lower().replace('none', 'null')}`"
        options = ", ".join(f"`{choice}`" for choice in choices(field.annotation))
        yield f"| `{key}` | {default} | {field.description}{f' ({options})' if options else ''} |"


def sections(model=Section):
    for subclass in model.__subclasses__():
        yield subclass
        yield from sections(subclass)


def test_the_tables_are_the_schema():
    parts = re.split(r"^#+ (.*)$", (DOCS / "settings.md").read_text("utf-8"), flags=re.MULTILINE)
    bodies = dict(zip(parts[1::2], parts[2::2], strict=True))
    for heading, model in TABLES.items():
        assert [line for line in bodies[heading].splitlines() if line.startswith("| `")] == list(rows(model))


def test_every_described_section_has_a_table():
    described = {
        model for model in sections() if all(field.description for field in model.model_fields.values())
    }
    assert {model for model in described if not model.__subclasses__()} - {*TABLES.values()} == {
        references.EncoderReference
    }


def test_every_key_without_effect_is_listed():
    page = (DOCS / "ml-agents.md").read_text("utf-8")
    keys = {
        key
        for model in sections()
        for key, field in model.model_fields.items()
        if NO_EFFECT in field.metadata
    }
    assert [key for key in keys if f"`{key}`" not in page] == []


def test_the_examples_load():
    examples = re.findall(r"```yaml\n(.*?)```", (DOCS / "settings.md").read_text("utf-8"), flags=re.DOTALL)
    assert examples
    for example in examples:
        assert load(example.encode()) != load(None)
