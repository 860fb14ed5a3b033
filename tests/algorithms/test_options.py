"""The algorithms' options, each beside a control that must fail its check."""

import jax.numpy as jnp
import numpy as np
import pytest

import etude
from etude.algorithms.sac import SAC
from etude.compiled.layers import JaxLayers
from etude.inference.finding import find_policy
from etude.learning.returns import n_step_returns
from etude.networks.layers import Layers
from etude.runs.archive import read_archive
from tests.support.running import clockless, support, tiny, weights


def adam_counts(run):
    trainer = read_archive(run.checkpoints[-1] / "resume")[1]["behaviors"]["Agent"]["trainer"]
    return {name: own["updates"] for name, own in trainer["optimizers"].items()}


@pytest.mark.parametrize(("terminated", "cut", "target"), [(0, 0, 2.75), (1, 1, 1.5), (0, 1, 3.5)])
def test_an_n_step_target_is_discounted_by_the_steps_that_it_took(terminated, cut, target):
    """Rewards are 1, and the value after them 8. Always to discount by gamma ** n would give 2.5."""
    ends = (np.array([[0], [it], [it]], bool) for it in (terminated, cut))
    returns, discounts = n_step_returns(np.ones((3, 1)), *ends, 0.5)
    assert returns + discounts * 8 == target


def gamble(hyperparameters, **env_kwargs):
    """The action values that DQN learns from random play."""
    own = {"buffer_size": 4096, "batch_size": 256, "exploration_final_eps": 1, "target_update_interval": 32}
    own |= {"learning_rate": 1e-2, "learning_rate_schedule": "linear"}
    behavior = {"max_steps": 4096, "summary_freq": 4096, "hyperparameters": own | hyperparameters}
    run = etude.learn(tiny("dqn", support("probes.py:Gamble"), behavior, {"env_kwargs": env_kwargs}))
    saved = find_policy(run.path, "results")[1]
    return saved.actor.forward(Layers(saved.weights), [np.zeros((1, 1))], None)[0].logits[0]


@pytest.mark.slow
@pytest.mark.parametrize(("loss", "value"), [("squared", 1), ("huber", 0.11)])
def test_only_the_squared_loss_learns_the_worth_of_a_rare_prize(loss, value):
    assert gamble({"loss": loss}, prize=10, chance=0.1, sure=0.5) == pytest.approx([value, 0.5], rel=0.2)


@pytest.mark.parametrize(("munchausen", "gap"), [(True, 0.5), (False, 0.05)])
def test_munchausen_widens_the_gap_between_actions_tenfold(munchausen, gap):
    better, worse = gamble({"munchausen": munchausen}, prize=0.05, chance=1, sure=0)
    assert better - worse == pytest.approx(gap, rel=0.05)


@pytest.mark.parametrize("rate", [0, 0.25])
def test_dropout_drops_its_share_of_the_units_anew_for_each_noise_use_and_layer(rate):
    def kept(noise, use, layer):
        return JaxLayers({}).with_dropout(rate, jnp.float32(noise), use).dropout(layer, jnp.ones((200, 100)))

    first = kept(0.1, "a", "x")
    assert (first == kept(0.1, "a", "x")).all() and first.mean() == pytest.approx(1, abs=0.02)
    for other in kept(0.2, "a", "x"), kept(0.1, "b", "x"), kept(0.1, "a", "y"), jnp.roll(first, 1):
        assert ((first == 0) & (other == 0)).mean() == pytest.approx(rate**2, abs=0.01)


@pytest.mark.parametrize("rate", [0, 0.1])
def test_dropout_is_in_every_use_of_the_critics_and_never_in_the_actor(monkeypatch, rate):
    dropped, dropout = set(), type(JaxLayers({}).with_dropout(0, jnp.float32(0), "")).dropout

    def watched(layers, name, x):
        dropped.add((layers._use, name))
        return dropout(layers, name, x)

    monkeypatch.setattr("etude.compiled.layers._DroppingLayers.dropout", watched)
    behavior = {"max_steps": 64, "hyperparameters": {"critic_dropout": rate}}
    etude.learn(tiny("sac", "Pendulum-v1", behavior))
    layers = [f"critic{critic}/layer{layer}" for critic in (1, 2) for layer in (0, 1)] if rate else []
    assert dropped == {(use, layer) for use in ("targets", "critics", "actor") for layer in layers}


def test_the_policy_delay_counts_over_the_whole_run():
    """Updates come in threes, so a count that began again with each iteration would never reach 20."""
    hyperparameters = {"policy_delay": 20, "train_freq": 3, "steps_per_update": 1, "n_critics": 3}
    behavior = {"max_steps": 132, "summary_freq": 66, "hyperparameters": hyperparameters}
    config = tiny("sac", "Pendulum-v1", behavior, {"num_envs": 1})
    first = etude.learn(config, overrides={"stop.timesteps_total": 66})
    assert adam_counts(first) == {"critics": 34, "actor": 1, "entropy": 1}
    run = etude.learn(config, resume=True)
    assert adam_counts(run) == {"critics": 100, "actor": 5, "entropy": 5}
    assert 0.3 < run.results[-1]["learner/entropy"] < 0.7  # which is at most ln 2, also between its steps
    assert run.results[-1]["learner/q3_loss"] > 0

    saved = find_policy(run.path, "results")[1]
    critics = SAC(saved.behavior, saved.actor.spaces)
    assert critics.value([np.array([3.0, 1]), np.array([2.0, 5]), np.array([4.0, 0])]).tolist() == [2, 0]
    with pytest.raises(etude.SettingsError, match="n_critics was 3 and is now 2"):
        etude.learn(config, resume=True, overrides={"hyperparameters.n_critics": 2, "max_steps": 200})


@pytest.mark.parametrize("most_at_once", [1024, 3])
def test_target_kl_ends_the_passes_at_the_first_batch_that_is_too_far(monkeypatch, most_at_once):
    monkeypatch.setattr("etude.compiled.repeating._MOST_UPDATES_PER_CALL", most_at_once)
    behavior = {"max_steps": 128, "hyperparameters": {"target_kl": 1e-6, "learning_rate": 0.01}}
    run = etude.learn(tiny(behavior=behavior))
    assert adam_counts(run) == {"policy": 1}
    assert run.results[-1]["learner/entropy"] == pytest.approx(np.log(2), abs=0.01)  # a mean of those tried


def test_a_target_kl_that_is_never_reached_changes_nothing():
    free, limited = (
        etude.learn(tiny(behavior={"hyperparameters": {"target_kl": target}}), run_id=name)
        for name, target in (("free", None), ("limited", 1e6))
    )
    assert adam_counts(limited) == {"policy": 64}
    assert weights(free.path) == weights(limited.path) and clockless(free.path) == clockless(limited.path)
