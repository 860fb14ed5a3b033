"""Each trainer on problems with known answers. Each check also runs on a spoiled trainer, where it must fail.

The discount is 0.5, so that a mistake in discounting or bootstrapping moves a value by half or more.
"""

import numpy as np
import pytest

import etude
from etude.algorithms.poca import POCA, Team
from etude.inference.finding import find_policy
from etude.networks.layers import Layers
from etude.networks.torso import Torso
from tests.support.running import TRAINERS, support, tiny
from tests.support.trainers import CLASSES

pytestmark = pytest.mark.slow

_OFF_POLICY = {"buffer_size": 2000, "steps_per_update": 2, "train_freq": 64, "buffer_init_steps": 128}
_HYPERPARAMETERS = {
    "ppo": {"num_epoch": 8, "beta": 0},
    "poca": {"num_epoch": 8, "beta": 0},
    "sac": _OFF_POLICY | {"tau": 0.1, "init_entcoef": 0.1},
    "dqn": _OFF_POLICY | {"target_update_interval": 64, "exploration_final_eps": 0.3},
}
_HYPERPARAMETERS["tqc"] = _HYPERPARAMETERS["sac"]


def as_time_limit(rollout):
    return rollout._replace(terminated=rollout.truncated, truncated=rollout.terminated)


def as_termination(rollout):
    return rollout._replace(terminated=rollout.terminated | rollout.truncated, truncated=rollout.terminated)


def every_step_terminal(rollout):
    return rollout._replace(terminated=np.ones_like(rollout.terminated))


def reset_observation_as_last(rollout):
    return rollout._replace(
        next_observations=(np.where(rollout.truncated[..., None], 0, rollout.next_observations[0]),)
    )


def blind(rollout):
    return rollout._replace(observations=(np.zeros_like(rollout.observations[0]),))


def opposite_rewards(rollout):
    return rollout._replace(rewards=-rollout.rewards)


@pytest.fixture
def train(monkeypatch):
    def train(trainer, env, spoil, **env_settings):
        if spoil:
            learn = CLASSES[trainer].learn
            monkeypatch.setattr(
                CLASSES[trainer],
                "learn",
                lambda self, state, rollout, *rest: learn(self, state, spoil(rollout), *rest),
            )
        behavior = {
            "max_steps": 3072,
            "summary_freq": 3072,
            "hyperparameters": _HYPERPARAMETERS[trainer]
            | {"learning_rate": 1e-2, "learning_rate_schedule": "linear"},
            "reward_signals": {"extrinsic": {"gamma": 0.5}},
        }
        env = env if "-v" in env else support(env if ":" in env else f"probes.py:{env}")
        return etude.learn(tiny(trainer, env, behavior, env_settings)).path

    return train


def values(run, *observations):
    """What the saved value function says. The probes have one action, so Q is V and there is no entropy."""
    saved = find_policy(run, "results")[1]
    behavior = saved.behavior
    layers, batch = Layers(saved.weights), [np.array(observations, np.float32).reshape(len(observations), -1)]
    if behavior.trainer_type == "poca":
        alone = Team((batch[0][:, None],), None, np.ones((len(observations), 1), bool))
        return POCA(behavior, saved.actor.spaces).value_after(layers, alone, None)[:, 0].tolist()
    heads = {"ppo": ("critic", "extrinsic"), "dqn": ("actor", "logits")}
    torso, head = heads.get(behavior.trainer_type, ("critic1", "q"))
    features = Torso(torso, saved.actor.spaces, behavior.network_settings).features(layers, batch)
    return layers.dense(f"{torso}/{head}", features, 1).mean(-1).tolist()  # of any quantiles


@pytest.mark.parametrize("trainer", TRAINERS)
@pytest.mark.parametrize(
    ("env", "settings", "expected", "spoil"),
    [
        ("OneStep", {}, {0: 1.0}, None),
        ("OneStep", {}, {0: 1.0}, as_time_limit),
        ("PaysItsObservation", {}, {-1: -1.0, 1: 1.0}, None),
        ("PaysItsObservation", {}, {-1: -1.0, 1: 1.0}, blind),
        ("TwoSteps", {}, {0: 0.5, 1: 1.0}, None),
        ("TwoSteps", {}, {0: 0.5, 1: 1.0}, every_step_terminal),
        ("Endless", {"max_episode_steps": 2}, {0: 1.0, 1: 2.0}, None),
        ("Endless", {"max_episode_steps": 2}, {0: 1.0, 1: 2.0}, as_termination),
        ("Endless", {"max_episode_steps": 2}, {0: 1.0, 1: 2.0}, reset_observation_as_last),
    ],
)
def test_values(train, trainer, env, settings, expected, spoil):
    learned = values(train(trainer, env, spoil, **settings), *expected)
    error = np.abs(np.array(learned) - list(expected.values())).max()
    assert error > 0.3 if spoil else error < 0.05, learned


@pytest.mark.parametrize("spoil", [None, as_termination, reset_observation_as_last])
@pytest.mark.parametrize(
    ("trainer", "env", "kwargs"),
    [
        ("ppo", "batches.py:endless", {"mode": "NextStep"}),
        ("dqn", "batches.py:endless", {"mode": "NextStep"}),
        ("ppo", "batches.py:endless", {"mode": "SameStep"}),
        ("ppo", "batches.py:endless", {"mode": "Disabled"}),
        ("ppo", "pure.py:Endless", {}),
        ("sac", "pure.py:OldGymnax", {"plain": "Endless"}),
        ("dqn", "pure.py:NewGymnax", {"plain": "Endless"}),
    ],
)
def test_every_batched_backend_bootstraps_a_time_limit(train, trainer, env, kwargs, spoil):
    learned = values(train(trainer, env, spoil, env_kwargs=kwargs, max_episode_steps=2), 0, 1)
    error = np.abs(np.array(learned) - [1.0, 2.0]).max()
    assert error > 0.3 if spoil else error < 0.05, learned


@pytest.mark.parametrize("backend", ["envpool", "gymnax"])
@pytest.mark.parametrize("spoil", [None, as_termination])
def test_so_do_the_libraries_own_environments(train, backend, spoil):
    """MountainCar pays -1 a step, and cannot end in two. So a value is -2, or at best -1.5 if it ends."""
    run = train("ppo", "MountainCar-v0", spoil, backend=backend, max_episode_steps=2)
    (value,) = values(run, [-0.5, 0])
    assert value > -1.6 if spoil else abs(value + 2) < 0.05


@pytest.mark.parametrize(
    ("trainer", "kind"),
    [
        ("ppo", "discrete"),
        ("ppo", "continuous"),
        ("sac", "discrete"),
        ("sac", "continuous"),
        ("sac", "mixed"),
        ("tqc", "mixed"),
        ("dqn", "discrete"),
    ],
)
@pytest.mark.parametrize(
    ("contextual", "spoil"), [(False, None), (False, opposite_rewards), (True, None), (True, blind)]
)
def test_bandits(train, trainer, kind, contextual, spoil):
    policy = etude.load_policy(
        train(trainer, "Bandit", spoil, env_kwargs={"kind": kind, "contextual": contextual})
    )
    actions = {x: policy.act([x]) for x in ([-1, 1] if contextual else [0])}
    error = max(np.abs(np.hstack([a] if kind == "discrete" else a) - 5 - x).max() for x, a in actions.items())
    assert error > 0.5 if spoil else error < 0.3, actions
