"""Going back a lesson."""

import json
import logging

import numpy as np
import pytest

from etude.curriculum import Curriculum, info_measures, result_keys
from etude.settings.parameters import Lesson, Parameter
from etude.settings.samplers import Adaptive, Ramp
from etude_cli.lines import lesson_text
from tests.curriculum.test_lessons import outcome, play


def two_way(first="a", **back):
    """Each lesson is completed above 10, and left for the one before below 0."""
    criteria = {
        "completion_criteria": {"threshold": 10, "signal_smoothing": False},
        "regression_criteria": {"threshold": 0, "signal_smoothing": False, **back},
    }
    values = zip("abc", (first, "b", "c"), strict=True)
    return {"x": Parameter(curriculum=[Lesson(name=name, value=it, **criteria) for name, it in values])}


def test_it_goes_back_one_lesson_at_a_time_and_never_before_the_first(caplog):
    caplog.set_level(logging.INFO, "etude")
    curriculum = Curriculum(two_way(), 1)
    assert "".join(play(curriculum, reward) for reward in (11, 11, 0, -1, -1, -1, 11)) == "bccbaab"
    assert caplog.messages[2] == "x goes back to lesson 'b' (2 of 3): reward was -1, below 0."
    assert curriculum.report() == {"lesson/x": 1, "parameters/x/regressions": 2}
    assert result_keys(two_way()) == set(curriculum.report())
    assert lesson_text(curriculum.lessons()[0]) == (
        "x: b (2 of 3), waiting for reward above 10, 1 more episode; "
        "goes back on reward below 0, 1 more episode; has gone back twice"
    )


def test_the_panel_that_a_logged_move_redraws_has_the_new_lessons_criteria(monkeypatch):
    curriculum, drawn = Curriculum(two_way(), 1), []
    monkeypatch.setattr("etude.curriculum.lessons.log.info", lambda *_: drawn.append(curriculum.lessons()))
    for reward in (11, -1):
        play(curriculum, reward)
        assert drawn.pop() == curriculum.lessons()


def test_it_waits_for_its_own_episodes_from_this_lesson():
    curriculum = Curriculum(two_way(min_lesson_length=3), 1)
    earlier = outcome(curriculum, -100)
    play(curriculum, 11)
    curriculum.advance([earlier] * 3, 0)
    assert [play(curriculum, reward) for reward in (-2, -2, 5, -2, -4)] == ["b", "b", "b", "b", "a"]


def test_going_back_wins_if_both_criteria_are_met_and_may_cut_episodes_short():
    curriculum = Curriculum(two_way(measure="info/safe", threshold=0.5, require_reset=True), 1)
    assert not curriculum.advance([outcome(curriculum, 11)], 0)
    assert curriculum.advance([outcome(curriculum, 11, info={"safe": False})], 0)
    assert play(curriculum) == "a"
    assert info_measures(two_way(measure="info_min/gap")) == ["info_min/gap"]


def test_an_adaptive_range_starts_again():
    limits = Adaptive(start=0, min_value=0, max_value=9, step=1, widen_above=1, narrow_below=0, episodes=1)
    curriculum = Curriculum(two_way(limits), 1)
    pinned = next(it for n in range(99) if (it := curriculum.distribution.draw(0, n, 0)).pinned)
    curriculum.advance([outcome(curriculum, 5)._replace(draw=pinned)], 0)
    assert curriculum.report()["parameters/x/high"] == 1
    for reward in (11, -1):
        curriculum.advance([outcome(curriculum, reward)], 0)
    assert curriculum.report()["parameters/x/high"] == 0


def test_a_lesson_counts_for_the_best_checkpoint_only_once_it_has_been_held():
    curriculum = Curriculum(two_way(min_lesson_length=2), 1)
    seen = [(play(curriculum, reward), curriculum.standing(0)) for reward in (11, -1, -1, 11, 5, 5)]
    assert seen == [("b", 0), ("b", 0), ("a", 0), ("b", 0), ("b", 0), ("b", 1)]


def test_a_ramp_rises_in_standing_until_it_ends_but_stays_below_the_next_lesson():
    curriculum = Curriculum(two_way(Ramp(start_value=0, end_value=1)), 1, max_steps=100)
    start, middle, end, after = map(curriculum.standing, (0, 50, 100, 200))
    assert 0 == start < middle < end == after < 1


@pytest.mark.parametrize("smoothing", [False, True])
def test_restoring_at_every_iteration_changes_nothing(smoothing):
    parameters = two_way(min_lesson_length=3, signal_smoothing=smoothing)
    unbroken, restored = Curriculum(parameters, 1), Curriculum(parameters, 1)
    for reward in np.random.default_rng(0).normal(3, 8, size=100):
        state = json.loads(json.dumps(restored.get_state()))
        restored = Curriculum(parameters, 1)
        restored.set_state(state)
        assert play(restored, reward) == play(unbroken, reward)
        assert (restored.lessons(), restored.get_state()) == (unbroken.lessons(), unbroken.get_state())
    assert unbroken.report()["parameters/x/regressions"] > 2
