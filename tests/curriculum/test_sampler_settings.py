"""Samplers and regression criteria as files spell them: mistakes, warnings, saving and the JSON Schema."""

import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from etude.analysis.tasks import task_of
from etude.errors import SettingsError
from etude.settings import dump, for_training, load, to_plain
from etude.settings.json_schema import json_schema

HEAD = "behaviors: {A: {max_steps: 100000}}\nenvironment_parameters:\n  x:\n"


def written(kind, given, beside=""):
    """`sampler_parameters` is on line 5, and the key beside it on line 6."""
    return f"{HEAD}    sampler_type: {kind}\n    sampler_parameters: {given}\n    {beside}\n"


def read(text):
    Path("c.yaml").write_text(text)
    return load("c.yaml")


@pytest.mark.parametrize(
    ("kind", "given", "message"),
    [
        ("log_uniform", "{min_value: 0, max_value: 1}", "min_value: Must be more than 0"),
        ("log_uniform", "{min_value: 2, max_value: 1}", "out of order"),
        ("log_uniform", "{min_value: 2}", "'max_value' is required"),
        ("gaussian", "{min_value: 2, max_value: 1}", "out of order"),
        ("gaussian", "{mean: 0, st_dev: 0.01, min_value: 1}", "no draw would fall in it"),
        ("gaussian", "{mean: 0, st_dev: 0, max_value: -1}", "no draw would fall in it"),
        ("choice", "{values: []}", "at least one"),
        ("choice", "{values: 3}", "Expected a list"),
        ("choice", "{values: [a, b], weights: [1]}", "as many 'weights' as 'values': 2, not 1"),
        ("choice", "{values: [a, b], weights: [1, -1]}", "at least 0"),
        ("choice", "{values: [a, b], weights: [0, 0]}", "add up"),
        ("choice", "{values: [a, b], weights: [1e308, 1e308]}", "add up"),
        ("ramp", "{start_value: 1, end_value: [1, 2]}", "both be numbers"),
        ("ramp", "{start_value: [2, 1], end_value: [1, 2]}", "start_value: These are out of order"),
        ("ramp", "{start_value: [1, 2, 3], end_value: [1, 2]}", r"\[low, high\], not a list of 3"),
        ("ramp", "{start_value: low, end_value: 1}", "Expected a number"),
        ("ramp", "{start_value: 0, end_value: 1, start_step: 9, end_step: 9}", "must come after"),
        ("ramp", "{start_value: 0, end_value: 1, start_step: -1}", "at least 0"),
        ("ramp", "{start_value: 0, end_value: 1, end_step: 0.5}", "a whole number"),
        ("prioritized", "{min_value: 0}", "Give either"),
        ("prioritized", "{min_value: 0, max_value: 1, values: [1]}", "Give either"),
        ("prioritized", "{values: []}", "Give either"),
        ("prioritized", "{values: [a, b, a]}", "listed twice"),
        ("prioritized", "{min_value: 2, max_value: 1}", "out of order"),
        ("prioritized", "{values: [1], measure: progress}", "'progress' is not one of"),
    ],
)
def test_a_bad_sampler_is_refused_once_with_its_line(kind, given, message):
    with pytest.raises(SettingsError, match=rf"^c\.yaml:5: environment_parameters\.x\..*{message}"):
        read(written(kind, given))


@pytest.mark.parametrize(
    ("kind", "given", "beside", "message"),
    [
        ("choice", "{values: [1, 1.5]}", "integer: true", "1.5 is not a whole number"),
        ("choice", "{values: [[1], [2]]}", "elementwise: true", r"\[1\] is not one"),
        ("prioritized", "{values: [1, 2]}", "elementwise: true", "does not work with a prioritized"),
        ("prioritized", "{values: [1, 2]}", "resampling_interval: 9", "does not work with a prioritized"),
        ("uniform", "{}", "elementwise: true\n    target: kwargs.a", "needs an attribute"),
    ],
)
def test_keys_that_do_not_go_together_are_refused_by_name(kind, given, beside, message):
    with pytest.raises(SettingsError, match=rf"^c\.yaml:6: .*x\.{beside.split(':')[0]}: .*{message}"):
        read(written(kind, given, beside))


def test_prioritized_parameters_need_one_measure():
    other = "  y: {sampler_type: prioritized, sampler_parameters: {values: [1], measure: info/won}}"
    with pytest.raises(SettingsError, match=r"^c\.yaml:2: .*x has reward and y has info/won"):
        read(written("prioritized", "{values: [1]}") + other)


def lessons(onward, back, further="{threshold: 99}"):
    """The regression criteria are on line 9."""
    return f"""{HEAD}    curriculum:
      - {{name: a, value: 1, completion_criteria: {onward}}}
      - name: b
        value: 2
        completion_criteria: {further}
        regression_criteria: {back}
      - {{name: c, value: 3}}
"""


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (lessons("{threshold: 5}", "{threshold: 6}"), "c.yaml:9: .*flip between 'a' and 'b'.*below 5"),
        (lessons("{threshold: 5}", "{threshold: 5}"), "c.yaml:9: .*flip"),
        (lessons("{threshold: 5}", "{threshold: 4}", "{threshold: 3}"), "c.yaml:9: .*flip.*below 3"),
        (lessons("{measure: progress, threshold: 0.5}", "{}"), "c.yaml:9: .*flip.*never falls"),
        (HEAD + "    curriculum: [{name: a, value: 1, regression_criteria: {}}]", "c.yaml:4: .*first lesson"),
        (written("ramp", "{start_value: 0, end_value: 1, start_step: 1e5}"), "never leaves its start_value"),
        (written("ramp", "{start_value: 0, end_value: 1, end_step: 2e5}"), "before this ramp reaches"),
    ],
)
def test_doubtful_settings_get_one_warning(text, warning, caplog):
    settings = read(text)
    (message,) = caplog.messages
    assert re.search(warning, message)
    assert load(dump(settings).encode()) == settings


def test_regression_is_not_by_progress():
    with pytest.raises(SettingsError, match=r"c\.yaml:9: .*measure: 'progress' is not one of"):
        read(lessons("{}", "{measure: progress}"))


def test_regression_criteria_follow_the_trained_behavior_or_are_dropped(caplog):
    def watched(text):
        parameter = for_training(read(text), "A").environment_parameters["x"]
        return parameter.curriculum[1].regression_criteria

    text = lessons("{threshold: 5}", "{behavior: B}")
    assert watched(text).behavior == "A"
    assert watched(text.replace("{A:", "{B: {}, A:")) is None
    assert "never goes back from 'b'" in caplog.text


SOUND = [
    written("log_uniform", "{min_value: 1e-3, max_value: 1}", "mode: scale"),
    written("gaussian", "{min_value: 0}", "elementwise: true"),
    written("choice", "{values: [null, ice, 2, 2.0, true, [1], {a: 1}], weights: [1, 1, 1, 0, 1, 1, 2]}"),
    written("ramp", "{start_value: 1, end_value: 2, end_step: 1e5}", "integer: true"),
    written("ramp", "{start_value: [1, 1], end_value: [0, 2]}", "resampling_interval: 10"),
    written("prioritized", "{min_value: 0, max_value: 1, measure: info_sum/cost}"),
    written("prioritized", "{values: [a, b]}"),
    lessons("{threshold: 5}", "{threshold: 4, min_lesson_length: 3}"),
    lessons("{threshold: 5}", "{measure: episode_length, threshold: 50}"),
    lessons("{measure: progress, threshold: 0.5, min_lesson_length: 9}", "{}"),
]


@pytest.mark.parametrize("text", SOUND)
def test_sound_settings_get_no_warning_fit_the_schema_and_are_saved_as_they_are(text, caplog):
    settings = read(text)
    assert not caplog.messages
    assert load(dump(settings).encode()) == settings
    validator = jsonschema.Draft202012Validator(json_schema())
    validator.validate(yaml.safe_load(text))
    validator.validate(to_plain(settings))


def test_settings_that_use_nothing_new_are_saved_without_it():
    saved = dump(read(lessons("{}", "null") + "  y: {sampler_type: gaussian, sampler_parameters: {}}"))
    assert "regression" not in saved and "min_value" not in saved and "elementwise" not in saved


@pytest.mark.parametrize(
    ("text", "final"),
    [
        (written("prioritized", "{min_value: 0, max_value: 2}"), written("uniform", "{max_value: 2}")),
        (written("prioritized", "{values: [a, b]}"), written("choice", "{values: [a, b]}")),
        (written("ramp", "{start_value: [1, 1], end_value: [0, 2]}"), written("uniform", "{max_value: 2}")),
        (written("ramp", "{start_value: 1, end_value: 2}"), written("constant", "{value: 2}")),
    ],
)
def test_runs_that_are_evaluated_alike_have_the_same_task(text, final):
    def task(text):
        return task_of(to_plain(read(text)), evaluated=True)

    assert task(text) == task(final) != task(written("uniform", "{}"))
