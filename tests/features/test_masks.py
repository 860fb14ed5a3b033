import gymnasium as gym
import numpy as np
import pytest

import etude
from etude.inference.finding import find_policy
from etude.networks.layers import Layers
from etude.networks.torso import Torso
from tests.support.running import ON_POLICY, rows, support, tiny
from tests.support.trainers import EACH_TRAINER


def forbidden(trainer, **env_kwargs):
    """Tries at locked doors per episode: in each result's training, and in its evaluation."""
    warm_up = {} if trainer in ON_POLICY else {"buffer_init_steps": 256}
    if trainer == "dqn":
        warm_up |= {"exploration_final_eps": 0.5}
    config = tiny(
        trainer,
        support("features.py:Doors"),
        {"hyperparameters": warm_up},
        {"env_kwargs": env_kwargs},
        evaluation={"interval": 256, "episodes": 20},
    )
    results = rows(etude.learn(config).path)
    return [row[key] for row in results for key in ("info/forbidden", "evaluation/info/forbidden")]


@pytest.mark.parametrize("source", ["info", "method"])
@pytest.mark.parametrize("trainer", EACH_TRAINER)
def test_no_forbidden_action_in_warm_up_exploration_acting_or_evaluation(trainer, source):
    assert forbidden(trainer, source=source) == [0] * 8


@pytest.mark.parametrize(("trainer", "source"), [("ppo", "info"), ("ppo", "method"), ("sac", "info")])
def test_each_branch_has_its_own_mask(trainer, source):
    assert forbidden(trainer, source=source, branches=[4, 3]) == [0] * 8


def test_without_the_mask_forbidden_actions_are_taken():
    assert min(forbidden("dqn", source="nowhere")) > 1


def test_ppo_scores_only_the_allowed_actions():
    config = tiny("ppo", support("features.py:Doors"), {"hyperparameters": {"learning_rate": 0}})
    two_of_four = np.log(2)
    assert rows(etude.learn(config).path)[-1]["learner/entropy"] == pytest.approx(two_of_four, abs=1e-3)


@pytest.mark.parametrize(("masked", "worth"), [(True, 0.5), (False, 5)])
@pytest.mark.parametrize(
    ("trainer", "network", "head"), [("dqn", "actor", "logits"), ("sac", "critic1", "q")]
)
def test_targets_leave_out_forbidden_actions(trainer, network, head, masked, worth):
    own = {"tau": 0.1, "init_entcoef": 1e-3} if trainer == "sac" else {"exploration_final_eps": 1}
    behavior = {
        "max_steps": 3072,
        "hyperparameters": {"learning_rate": 1e-2, "buffer_size": 4096, "buffer_init_steps": 512, **own},
        "reward_signals": {"extrinsic": {"gamma": 0.5}},
    }
    config = tiny(trainer, support("features.py:Temptation"), behavior, {"env_kwargs": {"masked": masked}})
    _, saved = find_policy(etude.learn(config).path, "results")
    layers, torso = Layers(saved.weights), Torso(network, saved.actor.spaces, saved.behavior.network_settings)
    hall, room = layers.dense(f"{network}/{head}", torso.features(layers, [np.arange(2)]), 2)
    assert room == pytest.approx([1, 10], abs=0.3)
    assert hall.max() == pytest.approx(worth, abs=0.3)


def test_a_loaded_policy_obeys_the_mask_it_is_given():
    policy = etude.load_policy(etude.learn(tiny("ppo", support("features.py:Doors"))).path)
    for deterministic in True, False:
        assert [policy.act([0], action_mask=m, deterministic=deterministic) for m in np.eye(4)] == [
            0,
            1,
            2,
            3,
        ]


class Given(gym.Wrapper):
    def __init__(self, env, mask):
        super().__init__(env)
        self.action_masks = lambda: mask


@pytest.mark.parametrize(
    ("mask", "error", "message"),
    [
        ([1, 1, 1], etude.SettingsError, "mask has 3 entries, but its actions have 4"),
        ([0, 0, 0, 0], etude.TrainingError, "mask that allows no action"),
    ],
)
def test_an_unusable_mask_is_named(mask, error, message):
    wrappers = [{"class": f"{__file__}:Given", "kwargs": {"mask": mask}}]
    environment = {"env_kwargs": {"source": "nowhere"}, "wrappers": wrappers}
    with pytest.raises(error, match=message):
        etude.learn(tiny("ppo", support("features.py:Doors"), env_settings=environment))


class LateMask(gym.Wrapper):
    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=seed)[0], {}


def test_a_mask_that_reset_does_not_give_is_not_ignored():
    environment = {"wrappers": [f"{__file__}:LateMask"]}
    with pytest.raises(etude.TrainingError, match="in step but not in reset"):
        etude.learn(tiny("ppo", support("features.py:Doors"), env_settings=environment))
