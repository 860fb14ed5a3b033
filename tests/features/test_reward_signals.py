import pytest

import etude
from tests.support.running import ROOT, rows, support, tiny, weights

NETWORK = {"hidden_units": 16, "num_layers": 1}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "signal"), [("RoomsCuriosity", "curiosity"), ("RoomsRND", "rnd")])
def test_the_signal_finds_a_reward_that_ppo_alone_does_not(name, signal):
    config = ROOT / "configs" / "exploration" / f"{name}.yaml"
    fixed = {"env_settings.seed": 1, "threads": 1, "stop": {"episode_reward_mean": 0.9}}
    first, *_, last = rows(etude.learn(config, run_id="curious", overrides=fixed).path)
    assert last["episode_reward_mean"] >= 0.9
    assert last[f"learner/{signal}_reward"] < first[f"learner/{signal}_reward"]

    alone = fixed | {f"reward_signals.{signal}": None, "max_steps": last["timesteps_total"]}
    results = rows(etude.learn(config, run_id="alone", overrides=alone).path)
    assert max(row["episode_reward_max"] for row in results) == 0


def both(env, network=NETWORK, extrinsic=True, **env_kwargs):
    signals = {name: {"network_settings": network} for name in ("curiosity", "rnd")}
    behavior = {
        "network_settings": network,
        "reward_signals": signals | ({"extrinsic": {}} if extrinsic else {}),
    }
    return tiny("ppo", env, behavior, {"env_kwargs": env_kwargs})


def test_the_reported_reward_stays_the_environments_even_with_no_extrinsic_signal():
    run = etude.learn(both("CartPole-v1", extrinsic=False))
    for row in rows(run.path):
        assert row["episode_reward_mean"] == row["episode_len_mean"]  # CartPole pays 1 a step
        assert row["learner/curiosity_reward"] > 0 and row["learner/rnd_reward"] > 0
    heads = {name for name in weights(run.path) if name.startswith("critic/") and "layer" not in name}
    assert heads == {
        f"critic/{signal}/{part}" for signal in ("curiosity", "rnd") for part in ("weight", "bias")
    }


def test_images_and_continuous_actions_train_the_predictors_and_not_the_random_target():
    network = NETWORK | {"vis_encode_type": "fully_connected"}
    config = both(support("features.py:Lamp"), network, shape=[4, 4, 1], continuous=True, vector=True)
    run = etude.learn(config, overrides={"checkpoint_interval": 256})
    before, after = weights(run.path, 256), weights(run.path)
    assert {name for name in before if before[name] == after[name]} == {
        n for n in before if "rnd/target" in n
    }
    first, *_, last = rows(run.path)
    for loss in "curiosity_forward_loss", "rnd_loss":
        assert last[f"learner/{loss}"] < first[f"learner/{loss}"]
