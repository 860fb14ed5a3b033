from pathlib import Path

import jax
import numpy as np
import pytest

import etude
from etude.inference.finding import find_policy
from etude.learning.batches import Batches
from tests.support.features import BITS
from tests.support.running import assert_resumes_exactly, command, support, tiny, write
from tests.support.trainers import spy


def road(env="Road", hyperparameters=None, **top):
    behavior = {
        "max_steps": 512,
        "hyperparameters": {"hindsight": {}, "buffer_size": 200} | (hyperparameters or {}),
        "network_settings": {"normalize": True},
        "reward_signals": {"extrinsic": {"gamma": 0.5}},
    }
    return tiny("dqn", env if "-v" in env else support(f"goals.py:{env}"), behavior, **top)


def drawn(monkeypatch, config):
    """For each row of every batch: its place, goal, real goal, where it led, its return and its discount."""
    calls = spy(monkeypatch, Batches, "gather")
    etude.learn(config)
    batch = jax.tree.map(lambda *parts: np.concatenate(parts), *(batch for _, batch in calls))
    (place, goal, name), (end, next_goal, next_name) = (
        [leaf[:, 0].astype(int) for leaf in seen] for seen in (batch.observations, batch.next_observations)
    )
    assert (goal == next_goal).all() and (name == next_name).all()
    return place, goal, np.where(name % 2, 3, 100), end, batch.returns, batch.discounts


@pytest.mark.parametrize(
    ("env", "n_step", "strategy"),
    [
        ("Road", 1, "future"),
        ("Road", 3, "episode"),
        ("OneAtATime", 3, "future"),
        ("Roads", 3, "future"),
        ("ManyRoads", 1, "future"),
        ("PureRoad", 3, "final"),
    ],
)
def test_rewards_and_endings_are_those_of_the_new_goal(monkeypatch, env, n_step, strategy):
    config = road(env, {"n_step": n_step, "hindsight": {"strategy": strategy}})
    rows = list(zip(*drawn(monkeypatch, config), strict=True))
    for place, goal, _, end, total, discount in rows:
        stop = goal if place < goal <= end else end
        assert total == sum(0.5**k * (10 * at + goal) for k, at in enumerate(range(place + 1, stop + 1)))
        assert discount == (0 if stop in (goal, 6) else 0.5 ** (stop - place))

    choices = {(place, goal) for place, goal, real, *_ in rows if real == 100 != goal}
    assert choices == {
        (place, goal)
        for place in range(6)
        for goal in {"future": range(place + 1, 7), "final": [6], "episode": range(1, 7)}[strategy]
    }
    # Kept as they were stored, these endings would be wrong: the real goal's, and none at the new one.
    if strategy == "episode":
        assert any(real == end == 3 and discount for _, _, real, end, _, discount in rows)
    if strategy != "final":
        assert any(real == 100 and end < 6 and not discount for _, _, real, end, _, discount in rows)


@pytest.mark.parametrize("goals", [1, 4])
def test_the_share_of_new_goals(monkeypatch, goals):
    _, goal, real, *_ = drawn(monkeypatch, road(hyperparameters={"hindsight": {"goals": goals}}))
    assert (goal[real == 100] != 100).mean() == pytest.approx(goals / (goals + 1), abs=0.08)


@pytest.mark.parametrize("hindsight", [{}, None], ids=["with", "without"])
def test_only_hindsight_learns_to_flip_bits(hindsight):
    behavior = {
        "max_steps": 4096,
        "summary_freq": 4096,
        "hyperparameters": {
            "hindsight": hindsight,
            "buffer_size": 4096,
            "batch_size": 128,
            "learning_rate": 1e-2,
        },
        "network_settings": {"hidden_units": 128, "num_layers": 1, "activation": "relu"},
        "reward_signals": {"extrinsic": {"gamma": 0.8}},
    }
    evaluation = {"interval": 4096, "episodes": 50}
    config = tiny("dqn", BITS, behavior, {"env_kwargs": {"bits": 12}}, evaluation=evaluation)
    success = etude.learn(config).results[-1]["evaluation/info/is_success"]
    assert success > 0.9 if hindsight == {} else success < 0.1


@pytest.mark.parametrize("env", ["Roads", "PureRoad"])
def test_it_resumes_exactly_in_a_game_and_on_a_jax_environment(env):
    assert_resumes_exactly(road(env, {"n_step": 3, "hindsight": {"strategy": "episode"}}))


def test_the_normalizer_knows_the_goals_that_were_reached_and_a_resume_keeps_hindsight_on():
    moments = find_policy(etude.learn(road()).path, "results")[1].weights
    assert 25 < moments["normalizer/mean"][1] < 45  # the real goals' mean, by steps, is 68
    with pytest.raises(etude.SettingsError, match="hindsight was on and is now off"):
        etude.learn(road(hyperparameters={"hindsight": None}), resume=True, overrides={"max_steps": 600})


RANGE = {"sampler_type": "uniform", "sampler_parameters": {"min_value": 0, "max_value": 1}}


def test_a_parameter_that_leaves_the_reward_alone_is_allowed():
    assert etude.learn(road(environment_parameters={"wind": RANGE, "toll": 0})).status == "finished"


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (road("CartPole-v1"), "needs a Dict observation .* compute_reward.* has no array achieved_goal"),
        (road("Unpaid"), "nor a wrapper has compute_reward"),
        (road("NeedsInfo"), "(?s)compute_reward of .* an empty info.*KeyError: 'distance'"),
        (road(environment_parameters={"toll": RANGE}), "cannot be used with the parameter 'toll'"),
    ],
    ids=["no goals", "no method", "needs info", "a parameter"],
)
def test_an_environment_that_cannot_judge_other_goals_is_refused(config, message):
    with pytest.raises(etude.SettingsError, match=message):
        etude.learn(config)
    assert not Path("results/ppo").exists()


def test_a_sweep_is_refused_before_its_first_trial():
    result = command("etude", "sweep", write(road("Unpaid")), "--run-id", "s", "--seeds", 2, status=2)
    assert "compute_reward" in result.stderr and not Path("results").exists()
