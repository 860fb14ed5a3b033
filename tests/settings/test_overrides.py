import pickle

import pytest

from etude.errors import SettingsError
from etude.settings import for_training, load, parse_assignments
from etude.settings.samplers import Constant, Uniform
from tests.support.behaviors import only_behavior

TWO = "default_settings: {max_steps: 1}\nbehaviors: {A: {max_steps: 2}, v1.5: }"
SAMPLED = """
    environment_parameters:
      body.mass: {sampler_type: uniform, sampler_parameters: {max_value: 2}, target: m}
      length: {curriculum: [{name: a, value: 1, completion_criteria: {threshold: 5}}, {name: b, value: 2}]}
"""


def test_a_behaviors_key_applies_to_every_behavior(read):
    settings = read(TWO, "max_steps=1e5")
    assert {own.max_steps for own in (*settings.behaviors.values(), settings.default_settings)} == {100_000}


def test_it_applies_with_no_file_too():
    settings = load(None, {"env_settings.env": "CartPole-v1", "hyperparameters.beta": 0.5, "max_steps": 1e5})
    behavior = only_behavior(for_training(settings))
    assert (behavior.hyperparameters.beta, behavior.max_steps) == (0.5, 100_000)


def test_later_ones_win(read):
    behaviors = read(
        TWO, "max_steps=3", "behaviors.A.max_steps=4", "max_steps=5", "behaviors.v1.5.max_steps=6"
    )
    assert [own.max_steps for own in behaviors.behaviors.values()] == [5, 6]


def test_values_stay_as_typed_until_the_schema_reads_them(read):
    assignments = "checkpoint_settings.run_id=007", "stop.a.b=<= 0.1", "env_settings.env_kwargs.n=[007, '7']"
    settings = read(TWO, *assignments)
    assert settings.checkpoint_settings.run_id == "007"
    assert settings.stop["a.b"].comparison == "<="
    assert settings.env_settings.env_kwargs == {"n": [7, "7"]}
    assert load("c.yaml", pickle.loads(pickle.dumps(parse_assignments(assignments)))) == settings


def test_text_from_python_stays_text():
    assert load(None, {"env_settings.env_kwargs.a": "5"}).env_settings.env_kwargs == {"a": "5"}


def test_env_beats_the_files_env_path(read):
    assert read("env_settings: {env_path: a}", "env_settings.env=b").env_settings.env == "b"


def test_parts_of_parameters(read):
    parameters = read(
        SAMPLED,
        "environment_parameters.body.mass.sampler_parameters.min_value=1",
        "environment_parameters.length.curriculum.0.completion_criteria.threshold=9",
    ).environment_parameters
    assert parameters["body.mass"].curriculum[0].value == Uniform(min_value=1, max_value=2)
    assert parameters["length"].curriculum[0].completion_criteria.threshold == 9


def test_a_parameter_given_a_constant_keeps_its_target(read):
    parameter = read(SAMPLED, "environment_parameters.body.mass=3").environment_parameters["body.mass"]
    assert (parameter.curriculum[0].value, parameter.target) == (Constant(value=3), ("m",))


def test_a_section_changes_only_the_keys_it_has(read):
    text = "behaviors: {A: {hyperparameters: {beta: 0.5}}}"
    given = only_behavior(read(text, "hyperparameters={lambd: 0.25}")).hyperparameters
    assert (given.beta, given.lambd) == (0.5, 0.25)


def test_adding_a_signal_keeps_the_environments_reward(read):
    signals = only_behavior(read("behaviors: {A: }", "reward_signals.rnd.strength=0.1")).reward_signals
    assert (signals.extrinsic.strength, signals.rnd.strength) == (1, 0.1)


@pytest.mark.parametrize(
    ("assignment", "words"),
    [
        ("max_steps", "Expected KEY=VALUE"),
        ("max_step=1", "Did you mean 'max_steps'"),
        ("max_steps=many", "max_steps: Expected a whole number"),
        ("learning_rate=1", "belongs under 'hyperparameters'"),
        ("hyperparameters.bta=1", "Did you mean 'beta'"),
        ("behaviors.v1.6.max_steps=1", "Did you mean 'v1.5'"),
        ("network_settings.hidden_units=[1", "Not valid YAML"),
    ],
)
def test_a_mistake_points_at_the_flag(refusal, assignment, words):
    message = refusal(TWO, assignment)
    assert message.startswith("--set: ")
    assert words in message


def test_an_item_that_a_list_lacks():
    with pytest.raises(SettingsError, match="'callbacks' is a list of 1"):
        load({"callbacks": ["a:B"]}, {"callbacks.1.kwargs.x": 1})
