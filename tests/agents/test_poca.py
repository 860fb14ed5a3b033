"""POCA's critic, and that its credit teaches what PPO's cannot."""

from pathlib import Path

import jax
import numpy as np
import pytest

import etude
from etude.algorithms import poca
from etude.algorithms.poca import _teams, counterfactual_advantages, critic_loss
from etude.core.trajectory import Mates
from etude.learning.algorithm import Rollout
from etude.networks.initializer import Initializer
from tests.support.running import ROOT, rows
from tests.support.several import several

RUN = Path("results/ppo")


def test_the_critics_loss():
    values, baselines, returns = (
        np.array(it, np.float32)[:, None] for it in ([1, 2, 9], [0, 5, 9], [2, 2, 0])
    )
    total, metrics = critic_loss(values, baselines, returns, np.array([True, True, False]))
    assert (total, metrics) == (0.5 + 6.5 / 2, {"value_loss": 0.5, "baseline_loss": 6.5})


def test_the_advantage_is_the_return_less_the_baseline_standardized():
    returns, baselines = np.array([[3.0, 1], [0, 0], [50, 50]]), np.array([[1.0, 1], [2, 4], [0, 0]])
    advantages = counterfactual_advantages(returns, baselines, np.array([True, True, False]))
    assert advantages[:2].tolist() == pytest.approx([1, -1])


def test_attention_ignores_order_and_those_who_are_absent():
    entities, present = np.random.default_rng(0).normal(size=(1, 3, 6)), np.array([[True, True, False]])

    def pooled(order, mask):
        layers = Initializer(1, "orthogonal", {})
        return layers.pool(layers.attention("a", entities[:, order], mask), mask)

    assert pooled([1, 0, 2], present) == pytest.approx(pooled([0, 1, 2], present))
    assert pooled([0, 1], present[:, :2]) == pytest.approx(pooled([0, 1, 2], present))
    assert pooled([0, 2, 1], present) != pytest.approx(pooled([0, 1, 2], present), abs=0.01)
    assert np.isfinite(pooled([0, 1, 2], present & False)).all()


def test_a_large_team_is_scored_in_pieces_with_the_same_result(monkeypatch):
    game = {"env_kwargs": {"lives": {f"a_{n}": [0, 2] for n in range(3)}}}
    config, pieces, mapped = (
        several("Scripted", {"a": {"trainer_type": "poca", "max_steps": 1}}, game),
        [],
        jax.lax.map,
    )

    def noting(function, arguments, batch_size):
        pieces.append(batch_size)
        return mapped(function, arguments, batch_size=batch_size)

    monkeypatch.setattr(jax.lax, "map", noting)
    whole = etude.learn(config).results[-1]
    assert not pieces
    monkeypatch.setattr(poca, "_PAIRS_AT_ONCE", 44 * 3**2)
    parted = etude.learn(config, force=True).results[-1]
    assert pieces == [44]
    for key in ("learner/value_loss", "learner/baseline_loss", "learner/policy_loss"):
        assert parted[key] == pytest.approx(whole[key], abs=1e-4)


def trained(game, trainer, key, network=None):
    own = {
        "trainer_type": trainer,
        "max_steps": 8000,
        "summary_freq": 2000,
        "network_settings": {"hidden_units": 32, **(network or {})},
    }
    own["hyperparameters"] = {"learning_rate": 3e-3, "buffer_size": 256, "batch_size": 64, "num_epoch": 3}
    etude.learn(several(f"{ROOT}/configs/agents/teamwork.py:{game}", {"A": own}), force=True)
    return rows(RUN)[-1][key]


@pytest.mark.slow
def test_agents_give_to_each_other_under_poca_and_not_under_ppo():
    assert trained("Commons", "poca", "episode_reward_mean") > 0.95
    assert trained("Commons", "ppo", "episode_reward_mean") < 0.6


@pytest.mark.slow
@pytest.mark.parametrize("network", [{}, {"memory": {"memory_size": 16, "sequence_length": 4}}])
def test_an_agent_that_has_left_gets_credit_under_poca(network):
    assert trained("Courier", "poca", "group_reward_mean", network) > 0.9


def test_an_agent_that_has_left_gets_no_credit_under_ppo():
    assert trained("Courier", "ppo", "group_reward_mean") < 0.7


def test_curiosity_outlasts_the_last_member_at_the_value_of_its_last_observation():
    """Two steps of an agent with one mate: it leaves the mate behind, and then it is the last."""
    seen, flags = (np.zeros((2, 1, 1, 3)),), np.array([[[True]], [[False]]])
    mates = Mates(seen, np.zeros((2, 1, 1, 1)), flags, seen, flags)
    own = dict.fromkeys(("observations", "next_observations"), (seen[0][:, :, 0],))
    own |= {"actions": mates.actions[:, :, 0], "first": flags[..., 0], "terminated": np.ones((2, 1), bool)}
    _, after = _teams(Rollout(**dict.fromkeys(Rollout._fields) | own | {"mates": mates}))
    assert after.present[:, 0].tolist() == [[False, True], [True, False]]


@pytest.mark.parametrize(
    ("behaviors", "teams", "warning"),
    [
        ({"a": "poca"}, [], None),
        ({"a": {"trainer_type": "poca", "self_play": {}}}, [], "Each agent of 'a' is a team of one"),
        ({"a": "poca", "a_2": "ppo"}, [["*"]], "So 'a' gets no credit for what 'a_2' earns"),
    ],
)
def test_agents_that_look_like_mates_and_are_none_get_a_warning(behaviors, teams, warning, caplog):
    game = {"env_kwargs": {"lives": {f"a_{n}": [0, 2] for n in range(3)}}, "teams": teams}
    etude.learn(several("Scripted", behaviors, game), overrides={"max_steps": 1})
    assert warning in caplog.text if warning else "mates" not in caplog.text
