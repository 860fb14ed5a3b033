"""Runs under self-play: what the learner is given, what it learns, and what a resume keeps."""

from pathlib import Path

import numpy as np
import pytest

import etude
from etude.errors import SettingsError
from etude.inference.finding import find_policy
from etude.runs.archive import read_archive
from etude.sampling.local import LocalSampler
from tests.support.running import TRAINERS, clockless, rows, status, support
from tests.support.several import of, several
from tests.support.teams import Nim, perfect
from tests.support.trainers import CLASSES, spy

RUN = Path("results/ppo")
RULES = {"save_steps": 100, "swap_steps": 30, "window": 3, "team_change": 200}


def duel(trainer="ppo", names=("player",), behavior=None, env_settings=None, game="Nim", **top):
    own = {"trainer_type": trainer, "self_play": RULES, **(behavior or {})}
    return several(game, dict.fromkeys(names, own), env_settings, **top)


def outcome(run):
    """All that a run has learned and reported, and its league."""
    saved = find_policy(run, "results")[1].behaviors
    league = read_archive(etude.Run(run).checkpoints[-1] / "resume")[1]["league"]
    for snapshot in (it for own in league["behaviors"].values() for it in own["snapshots"]):
        snapshot["weights"] = {key: it.tobytes() for key, it in snapshot["weights"].items()}
    return (
        clockless(run),
        {name: {key: it.tobytes() for key, it in own.weights.items()} for name, own in saved.items()},
        league,
    )


@pytest.mark.slow
@pytest.mark.parametrize("trainer", ["ppo", "dqn"])
def test_both_seats_learn_to_beat_random_play(trainer):
    """From 5 to 7 sticks, the first seat can always win, and the second has to wait for a mistake."""
    hyper = {"learning_rate": 0.01} | ({"steps_per_update": 2} if trainer == "dqn" else {})
    evaluation = {"episodes": 200, "interval": 256, "metric": "win_rate"}
    config = duel(
        trainer,
        behavior={"max_steps": 6000, "summary_freq": 6000, "hyperparameters": hyper},
        env_settings={"env_kwargs": {"most": 7}},
        evaluation=evaluation,
    )
    policy, game = etude.load_policy(etude.learn(config).path), Nim()
    for seat, winnable in {"left": (1, 2, 3, 5, 6, 7), "right": (1, 2, 3, 5, 6)}.items():
        for sticks in winnable:
            game.left = sticks
            assert policy.act(game.observe(seat)) == perfect(game.observe(seat)), (seat, sticks)
    last = rows(RUN)[-1]
    # Random play wins 1/2. Perfect play wins 5/6 to 17/18, by which of the losing moves it makes from 4.
    assert last["evaluation/win_rate"] > 0.75 and last["evaluation/draw_rate"] == 0
    assert last["evaluation/win_rate"] + last["evaluation/loss_rate"] == pytest.approx(1)
    assert last["evaluation/episodes_this_iter"] == 200


def test_evaluation_takes_every_seat_in_turn():
    """From one stick the first seat wins, and the second never gets to move."""
    evaluation = {"episodes": 5, "opponent": support("teams.py:perfect"), "env_kwargs": {"sticks": 1}}
    etude.learn(duel(evaluation=evaluation))
    assert [rows(RUN)[-1][f"evaluation/{key}_rate"] for key in ("win", "draw", "loss")] == [0.6, 0, 0.4]


def test_each_of_two_behaviors_is_evaluated_in_its_own_seat_against_a_run_of_another_kind():
    etude.learn(duel("dqn", behavior={"network_settings": {"hidden_units": 8}}), run_id="old")
    evaluation = {"episodes": 3, "opponent": "old", "env_kwargs": {"sticks": 1}}
    etude.learn(duel(names=("left", "right"), evaluation=evaluation))
    assert [of(rows(RUN), name)[-1]["evaluation/win_rate"] for name in ("left", "right")] == [1, 0]


def test_the_learner_is_given_whole_episodes_of_its_own_and_none_of_a_snapshots(monkeypatch):
    """The snapshots are made to take one stick, and the learner as many as it may."""
    sample = LocalSampler.sample

    def rigged(self, state, request):
        def biased(weights, *bias):
            return {**weights, "actor/logits/bias": np.array(bias, np.float32)}

        player, opponents = request.players["player"], request.opponents["player"]
        snapshots = {number: biased(it, 99, 0, 0) for number, it in opponents.snapshots.items()}
        players = {"player": player._replace(weights=biased(player.weights, 0, 50, 99))}
        return sample(
            self,
            state,
            request._replace(players=players, opponents={"player": opponents._replace(snapshots=snapshots)}),
        )

    monkeypatch.setattr(LocalSampler, "sample", rigged)
    calls = spy(monkeypatch, CLASSES["ppo"], "learn")
    etude.learn(
        duel(behavior={"hyperparameters": {"learning_rate": 0}}, env_settings={"env_kwargs": {"sticks": 9}})
    )
    seen = set()
    for steps in (arguments[2] for arguments, _ in calls):
        (board, _), valid = steps.observations, steps.valid
        columns = (
            board[..., -1],
            steps.episode_steps,
            board[..., :-1].argmax(-1),
            steps.actions[..., 0] + 1,
            steps.rewards,
        )
        seen |= set(zip(*(column[valid].tolist() for column in columns), strict=True))
    # By seat, step, sticks, sticks taken and reward.
    assert seen == {(0, 0, 9, 3, 0), (0, 1, 5, 3, 0), (0, 2, 1, 1, 1), (1, 0, 8, 3, 0), (1, 1, 4, 3, -1)}
    assert rows(RUN)[-1]["timesteps_total"] == sum(arguments[2].steps for arguments, _ in calls)
    assert 2 < rows(RUN)[-1]["episode_len_mean"] < 3


@pytest.mark.slow
@pytest.mark.parametrize("trainer", TRAINERS)
def test_a_snapshot_stays_as_it_was_while_the_learner_trains(trainer, monkeypatch):
    calls = spy(monkeypatch, LocalSampler, "sample")
    etude.learn(duel(trainer, behavior={"network_settings": {"normalize": True}}))
    versions = {}
    for (_, _, request), _ in calls:
        for number, weights in request.opponents["player"].snapshots.items():
            assert "normalizer/shift" in weights and not any(key.startswith("critic") for key in weights)
            versions.setdefault(number, set()).add(b"".join(it.tobytes() for it in weights.values()))
    assert all(len(own) == 1 for own in versions.values()) and len(set().union(*versions.values())) > 4
    # A draw follows every 30 of the opponents' steps, although PPO's buffer is longer.
    assert max(sample.opponent_steps["player"] for _, sample in calls) < 30 + 4


def test_teams_with_two_behaviors_take_turns_in_a_turn_based_game(monkeypatch):
    calls = spy(monkeypatch, LocalSampler, "sample")
    etude.learn(duel(names=("left", "right")))
    steps = np.cumsum([[sample.rollouts[name].steps for name in ("left", "right")] for _, sample in calls], 0)
    turns = np.array([request.plan.pairings.teams[0] for (_, _, request), _ in calls])
    changes = np.flatnonzero(np.diff(turns))
    assert len(changes) >= 8 and steps[changes[0], 1] == 0 and 200 <= steps[changes[0], 0] < 204
    assert all(of(rows(RUN), name)[-1]["timesteps_total"] >= 1024 for name in ("left", "right"))


def always(last, **game):
    """The first team's result is `last`, whatever it does."""
    kwargs = {"lives": {"left": [0, 2], "right": [0, 2]}, "last": {"left": last, "right": -last}, **game}
    rules = {"self_play": RULES | {"team_change": 10**6}}
    return duel(
        names=("left", "right"),
        behavior=rules,
        env_settings={"env_kwargs": kwargs},
        game="Scripted",
        stop={"left/timesteps_total": 1024},
    )


@pytest.mark.parametrize(
    ("config", "direction"),
    [
        (always(1), 1),
        (always(-1), -1),
        (always(0), 0),
        (always(1, truncates=True), 0),
        (always(2, pay={"left": -1.5, "right": 5}), 1),  # its total is below 0, and its rival's above
        (always(-1, group={"left": 2}), 1),
    ],
)
def test_elo_follows_the_sign_of_the_last_reward(config, direction):
    etude.learn(config)
    assert set(np.sign(np.diff([1200, *(row["self_play/elo"] for row in rows(RUN))]))) == {direction}


@pytest.mark.parametrize(("last", "lessons"), [(1, [0, 1]), (-1, [0, 0])])
def test_a_lesson_can_wait_for_elo(last, lessons):
    criteria = {"measure": "self_play/elo", "behavior": "left", "threshold": 1290}
    curriculum = [{"name": "a", "value": 0, "completion_criteria": criteria}, {"name": "b", "value": 1}]
    config = always(last) | {"environment_parameters": {"level": {"curriculum": curriculum}}}
    etude.learn(config)
    assert [rows(RUN)[index]["lesson/level"] for index in (0, -1)] == lessons
    with pytest.raises(SettingsError, match="measures self_play/elo, so its behavior needs self_play"):
        etude.learn(config, force=True, overrides={"self_play": None})


class Interrupting:
    def __init__(self, after):
        self.left = after

    def on_episode_end(self, episode):
        self.left -= 1
        if not self.left:
            raise KeyboardInterrupt


MEMORY = {"network_settings": {"memory": {"memory_size": 8, "sequence_length": 4}}}
SOCCER = {
    "lives": {f"{team}_{n}": [0, 3 + n] for team in ("blue", "red") for n in range(2)},
    "last": {"blue_1": 1, "red_1": -1},
}
SOCCER["group"] = {"blue_1": 0.5}


@pytest.mark.slow
@pytest.mark.parametrize(
    "config",
    [
        several(
            "Nim",
            {"left": {"self_play": RULES, **MEMORY}, "right": {"trainer_type": "dqn", "self_play": RULES}},
        ),
        duel("sac"),
        duel(
            "poca",
            behavior=MEMORY,
            game="Scripted",
            env_settings={"env_kwargs": SOCCER, "teams": [["blue_*"], ["red_*"]]},
        ),
    ],
    ids=["ppo-dqn", "sac", "poca"],
)
def test_a_resume_keeps_snapshots_ratings_the_opponent_and_the_learning_team(config):
    expected = outcome(etude.learn(config, run_id="whole").path)
    for after, workers in ((70, 0), (101, 2), (45, 0)):
        with pytest.raises(KeyboardInterrupt):
            etude.learn(
                config,
                resume_or_start=True,
                callbacks=[Interrupting(after)],
                overrides={"env_settings.num_workers": workers},
            )
    etude.learn(config, resume=True)
    assert outcome(RUN) == expected and status(RUN)["exact_resume"]
    assert all(own["rating"] != 1200 and own["draws"] > 10 for own in expected[2]["behaviors"].values())


def test_self_play_cannot_be_turned_off_at_a_resume():
    etude.learn(duel())
    with pytest.raises(SettingsError, match="self_play was on and is now off"):
        etude.learn(resume=True, overrides={"self_play": None, "max_steps": 2000})


def test_without_evaluation_the_best_checkpoint_has_the_highest_rating():
    etude.learn(always(-1))
    assert status(RUN)["behaviors"]["left"]["best_checkpoint"] == rows(RUN)[0]["timesteps_total"]


def test_teams_take_turns_in_a_game_that_never_ends():
    game = {"env_kwargs": {"lives": {"left": [0, 10**9], "right": [0, 10**9]}}}
    etude.learn(duel(names=("left", "right"), game="Scripted", env_settings=game))
    order = [row["behavior"] for row in rows(RUN)]
    assert sorted(order) == ["left"] * 4 + ["right"] * 4 and order[:4] != ["left"] * 4
