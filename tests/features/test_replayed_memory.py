"""Memory and learned rewards, for the trainers that learn from replay."""

import jax
import numpy as np
import pytest

import etude
from etude.compiled.layers import JaxLayers
from etude.learning.batches import Batches
from etude.learning.off_policy import OffPolicyTrainer
from etude.learning.recall import burned_in, recall
from etude.networks.actor import Actor
from etude.networks.layers import Layers
from tests.support.features import CUE
from tests.support.probes import Counting
from tests.support.running import ROOT, assert_resumes_exactly, rows, support, tiny
from tests.support.trainers import spy

COUNTING = support("probes.py:Counting")
SMALL = {"hidden_units": 16, "num_layers": 1}


@pytest.mark.slow
@pytest.mark.parametrize("trainer", ["sac", "dqn"])
@pytest.mark.parametrize("memory", [{"sequence_length": 4, "memory_size": 16}, None], ids=["with", "without"])
def test_only_a_policy_with_memory_learns_the_cue(trainer, memory):
    own = {"tau": 0.1, "init_entcoef": 0.03} if trainer == "sac" else {}
    behavior = {
        "max_steps": 2048,
        "hyperparameters": own | {"learning_rate": 1e-2},
        "network_settings": SMALL | {"memory": memory},
    }
    evaluation = {"interval": 2048, "episodes": 100}
    config = tiny(trainer, CUE, behavior, {"env_kwargs": {"lamps": 2, "delay": 3}}, evaluation=evaluation)
    score = etude.learn(config).results[-1]["evaluation/episode_reward_mean"]
    assert score == 1 if memory else score < 0.65


def test_replayed_sequences_give_what_acting_saw(monkeypatch):
    """The weights are frozen, the ring wraps, and episodes are both shorter and longer than a sequence."""
    acted, forward = {}, Actor.forward

    def watched(actor, layers, observations, memory):
        output, after = forward(actor, layers, observations, memory)
        if type(layers) is Layers:
            acted.update(zip(map(tuple, observations[0].tolist()), after[:, :4].copy(), strict=True))
        return output, after

    monkeypatch.setattr(Actor, "forward", watched)
    gathered, calls = spy(monkeypatch, Batches, "gather"), spy(monkeypatch, OffPolicyTrainer, "acting")
    behavior = {
        "max_steps": 512,
        "hyperparameters": {"learning_rate": 0, "n_step": 2, "buffer_size": 100, "steps_per_update": 32},
        "network_settings": SMALL
        | {"memory": {"sequence_length": 4, "memory_size": 8}, "activation": "tanh"},
    }
    etude.learn(tiny("sac", COUNTING, behavior))
    (trainer, state, _), player = calls[-1]
    torso, layers = trainer.actor.torso, JaxLayers(player.weights)
    batch = jax.tree.map(lambda *parts: np.concatenate(parts), *(batch for _, batch in gathered))
    steps, _ = trainer._transitions(state.model, batch)
    assert 0.5 < batch.valid.mean() < 1

    def gaps(observations, history):
        """From the outputs while acting, which never saw an episode's last observation."""
        placed = np.take_along_axis(history.observations[0], np.asarray(history.places)[..., None], 1)
        assert (placed.reshape(-1, 2) == observations[0])[batch.valid].all()
        replayed = np.asarray(recall(torso, layers, observations, history))
        keys = map(tuple, observations[0].tolist())
        pairs = zip(keys, replayed, batch.valid, strict=True)
        return np.array(
            [np.abs(row - acted[key]).max() for key, row, valid in pairs if valid and key in acted]
        )

    assert gaps(steps.observations, steps.history).max() < 1e-5
    assert gaps(steps.next_observations, steps.next_history).max() < 1e-5
    blank = steps.history._replace(memory=np.zeros_like(steps.history.memory))
    assert gaps(steps.observations, blank).max() > 1e-2

    # A critic finds the same memory by burning in, wherever that reaches back to the episode's start.
    found, stored = burned_in(torso, layers, blank).memory, steps.history.memory
    age, oldest = steps.history.observations[0][:, 0, 1], steps.history.earlier[0][:, 0, 1]
    assert set(age[oldest == 0]) >= {0, 1, 2} and np.abs(found - stored)[oldest == 0].max() < 1e-5


@pytest.mark.slow
def test_a_signal_finds_a_reward_that_replay_alone_does_not():
    config = ROOT / "configs" / "exploration" / "RoomsRNDSAC.yaml"
    fixed = {"env_settings.seed": 1, "threads": 1, "stop": {"episode_reward_max": 1}}
    last = rows(etude.learn(config, run_id="curious", overrides=fixed).path)[-1]
    assert last["episode_reward_max"] == 1

    alone = fixed | {"reward_signals.rnd": None}
    assert max(row["episode_reward_max"] for row in rows(etude.learn(config, overrides=alone).path)) == 0


@pytest.mark.parametrize("rate", [1e-2, 0])
def test_a_stored_steps_bonus_falls_as_the_predictor_trains(rate):
    """All steps are alike. The learned value runs on past an episode's end, and the task's does not."""
    rnd = {"gamma": 0.5, "strength": 2, "learning_rate": rate, "network_settings": SMALL}
    behavior = {
        "hyperparameters": {"learning_rate": 1e-2, "target_update_interval": 32, "loss": "squared"},
        "reward_signals": {"extrinsic": {}, "rnd": rnd},
    }
    first, *_, last = etude.learn(tiny("dqn", support("probes.py:Ends"), behavior)).results
    assert last["learner/value_mean"] == pytest.approx(1, abs=0.1)
    if rate:
        assert last["learner/rnd_reward"] < first["learner/rnd_reward"] / 100
    else:
        assert last["learner/rnd_reward"] == pytest.approx(first["learner/rnd_reward"])
        assert last["learner/rnd_value_mean"] == pytest.approx(4 * last["learner/rnd_reward"], rel=0.05)


def test_each_step_of_a_return_earns_its_own_bonus(monkeypatch):
    gathered = spy(monkeypatch, Batches, "gather")
    rnd = {"gamma": 0.5, "strength": 2, "network_settings": SMALL}
    behavior = {"max_steps": 256, "hyperparameters": {"n_step": 3}, "reward_signals": {"rnd": rnd}}
    row = etude.learn(tiny("dqn", COUNTING, behavior)).results[-1]
    assert "learner/value_mean" not in row and row["learner/rnd_value_mean"] is not None
    batch = gathered[-1][1]
    (names, starts), ends = batch.observations[0].T, batch.next_observations[0][:, 1]
    counts = np.arange(3) < (ends - starts)[:, None]
    assert (ends == Counting.length(names)).any() and not counts.all()
    assert (batch.steps.weights[:, 0] == counts * [2, 1, 0.5]).all()
    assert (batch.steps.discounts[:, 0] == 0.5 ** (ends - starts)).all()
    assert (batch.steps.next_observations[0][..., 1] == starts[:, None] + [1, 2, 3])[counts].all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trainer", "env"), [("tqc", "Pendulum-v1"), ("dqn", "pure.py:Recall"), ("dqn", "games.py:Cues")]
)
def test_both_resume_exactly_on_each_kind_of_environment(trainer, env):
    behavior = {
        "max_steps": 512,
        "network_settings": SMALL | {"memory": {"sequence_length": 4, "memory_size": 8}},
        "reward_signals": {"extrinsic": {}, "rnd": {"network_settings": SMALL}},
    }
    assert_resumes_exactly(tiny(trainer, support(env) if ":" in env else env, behavior))
