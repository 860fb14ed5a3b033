"""The rules of self-play, on literal numbers."""

from collections import Counter

import numpy as np
import pytest

from etude.core.episode import Pairing, ParameterDraw, TeamReport
from etude.league.elo import elo_change
from etude.league.league import League
from etude.settings.behavior import SelfPlay


def league(teams, **settings):
    made = League(dict.fromkeys(teams, SelfPlay(**settings)), teams, seed=1)
    return made, made.start(lambda name: {"steps": np.zeros(1)})


def advance(made, state, steps, opponent_steps=0, learning=None, running=()):
    weights_of = lambda name: {"steps": np.full(1, steps[name])}  # noqa: E731
    return made.advance(
        state, steps, dict.fromkeys(steps, opponent_steps), learning or list(steps), running, weights_of
    )


def game(behavior, team, outcome, opponents, terminated=True):
    return TeamReport(
        behavior, team, outcome, terminated, None, ParameterDraw({}), 0, 0, Pairing(team, opponents)
    )


@pytest.mark.parametrize(
    ("own", "opponent", "outcome", "change"),
    [
        (1200, 1200, 1, 0.5),
        (1200, 1200, 0, 0),
        (1200, 1600, 1, 10 / 11),
        (1600, 1200, 0, -9 / 22),
        (0, 1e9, -1, 0),
    ],
)
def test_elo(own, opponent, outcome, change):
    assert elo_change(own, opponent, outcome) == pytest.approx(change)


def test_a_snapshot_loses_what_the_learner_gains_and_a_time_limit_moves_nothing():
    made, state = league({"A": {0, 1}})
    state, reports = made.rate(
        state, [game("A", 0, 1, {"A": 0}), game("A", 1, -1, {"A": 0}, terminated=False)]
    )
    assert [report.elo for report in reports] == [1200.5, 1200.5]
    assert state.standings["A"].snapshots[0].rating == 1199.5


@pytest.mark.parametrize(
    ("teams", "ratings"), [({"A": {0, 1}}, [1200]), ({"A": {0}, "B": {1}}, [1200.5, 1199.5])]
)
def test_the_latest_weights_share_their_behaviors_rating(teams, ratings):
    made, state = league(teams, play_against_latest_model_ratio=1, swap_steps=1)
    state = advance(made, state, dict.fromkeys(teams, 1), opponent_steps=1)
    state, _ = made.rate(state, [game("A", 0, 1, made.pairings(state).opponents)])
    assert [it.rating for it in state.standings.values()] == ratings


def test_draws_take_the_latest_weights_or_a_snapshot_of_the_window():
    made, state = league(
        {"A": {0, 1}}, save_steps=100, window=3, swap_steps=10, play_against_latest_model_ratio=0.25
    )
    for steps in range(50, 551, 50):
        state = advance(made, state, {"A": steps})
    assert state.standings["A"].opponent == 0 and made.steps_left(state, "A", 550) == 50
    drawn = Counter()
    for _ in range(4000):
        state = advance(made, state, {"A": 550}, opponent_steps=10)
        own = state.standings["A"]
        drawn[own.snapshots[own.opponent].weights["steps"][0]] += 1
        assert len(own.snapshots) <= 4
    assert drawn.keys() == {300, 400, 500, 550} and all(900 < count < 1100 for count in drawn.values())


def test_a_snapshot_stays_while_a_running_game_uses_it():
    made, state = league(
        {"A": {0, 1}}, save_steps=1, window=1, swap_steps=1, play_against_latest_model_ratio=0
    )
    state = advance(made, state, {"A": 1}, 1, running=[Pairing(0, {"A": 0})])
    assert list(state.standings["A"].snapshots) == [0, 1]
    assert list(advance(made, state, {"A": 1}).standings["A"].snapshots) == [1]


def test_sides_take_turns_and_one_that_has_finished_has_none():
    made, state = league({"A": {0}, "B": {1}}, save_steps=20)
    turns = []
    for a, b, learning in [
        (99, 0, "AB"),
        (100, 0, "AB"),
        (103, 99, "AB"),
        (103, 100, "AB"),
        (150, 100, "B"),
        (150, 300, "B"),
    ]:
        state = advance(made, state, {"A": a, "B": b}, learning=list(learning))
        turns += made.pairings(state).teams
    assert turns == [0, 1, 1, 0, 1, 1]


def test_one_behavior_on_every_team_has_its_seat_drawn_for_each_game():
    made, state = league({"A": {0, 1, 2}})
    seats = Counter(
        made.pairings(state).at(environment, number).team
        for environment in range(3)
        for number in range(1000)
    )
    assert all(900 < seats[team] < 1100 for team in range(3))
