import pytest

from etude.errors import SettingsError
from etude.settings import for_training, load
from etude.settings.behavior import BehaviorSettings
from tests.support.behaviors import only_behavior

SEVERAL = {"behaviors": {"A": {"max_steps": 1}, "CartPole": {"max_steps": 2}}}


def train(config, env=None, behavior=None):
    return for_training(load(config, {"env_settings.env": env}), behavior)


def waiting_for(behavior):
    first = {"name": "a", "value": 1, "completion_criteria": {"behavior": behavior}}
    return {"environment_parameters": {"x": {"curriculum": [first, {"name": "b", "value": 2}]}}}


def test_which_behavior_is_trained():
    assert train({"behaviors": {"Pendulum-v1": {}}}).env_settings.env == "Pendulum-v1"
    assert only_behavior(train(SEVERAL, "CartPole-v1")).max_steps == 2
    assert only_behavior(train(SEVERAL, "CartPole-v1", "A")).max_steps == 1
    assert train(None, "package.module:Maze").behaviors == {"Maze": BehaviorSettings()}
    from_defaults = train(SEVERAL | {"default_settings": {"max_steps": 3}}, "Acrobot-v1")
    assert (*from_defaults.behaviors, from_defaults.max_steps) == ("Acrobot-v1", 3)
    assert from_defaults.default_settings is None


def test_a_behavior_named_after_a_file_starts_from_the_configs_folder(read, tmp_path):
    settings = for_training(read("behaviors: {'env.py:Maze': }", name="configs/c.yaml"))
    assert settings.env_settings.env == f"{tmp_path / 'configs' / 'env.py'}:Maze"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((None,), "--env"),
        ((SEVERAL, "Acrobot-v1"), "--behavior"),
        ((SEVERAL, None, "Cartpole"), "'CartPole'"),
    ],
)
def test_no_behavior_to_choose(arguments, words):
    with pytest.raises(SettingsError, match=words):
        train(*arguments)


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        (
            {
                "trainer_type": "sac",
                "hyperparameters": {"demonstrations": {"demo_path": "a"}},
                "network_settings": {"critic_parameters": True},
            },
            "critic_parameters",
        ),
        ({"reward_signals": {"curiosity": {"network_settings": {"memory": {}}}}}, "memory"),
        ({"reward_signals": {"extrinsic": None}}, "no reward signal"),
    ],
)
def test_what_is_not_built_is_refused_by_name_in_the_trained_behavior_only(keys, name):
    settings = load({"behaviors": {"A": keys, "B": {}}})
    with pytest.raises(SettingsError, match=name):
        for_training(settings, "A")
    assert only_behavior(for_training(settings, "B")) == BehaviorSettings()


def test_env_args_are_refused():
    with pytest.raises(SettingsError, match="env_args"):
        train({"env_settings": {"env_args": ["--fast"]}}, "CartPole-v1")


@pytest.mark.parametrize("named", [None, "A", "Typo"])
def test_criteria_follow_the_only_behavior(caplog, named):
    lessons = train({"behaviors": {"A": {}}} | waiting_for(named)).environment_parameters["x"].curriculum
    assert lessons[0].completion_criteria.behavior == "A"
    assert ("name no behavior" in caplog.text) == (named == "Typo")


def test_a_lesson_that_waits_for_an_untrained_behavior_is_the_last(caplog):
    (lesson,) = train(SEVERAL | waiting_for("A"), "CartPole-v1").environment_parameters["x"].curriculum
    assert (lesson.name, lesson.completion_criteria) == ("a", None)
    assert "stays at its lesson 'a'" in caplog.text
