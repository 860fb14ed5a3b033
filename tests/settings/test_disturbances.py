from pathlib import Path

import gymnasium
import pytest

from etude import wrappers
from etude.errors import SettingsError
from etude.settings import load
from etude.settings.disturbances import ATTRIBUTES

BOTH = "etude.wrappers:ActionDelay, etude.wrappers:ActionNoise"


def read(parameter, wrappers=BOTH, section="environment_parameters:"):
    """The parameter is on line 4, below a section of one line."""
    head = f"behaviors: {{A: {{}}}}\nenv_settings: {{wrappers: [{wrappers}]}}\n"
    Path("c.yaml").write_text(f"{head}{section}\n    {parameter}\n")
    return load("c.yaml")


def drawn(kind, given):
    return f"{{sampler_type: {kind}, sampler_parameters: {{{given}}}}}"


@pytest.mark.parametrize(
    ("parameter", "message"),
    [
        ("action_delay: " + drawn("uniform", "min_value: -0.001, max_value: 3"), "0 or more, not -0.001"),
        ("action_delay: " + drawn("ramp", "start_value: 1, end_value: -1"), "0 or more, not -1"),
        ("action_delay: " + drawn("choice", "values: [0, late]"), "0 or more, not 'late'"),
        ("action_delay: [1, 2]", "one number of steps"),
        ("action_noise: " + drawn("gaussian", "mean: 0.2, st_dev: 0.05"), "Give it `min_value: 0`"),
        ("action_noise: [0.1, -0.1]", "0 or more"),
        ("action_noise: {value: 2, mode: scale}", "scaling it has no effect"),
        ("shake: {value: -1, target: [g, action_noise]}", "action_noise must be 0 or more"),
    ],
)
def test_what_a_wrapper_cannot_take_is_refused_with_its_line(parameter, message):
    with pytest.raises(SettingsError, match=rf"^c\.yaml:4: .*{message}"):
        read(parameter)


def test_a_later_lesson_and_evaluation_are_checked_before_training():
    lessons = "\n    - {name: a, value: 0, completion_criteria: {}}\n    - {name: b, value: -1}"
    with pytest.raises(SettingsError, match=r"^c\.yaml:7: .*0 or more"):
        read(f"curriculum:{lessons}", section="environment_parameters:\n  action_delay:")
    with pytest.raises(SettingsError, match=r"^c\.yaml:5: evaluation.*0 or more"):
        read("action_delay: -1", section="evaluation:\n  parameters:")


def test_sound_values_and_an_environments_own_attributes_pass():
    read("action_noise: " + drawn("gaussian", "min_value: 0"))
    read("action_noise: [[0, 0.1], [1, 2]]")
    given = "{class: 'etude.wrappers:ActionNoise', kwargs: {action_noise: [1, 2]}}"
    read("action_noise: {value: 2, mode: scale}", given)
    read("action_delay: -1", wrappers="")
    read("action_delay: {value: -1, target: g}")


def test_every_wrapper_is_known():
    for name in wrappers.__all__:
        wrapped = getattr(wrappers, name)(gymnasium.make("Pendulum-v1"))
        assert getattr(wrapped, ATTRIBUTES[f"etude.wrappers:{name}"]) == 0
