import json
from collections import Counter

import pytest

from etude.core.episode import Episode, EpisodeReport
from etude.curriculum import Curriculum, info_measures, result_keys
from etude.settings.parameters import CompletionCriteria, Lesson, Parameter
from etude.settings.samplers import Adaptive, Constant

SETTINGS = {
    "start": 1,
    "min_value": 0.25,
    "max_value": 2,
    "step": 0.1,
    "widen_above": 0.8,
    "narrow_below": 0.2,
}


def adaptive(integer=False, **changes):
    sampler = Adaptive(**SETTINGS | {"episodes": 2} | changes)
    return Parameter(curriculum=[Lesson(name="only", value=sampler)], integer=integer)


def outcome(draw, reward):
    return EpisodeReport(Episode(reward, 1, True, False, {}, draw.values, 0), draw, {})


def train(curriculum, skill, episodes, progress=0.0):
    """`skill` gives the reward for a value of x. Returns the ends of its range."""
    for episode in episodes:
        draw = curriculum.distribution.draw(0, episode, 0)
        curriculum.advance([outcome(draw, skill(draw.values["x"]))], progress)
    report = curriculum.report()
    return report.get("parameters/x/low"), report.get("parameters/x/high")


def draws(curriculum, count=1000):
    return [curriculum.distribution.draw(0, episode, 0) for episode in range(count)]


def test_the_range_widens_to_its_limits_and_narrows_back_to_its_start():
    curriculum = Curriculum({"x": adaptive()}, 1)
    assert train(curriculum, lambda x: 0.5, range(50)) == (1, 1)
    assert train(curriculum, lambda x: 1, range(200)) == (0.25, 2)
    assert train(curriculum, lambda x: 0, range(200)) == (1, 1)


def test_each_end_stops_where_the_skill_does():
    curriculum = Curriculum({"x": adaptive()}, 1)
    assert train(curriculum, lambda x: 1 if 0.85 < x < 1.55 else 0.5, range(200)) == (0.8, 1.6)
    for draw in draws(curriculum):
        allowed = {None: (0.8, 1.6), ("x", "low"): (0.8, 0.8), ("x", "high"): (1.6, 1.6)}[draw.pinned]
        assert allowed[0] <= draw.values["x"] <= allowed[1]


def test_half_the_episodes_pin_one_end_that_can_move():
    curriculum = Curriculum({"x": adaptive(), "y": adaptive(min_value=1)}, 1)
    expected = {None: 1500, ("x", "low"): 500, ("x", "high"): 500, ("y", "high"): 500}
    assert Counter(draw.pinned for draw in draws(curriculum, 3000)) == pytest.approx(expected, abs=80)


def test_only_episodes_held_at_the_present_end_count():
    curriculum = Curriculum({"x": adaptive()}, 1)
    by_pin = {draw.pinned: outcome(draw, 1) for draw in draws(curriculum, 50)}
    curriculum.advance([by_pin[None]] * 10 + [by_pin["x", "low"]] + [by_pin["x", "high"]] * 10, 0)
    assert curriculum.report() == {"parameters/x/low": 1, "parameters/x/high": 1.1}


def test_an_integer_range_pins_whole_numbers():
    curriculum = Curriculum({"x": adaptive(integer=True, max_value=9, step=0.5)}, 1)
    assert train(curriculum, lambda x: 1 if x < 4 else 0.5, range(200)) == (0.25, 4)
    values = [draw.values["x"] for draw in draws(curriculum)]
    assert set(values) == {1, 2, 3, 4} and {type(value) for value in values} == {int}


def test_a_later_lesson_may_be_adaptive():
    criteria = CompletionCriteria(measure="progress", threshold=0.5)
    first = Lesson(name="fixed", value=Constant(value=1.0), completion_criteria=criteria)
    parameters = {"x": Parameter(curriculum=[first, *adaptive().curriculum])}
    curriculum = Curriculum(parameters, 1)
    assert train(curriculum, lambda x: 1, range(20)) == (None, None)
    assert train(curriculum, lambda x: 1, range(200), progress=0.6) == (0.25, 2)
    assert set(curriculum.report()) == result_keys(parameters)


def test_a_range_may_watch_an_info_key():
    assert info_measures({"x": adaptive(measure="info_max/height")}) == ["info_max/height"]


def test_restoring_after_every_episode_changes_nothing():
    parameters = {"y": adaptive(), "x": adaptive(episodes=3)}
    unbroken, restored = Curriculum(parameters, 1), Curriculum(parameters, 1)
    for episode in range(200):
        state = json.loads(json.dumps(restored.get_state()))
        restored = Curriculum(parameters, 1)
        restored.set_state(state)
        for curriculum in (unbroken, restored):
            train(curriculum, lambda x: float(x < 1.35), [episode])
        assert restored.distribution == unbroken.distribution
    assert restored.report()["parameters/x/low"] < 0.5


def test_a_saved_range_is_cut_to_new_limits():
    before, after = (
        Curriculum({"x": adaptive()}, 1),
        Curriculum({"x": adaptive(min_value=0, max_value=1.5)}, 1),
    )
    train(before, lambda x: 1, range(200))
    after.set_state(before.get_state())
    assert train(after, None, []) == (0.25, 1.5)
