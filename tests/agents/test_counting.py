"""What is counted, and for whom, as agents come and go."""

import math
from pathlib import Path

import numpy as np
import pytest

import etude
from etude.errors import TrainingError
from tests.support.running import rows, support
from tests.support.several import of, several
from tests.support.trainers import CLASSES, EACH_TRAINER, spy

RUN = Path("results/ppo")


def scripted(behaviors, env_settings=None, top=None, **kwargs):
    return several("Scripted", behaviors, {"env_kwargs": kwargs, **(env_settings or {})}, **(top or {}))


def first_rollout(monkeypatch, config, trainer="ppo"):
    calls = spy(monkeypatch, CLASSES[trainer], "learn")
    etude.learn(config, overrides={"max_steps": 128})
    return calls[0][0][2]


def test_the_losers_last_move_is_stored_as_terminal_and_each_seat_has_only_its_own_moves(monkeypatch):
    steps = first_rollout(monkeypatch, several("Nim", {"A": "ppo"}))
    (seen, _), ended = steps.observations, steps.terminated
    assert (seen[..., -1] == np.arange(8) % 2)[steps.valid].all()
    took_the_last = seen[..., :-1].argmax(-1) == steps.actions[..., 0] + 1
    assert (steps.rewards == np.where(took_the_last, 1, -1) * ended)[steps.valid].all()
    assert (steps.rewards == -1).sum() == (steps.rewards == 1).sum() > 10


def test_one_agents_end_does_not_reset_the_game():
    etude.learn(scripted({"brief": "ppo", "long": "ppo"}, lives={"brief": [0, 2], "long": [0, 8]}))
    assert {(row["behavior"], row["episode_len_mean"]) for row in rows(RUN)} == {("brief", 2), ("long", 8)}


def test_eight_agents_of_one_behavior_count_eight_steps_for_each_of_the_game():
    etude.learn(scripted({"A": "ppo"}, lives={f"a_{n}": [0, 4] for n in range(8)}))
    games = rows(RUN)[-1]["episodes_total"] / 8
    assert rows(RUN)[-1]["timesteps_total"] == 1024 == 8 * 4 * games


def test_agents_that_earn_1_2_and_3_report_a_mean_of_2():
    etude.learn(scripted({"A": "ppo"}, lives={name: [0, 1] for name in "abc"}, pay={"a": 1, "b": 2, "c": 3}))
    assert {tuple(row[f"episode_reward_{it}"] for it in ("min", "mean", "max")) for row in rows(RUN)} == {
        (1, 2, 3)
    }


@pytest.mark.parametrize("trainer", EACH_TRAINER)
def test_a_behavior_may_be_absent_for_whole_iterations(trainer, monkeypatch):
    calls = spy(monkeypatch, CLASSES[trainer], "learn")
    late = {"trainer_type": trainer, "max_steps": 256, "network_settings": {"normalize": True}}
    config = scripted(
        {"early": {"max_steps": 512}, "late": late},
        lives={"early": [0, 100], "late": [70, 100]},
        pay={"late": 1},
    )
    etude.learn(config)
    last = of(rows(RUN), "late")[-1]
    assert any(arguments[2].steps == 0 for arguments, _ in calls)
    assert (
        last["episode_reward_mean"] == 30
        and last["learner/updates"]
        and math.isfinite(last["learner/value_loss"])
    )


def test_an_agent_that_ends_before_it_acts_has_no_episode():
    etude.learn(
        scripted({"A": "poca"}, lives={"a": [0, 4], "stillborn": [2, 2]}, pay={"a": 1, "stillborn": 9})
    )
    assert {(row["episode_reward_mean"], row["episode_len_mean"]) for row in rows(RUN)} == {(4, 4)}


def test_an_agent_that_vanishes_unfinished_is_truncated_when_the_game_ends(monkeypatch):
    config = scripted({"A": "ppo"}, lives={"a": [0, 4], "ghost": [0, 2]}, pay={"ghost": 1}, vanish=["ghost"])
    steps = first_rollout(monkeypatch, config)
    assert (
        steps.rewards[:4, 1].tolist() == [1, 0, 1, 0] and steps.truncated[:4, 1].tolist() == [False, True] * 2
    )


def test_a_name_may_return_as_a_new_episode():
    Path("game.py").write_text(
        "from tests.support.teams import Scripted\n"
        "class Returning(Scripted):\n"
        "    def step(self, actions):\n"
        "        self.lives['b'] = [0, 2] if self.time in (0, 1, 7) else [4, 6]\n"
        "        return super().step(actions)\n"
    )
    etude.learn(
        several(
            "game.py:Returning",
            {"a": "ppo", "b": "ppo"},
            {"env_kwargs": {"lives": {"a": [0, 8], "b": [0, 2]}}},
        )
    )
    a, b = of(rows(RUN), "a")[-1], of(rows(RUN), "b")[1]
    assert (a["episode_len_mean"], b["episode_len_mean"]) == (8, 2) and b["episodes_total"] == 2 * a[
        "episodes_total"
    ]


SQUAD = {"lives": {"a": [0, 4], "b": [0, 4], "leaver": [0, 1]}, "pay": {"a": 1, "b": 2, "leaver": 4}}
SQUAD["group"] = dict.fromkeys(SQUAD["lives"], 8)


@pytest.mark.parametrize("workers", [0, 2])
def test_the_group_reward_is_each_games_total_whoever_has_left(workers):
    config = scripted({"A": "ppo"}, {"num_workers": workers}, {"evaluation": {"episodes": 2}}, **SQUAD)
    etude.learn(config)
    assert (
        {row["group_reward_mean"] for row in rows(RUN)}
        == {32}
        == {rows(RUN)[-1]["evaluation/group_reward_mean"]}
    )
    assert rows(RUN)[-1]["evaluation/episode_reward_mean"] == pytest.approx((4 + 8 + 4) / 3)


def test_rows_have_no_group_reward_where_the_game_gives_none():
    etude.learn(scripted({"A": "ppo"}, lives={"a": [0, 4]}))
    assert not [key for key in rows(RUN)[-1] if "group" in key or "elo" in key]


def test_other_trainers_add_the_group_reward_to_each_living_agents(monkeypatch):
    steps = first_rollout(monkeypatch, scripted({"A": "dqn"}, **SQUAD), "dqn")
    assert steps.rewards[0, :3].tolist() == [9, 10, 12] and steps.mates is None


def test_poca_gets_the_teams_rewards_and_sees_only_its_own_living_mates(monkeypatch):
    game = SQUAD | {"lives": SQUAD["lives"] | {"rival": [0, 4]}, "pay": SQUAD["pay"] | {"rival": 16}}
    config = scripted({"A": "poca"}, {"teams": [["rival"], ["*"]]}, **game)
    steps = first_rollout(monkeypatch, config, "poca")
    assert steps.rewards[0, :4].tolist() == [15, 15, 15, 16] and steps.rewards[1, :2].tolist() == [11, 11]
    mates = steps.mates
    assert mates.present[0, :4].tolist() == [[True, True]] * 3 + [[False, False]]
    assert mates.observations[0][1, 0, 0].tolist() == [1, 1] and mates.present[1, 0].tolist() == [True, False]
    assert (mates.actions[:4, 0, 0] == steps.actions[:4, 1]).all()
    # The leaver's mates go on, and it is shown where they are after its last step.
    assert steps.terminated[0, 2] and mates.next_present[0, 2].all()
    assert mates.next_observations[0][0, 2].tolist() == [[1, 0], [1, 1]]
    assert mates.next_present[0, 0].tolist() == [True, False] and not mates.next_present[3, 0].any()


def test_a_group_reward_shown_to_each_member_in_turn_counts_once():
    """From two sticks each moves at most once, so each is told of one reward at most."""
    takes_one = {"policy": support("teams.py:takes_one")}
    config = several(
        "Relay", {"left": "ppo", "right": takes_one}, {"teams": [["*"]], "env_kwargs": {"sticks": 2}}
    )
    etude.learn(config)
    assert {row["group_reward_mean"] for row in rows(RUN)} == {1}


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ({"a": 1, "b": -1}, r"two group rewards: 1 \(agent 'a'\) and -1 \(agent 'b'\)"),
        ({"b": "much"}, r"unusable info\['group_reward'\], 'much'.* \(agent 'b'\)"),
        ({"b": math.inf}, r"non-finite info\['group_reward'\].* \(agent 'b'\)"),
    ],
)
def test_an_illegal_state_names_the_environment_the_agent_and_the_step(group, message):
    with pytest.raises(
        TrainingError, match=rf"(?s)Environment 0 \(.*Scripted\) gave .*{message}.*step 1 of episode 0"
    ):
        etude.learn(scripted({"A": "ppo"}, lives={"a": [0, 4], "b": [0, 4]}, group=group))


@pytest.mark.parametrize(("threshold", "lesson"), [(31, 1), (33, 0)])
def test_a_lesson_can_wait_for_the_group_reward(threshold, lesson):
    criteria = {"measure": "group_reward", "threshold": threshold, "min_lesson_length": 5}
    lessons = [{"name": "a", "value": 0, "completion_criteria": criteria}, {"name": "b", "value": 1}]
    etude.learn(
        scripted({"A": "ppo"}, top={"environment_parameters": {"level": {"curriculum": lessons}}}, **SQUAD)
    )
    assert rows(RUN)[-1]["lesson/level"] == lesson


@pytest.mark.parametrize(("threshold", "high"), [(31, 2), (33, 0)])
def test_a_range_can_widen_by_the_group_reward(threshold, high):
    sampler = {
        "min_value": 0,
        "max_value": 2,
        "start": 0,
        "step": 1,
        "episodes": 2,
        "measure": "group_reward",
    }
    sampler |= {"widen_above": threshold, "narrow_below": 0}
    parameters = {"level": {"sampler_type": "adaptive", "sampler_parameters": sampler}}
    etude.learn(scripted({"A": "ppo"}, top={"environment_parameters": parameters}, **SQUAD))
    assert rows(RUN)[-1]["parameters/level/high"] == high
