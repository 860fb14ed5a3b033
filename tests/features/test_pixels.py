import numpy as np
import pytest

import etude
from etude.learning import sequences
from etude.runs.archive import read_archive
from tests.support.running import rows, support, tiny

LAMP = support("features.py:Lamp")


def lamp(trainer, encoder, max_steps=2048, learning_rate=3e-3, **env_kwargs):
    own = {"init_entcoef": 0.01, "buffer_init_steps": 128} if trainer == "sac" else {}
    behavior = {
        "max_steps": max_steps,
        "hyperparameters": {"learning_rate": learning_rate, **own},
        "network_settings": {"vis_encode_type": encoder, "normalize": True},
        "reward_signals": {"extrinsic": {"gamma": 0}},
    }
    return tiny(
        trainer, LAMP, behavior, {"env_kwargs": env_kwargs}, evaluation={"episodes": 10, "interval": 9999}
    )


def score(config):
    return rows(etude.learn(config).path)[-1]["evaluation/episode_reward_mean"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trainer", "encoder", "env_kwargs"),
    [
        ("ppo", "simple", {}),
        ("dqn", "simple", {"shape": [1, 20, 20], "width_axis": 2, "dtype": "float32", "vector": True}),
        ("sac", "fully_connected", {"shape": [4, 4, 1], "continuous": True}),
    ],
)
def test_each_trainer_learns_from_pixels(trainer, encoder, env_kwargs):
    assert score(lamp(trainer, encoder, **env_kwargs)) == 5


def test_an_untrained_network_does_not_get_that_score():
    assert score(lamp("ppo", "simple", max_steps=128, learning_rate=0)) < 4


def arrays(tree):
    if isinstance(tree, dict | list | tuple):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from arrays(child)
    elif isinstance(tree, np.ndarray):
        yield tree


def test_replay_keeps_each_frame_once_as_bytes():
    run = etude.learn(lamp("dqn", "fully_connected", max_steps=320))
    saved = read_archive(run.path / "checkpoints" / "320" / "resume")[1]
    frames = [array for array in arrays(saved) if array.shape[-3:] == (20, 20, 3)]
    assert {array.dtype for array in frames} == {np.dtype(np.uint8)}
    # One a step, the last of each episode that hit its time limit, and two that each environment stands at.
    assert sum(array.size for array in frames) == (320 + 320 // 5 + 2 * 4) * 20 * 20 * 3


def test_a_large_rollout_is_scored_in_pieces_with_the_same_result(monkeypatch):
    images, memory = np.random.default_rng(0).random((7, 3, 4, 4), np.float32), np.zeros((7, 3, 0))
    batches = []

    def brightness(images, memory):
        batches.append(len(images))
        return images.sum((1, 2))

    monkeypatch.setattr(sequences, "_NUMBERS_AT_ONCE", 5 * 4 * 4)
    np.testing.assert_allclose(sequences.per_step(brightness, images, memory), images.sum((2, 3)), 1e-5)
    assert max(batches) <= 5
