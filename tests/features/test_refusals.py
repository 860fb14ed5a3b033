from pathlib import Path

import pytest

import etude
from tests.support.running import support, tiny

MEMORY = {"memory": {"sequence_length": 8}}
HINDSIGHT = {"hyperparameters": {"hindsight": {}}}
SMALL_IMAGE = {"env_kwargs": {"shape": [8, 8, 3]}}


@pytest.mark.parametrize(
    ("trainer", "behavior", "message"),
    [
        ("sac", {"network_settings": MEMORY, **HINDSIGHT}, "hindsight cannot be used with memory"),
        ("dqn", {"reward_signals": {"rnd": {}}, **HINDSIGHT}, "Add the reward signal 'extrinsic'"),
        ("tqc", {"hyperparameters": {"top_quantiles_to_drop": 5}}, r"less than n_quantiles \(5\)"),
        ("sac", {"hyperparameters": {"critic_dropout": 1}}, "critic_dropout: Must be less than 1"),
        (
            "ppo",
            {"reward_signals": {"rnd": {"network_settings": MEMORY}}},
            "memory is not built for a reward",
        ),
        (
            "ppo",
            {"reward_signals": {"rnd": {"network_settings": {"num_layers": 0}}}},
            "rnd.* no hidden layer",
        ),
    ],
)
def test_what_is_not_built_is_refused_by_name(trainer, behavior, message):
    with pytest.raises(etude.SettingsError, match=message):
        etude.learn(tiny(trainer, behavior=behavior))
    assert not Path("results/ppo").exists()


@pytest.mark.parametrize(
    ("behavior", "setting"),
    [
        ({}, "network_settings"),
        (
            {"network_settings": {"vis_encode_type": "match3"}, "reward_signals": {"curiosity": {}}},
            "reward_signals.curiosity.network_settings",
        ),
    ],
)
def test_a_small_image_is_refused_with_the_setting_to_change(behavior, setting):
    message = f"8x8, .* at least 20x20. Set {setting}.vis_encode_type to match3 or fully_connected"
    with pytest.raises(etude.SettingsError, match=message):
        etude.learn(tiny("ppo", support("features.py:Lamp"), behavior, SMALL_IMAGE))
    assert not Path("results/ppo").exists()
