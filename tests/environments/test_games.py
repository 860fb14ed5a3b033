"""Training on PettingZoo games whose agents share one behavior."""

from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

import etude
from etude.algorithms.ppo import clipped_surrogate, log_ratios, mean_over_signals, movement, standardized
from etude.learning.on_policy import OnPolicyTrainer
from etude.learning.returns import RewardScale
from etude.learning.sequences import last_memory
from etude.networks.normalizer import Moments
from etude.runs.checkpoints import newest_resumable
from etude.runs.folder import RunFolder
from tests.support.running import ON_POLICY, TRAINERS, clockless, status, support, tiny, weights
from tests.support.scoring import invoke

CUES = support("games.py:Cues")
EVERYTHING = {
    "hyperparameters": {"normalize_reward": True},
    "network_settings": {"normalize": True, "memory": {"memory_size": 8, "sequence_length": 4}},
    "reward_signals": {"extrinsic": {}, "curiosity": {"network_settings": {"hidden_units": 8}}},
}


class StopOnce(etude.Callback):
    def on_train_result(self, result):
        if result["timesteps_total"] > 400:
            raise KeyboardInterrupt


@pytest.mark.slow
@pytest.mark.parametrize("trainer", TRAINERS)
def test_each_seat_learns_from_rewards_that_come_on_the_others_move(trainer):
    behavior = {
        "max_steps": 6000,
        "summary_freq": 3000,
        "hyperparameters": {"learning_rate": 1e-2},
        "reward_signals": {"extrinsic": {"gamma": 0.5}},
    }
    last = etude.learn(tiny(trainer, CUES, behavior, evaluation={"episodes": 20})).results[-1]
    # Seven moves: four and three, and the last one is never paid. Chance would earn 1.5.
    assert (last["evaluation/episode_reward_mean"], last["evaluation/episode_len_mean"]) == (3, 3.5)
    if trainer not in ON_POLICY:
        assert 0 <= (last["timesteps_total"] - 32) / 4 - last["learner/updates"] < 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trainer", "behavior", "backlog"),
    [("ppo", EVERYTHING, False), ("ppo", EVERYTHING, True), ("dqn", {}, False)],
)
def test_a_game_resumes_exactly_with_or_without_workers(trainer, behavior, backlog, monkeypatch):
    if backlog:
        monkeypatch.setattr(OnPolicyTrainer, "steps_wanted", lambda *_: 20)
    config = tiny(trainer, support("games.py:Together"), behavior)
    etude.learn(config, run_id="whole")
    with pytest.raises(KeyboardInterrupt):
        etude.learn(config, run_id="broken", callbacks=[StopOnce()])
    stored = newest_resumable(RunFolder(Path("results/broken"))).resume["behaviors"]["Agent"]["trainer"]
    assert ("backlog" in stored) == backlog
    etude.learn(config, run_id="broken", resume=True, overrides={"env_settings.num_workers": 2})
    assert status("results/broken")["exact_resume"]
    assert weights("results/broken") == weights("results/whole")
    assert clockless("results/broken") == clockless("results/whole")


def test_parameters_reach_the_game_inside_its_wrappers():
    lessons = [
        {
            "name": "unpaid",
            "value": 0,
            "completion_criteria": {"measure": "progress", "threshold": 0.5, "require_reset": True},
        },
        {"name": "paid", "value": 5},
    ]
    wrappers = ["pettingzoo.utils:OrderEnforcingWrapper"]
    config = tiny(
        "ppo",
        CUES,
        env_settings={"wrappers": wrappers},
        environment_parameters={"prize": {"curriculum": lessons}},
    )
    first, *_, last = etude.learn(config).results
    assert (first["episode_reward_max"], last["episode_reward_max"]) == (0, 15)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_tic_tac_toe_trains_with_its_masks_and_is_scored():
    """An illegal move would cost the mover 1 and pay the other nothing."""
    run = etude.learn(tiny("ppo", "pettingzoo.classic.tictactoe_v3:env"), run_id="a")
    assert {row["episode_reward_mean"] for row in run.results} == {0}
    assert "Reward" in invoke("eval", "a", "--episodes", 3).stdout


def test_agents_with_other_spaces_are_refused():
    with pytest.raises(etude.SettingsError, match="of the behavior 'Agent' need the same spaces"):
        etude.learn(tiny(env=CUES, env_settings={"env_kwargs": {"wide": True}}))


@pytest.mark.parametrize(
    ("game", "message"),
    [
        ("SpacesAsAttributes", "must have the methods"),
        ("FourDicts", "must return five dicts"),
        ("KeepsTheDead", "_was_dead_step"),
    ],
)
def test_a_game_that_breaks_the_api_is_told_how(game, message):
    with pytest.raises(etude.EtudeError, match=message):
        etude.learn(tiny(env=support(f"games.py:{game}")))


def test_a_game_that_drops_its_agents_at_the_end_still_pays_them():
    run = etude.learn(tiny(env=support("games.py:Abrupt"), environment_parameters={"prize": 0}))
    assert {row["episode_reward_mean"] for row in run.results} == {10}


def test_a_lesson_may_add_agents():
    lessons = [
        {"name": "two", "value": 2, "completion_criteria": {"measure": "progress", "threshold": 0.3}},
        {"name": "seven", "value": 7},
    ]
    run = etude.learn(
        tiny(env=CUES, environment_parameters={"n": {"target": "kwargs.players", "curriculum": lessons}})
    )
    assert [round(run.results[n]["episode_len_mean"] * 2) for n in (0, -1)] == [7, 2]


def test_a_target_never_means_one_of_etudes_own_layers():
    parameters = {"wage": {"target": "env.wage", "curriculum": [{"name": "high", "value": 2}]}}
    run = etude.learn(
        tiny(env=support("games.py:Adapter"), environment_parameters=parameters, evaluation={"episodes": 1})
    )
    assert run.results[-1]["evaluation/episode_reward_mean"] == 2
    assert "is_over" not in invoke("init", CUES).stdout


def test_a_resume_with_other_agents_is_refused():
    etude.learn(tiny(env=CUES))
    other = tiny(env=CUES, behavior={"max_steps": 2048}, env_settings={"env_kwargs": {"players": 3}})
    with pytest.raises(etude.SettingsError, match="it was 2 and is now 3"):
        etude.learn(other, resume=True)


def test_padding_counts_in_no_mean():
    valid = jnp.array([True, True, False])
    log_ratio = log_ratios(jnp.array([0, jnp.log(2), 600]), jnp.zeros(3), valid)
    assert clipped_surrogate(log_ratio, jnp.array([3.0, 1, 7]), 0.5).tolist() == pytest.approx([-3, -1.5, -7])
    assert movement(log_ratio, 0.5, valid)["clip_fraction"] == 0.5
    assert mean_over_signals(jnp.array([[1.0], [9], [50]]), valid) == 5
    assert standardized(jnp.array([1.0, 5, 99]), valid)[:2].tolist() == pytest.approx([-1, 1])


def test_padding_leaves_a_lanes_memory_and_reward_sum_as_they_were():
    valid = np.array([[True, True, False], [True, False, False]])
    after = jnp.arange(6.0).reshape(2, 3, 1)
    assert last_memory(jnp.full((3, 1), 9.0), after, valid).ravel().tolist() == [3, 1, 9]
    rewards = np.array([[1.0, 2, 0], [4, 0, 0]])
    scale = RewardScale(Moments.empty(), np.array([2.0, 2, 2])).including(rewards, ~valid, 0.5, valid)
    assert (scale.sums.tolist(), scale.moments.samples) == ([5, 3, 2], 3)
