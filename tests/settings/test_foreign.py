"""Other libraries' names, and keys that only a file may get away with."""

import pytest

from etude.errors import SettingsError
from etude.settings import load, to_plain
from etude.settings.foreign import NAMES
from etude.text.dotted import flatten
from tests.support.behaviors import only_behavior


@pytest.mark.parametrize(
    ("trainer", "key", "answer"),
    [
        ("ppo", "hyperparameters.entropy_coeff", "this is 'hyperparameters.beta'."),
        ("sac", "hyperparameters.ent_coef", "this is 'hyperparameters.init_entcoef'"),
        ("ppo", "hyperparameters.train_batch_size", "this is 'hyperparameters.buffer_size'."),
        ("dqn", "hyperparameters.train_batch_size", "this is 'hyperparameters.batch_size'."),
        ("dqn", "hyperparameters.n_steps", "this is 'hyperparameters.n_step'."),
        ("ppo", "hyperparameters.update-epochs", "this is 'hyperparameters.num_epoch'."),
        ("ppo", "hyperparameters.learning_starts", "Etude's ppo has no such setting."),
        ("ppo", "hyperparameters.adam_epsilon", "Etude has no such setting."),
        ("ppo", "total_timesteps", "this is 'max_steps'."),
        ("ppo", "behaviors.A.ent_coef", "'hyperparameters.beta' for ppo, and 'hyperparameters.init_entcoef'"),
        ("ppo", "network_settings.fcnet_hiddens", "this is 'network_settings.hidden_units'"),
        ("ppo", "env_settings.n_envs", "this is 'env_settings.num_envs'."),
    ],
)
def test_a_foreign_name_is_answered_with_the_key_that_means_the_same(refusal, trainer, key, answer):
    message = refusal(f"behaviors: {{A: {{trainer_type: {trainer}}}}}", f"{key}=1")
    assert answer in message and "Did you mean" not in message


def test_a_flat_recipe_is_answered_too(read, caplog):
    read("default: {trainer: ppo}\nA: {batch_size: 64, gae_lambda: 0.8}")
    assert (
        "gae_lambda: Unknown key, which is ignored. In Etude this is 'hyperparameters.lambd'." in caplog.text
    )


def test_every_answer_is_a_key_of_its_trainers():
    for trainers, _, ours, _ in NAMES:
        for trainer in trainers:
            behavior = {"trainer_type": trainer, "network_settings": {"memory": {}}}
            plain = to_plain(load({"behaviors": {"A": behavior}, "evaluation": {}}))
            plain["env_settings"]["env_kwargs"] = None
            keys = flatten(plain | plain["behaviors"]["A"])
            assert any(f"{key}.".startswith(f"{ours}.") for key in keys), ours


@pytest.mark.parametrize(
    "assignment",
    [
        "network_settings.normalise=true",
        "network_settings={normalise: true}",
        "behaviors.A.network_settings.memory.normalise=2",
        "environment_parameters.x.curriculum=[{name: a, value: 1, completion_criteria: {normalise: 1}}]",
    ],
)
def test_an_unknown_key_in_an_override_is_a_mistake(refusal, assignment):
    assert "normalise: Unknown key." in refusal("behaviors: {A: {}}", assignment)


def test_only_the_file_is_let_off(caplog):
    config = {"behaviors": {"A": {"network_settings": {"colour": 1}}}}
    assert only_behavior(load(config, {"network_settings.num_layers": 3})).network_settings.num_layers == 3
    assert "colour: Unknown key, which is ignored" in caplog.text
    with pytest.raises(SettingsError, match="Did you mean 'num_layers'"):
        load(config, {"network_settings": {"num_layer": 3}})
