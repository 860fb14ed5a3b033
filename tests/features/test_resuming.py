import pytest

import etude
from tests.support.features import BITS, CUE, DRONE, Interrupt
from tests.support.running import clockless, status, support, tiny, weights

DOORS, LAMP = support("features.py:Doors"), support("features.py:Lamp")
SMALL = {"network_settings": {"hidden_units": 16, "num_layers": 1}}
CONFIGS = {
    "memory": tiny(
        "ppo",
        CUE,
        {"network_settings": {"memory": {"sequence_length": 8, "memory_size": 16}}},
        {"env_kwargs": {"lamps": 2, "delay": 4}},
    ),
    "images": tiny("ppo", LAMP),
    "images in replay": tiny("dqn", LAMP, {"network_settings": {"vis_encode_type": "fully_connected"}}),
    "masks": tiny("ppo", DOORS),
    "masks in replay": tiny("sac", DOORS),
    "reward signals": tiny("ppo", behavior={**SMALL, "reward_signals": {"curiosity": SMALL, "rnd": SMALL}}),
    "memory and signals in replay": tiny(
        "dqn",
        CUE,
        {
            "hyperparameters": {"n_step": 2, "dueling": True, "munchausen": True},
            "network_settings": {"memory": {"sequence_length": 4, "memory_size": 8}},
            "reward_signals": {"extrinsic": {}, "curiosity": SMALL, "rnd": SMALL},
        },
    ),
    "hindsight and dropout": tiny(
        "tqc",
        DRONE,
        {
            "hyperparameters": {"hindsight": {}, "n_step": 3, "critic_dropout": 0.1, "policy_delay": 3},
            "network_settings": {"normalize": True, "critic": {"layer_norm": True}},
        },
    ),
    "hindsight by episode": tiny("dqn", BITS, {"hyperparameters": {"hindsight": {"strategy": "episode"}}}),
}


@pytest.mark.slow
@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_a_resumed_run_equals_an_unbroken_one(config):
    whole = etude.learn(config, run_id="whole")
    with pytest.raises(KeyboardInterrupt):
        etude.learn(config, run_id="broken", callbacks=[Interrupt(512)])
    assert weights("results/broken") != weights(whole.path)
    resumed = etude.learn(config, run_id="broken", resume=True, callbacks=[Interrupt(None)])
    assert weights(resumed.path) == weights(whole.path)
    assert clockless(resumed.path) == clockless(whole.path)
    assert status(resumed.path)["exact_resume"]
