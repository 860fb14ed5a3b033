import pytest

import etude
from tests.support.features import MAZE
from tests.support.running import rows, support, tiny, weights

NETWORK = {"hidden_units": 16, "num_layers": 1}


def maze(signal, strength):
    own = {"strength": strength, "gamma": 0.9, "learning_rate": 1e-3, "network_settings": NETWORK}
    behavior = {
        "max_steps": 40960,
        "summary_freq": 5120,
        "hyperparameters": {"batch_size": 256, "buffer_size": 1024, "num_epoch": 4, "learning_rate": 5e-3},
        "network_settings": NETWORK,
        "reward_signals": {"extrinsic": {}, signal: own},
    }
    return tiny("ppo", MAZE, behavior, {"num_envs": 16})


@pytest.mark.parametrize("signal", ["curiosity", "rnd"])
def test_the_signal_leads_further_into_a_maze(signal):
    curious = rows(etude.learn(maze(signal, 0.05), run_id="curious").path)
    indifferent = rows(etude.learn(maze(signal, 0), run_id="indifferent").path)
    furthest = [max(row["info/cells_visited"] for row in results) for results in (curious, indifferent)]
    assert furthest[0] > 1.5 * furthest[1]
    assert indifferent[-1][f"learner/{signal}_reward"] < indifferent[0][f"learner/{signal}_reward"]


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
