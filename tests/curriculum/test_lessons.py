import copy
import json
import logging

import numpy as np
import pytest

from etude.core.episode import Episode, EpisodeReport, StepValues
from etude.curriculum import Curriculum, LessonStatus, info_measures, result_keys
from etude.errors import SettingsError, TrainingError
from etude.settings.parameters import CompletionCriteria, Lesson, Parameter
from etude.settings.samplers import Constant


def lessons(names="abc", **criteria):
    settings = CompletionCriteria(**{"signal_smoothing": False, **criteria})
    return Parameter(
        curriculum=[
            Lesson(name=name, value=Constant(value=name), completion_criteria=settings) for name in names
        ]
    )


def outcome(curriculum, reward=0.0, length=1, info=None, info_max=None):
    watched = {key: StepValues(1, high, high, high) for key, high in (info_max or {}).items()}
    draw = curriculum.distribution.draw(0, 0, 0)
    return EpisodeReport(Episode(reward, length, True, False, info or {}, draw.values, 0), draw, watched)


def play(curriculum, *rewards, progress=0.0):
    """One iteration; returns the values that the next episode gets."""
    curriculum.advance([outcome(curriculum, reward) for reward in rewards], progress)
    return "".join(curriculum.distribution.draw(0, 0, 0).values.values())


def waiting_for(curriculum):
    return curriculum.lessons()[0].waiting_for


def test_a_lesson_waits_for_enough_episodes_and_says_so():
    curriculum = Curriculum({"x": lessons(threshold=300, min_lesson_length=3)}, 1)
    assert curriculum.lessons() == [LessonStatus("x", 0, 3, "a", "reward above 300, 3 more episodes")]
    assert play(curriculum, 400, 1600) == "a"
    assert waiting_for(curriculum) == "reward above 300 (now 1000), 1 more episode"
    assert play(curriculum, 400) == "b"
    assert curriculum.report() == {"lesson/x": 1}


def test_the_mean_of_the_latest_episodes_must_exceed_the_threshold():
    curriculum = Curriculum({"x": lessons(threshold=5, min_lesson_length=2)}, 1)
    assert play(curriculum, -1000, 4, 6) == "a"
    assert waiting_for(curriculum) == "reward above 5 (now 5)"
    assert play(curriculum, 4.5) == "b"


def test_one_lesson_at_a_time_and_never_past_the_last(caplog):
    caplog.set_level(logging.INFO, "etude")
    curriculum = Curriculum({"x": lessons(threshold=0)}, 1)
    assert [play(curriculum, 1, 1, 1) for _ in range(3)] == ["b", "c", "c"]
    assert waiting_for(curriculum) == ""
    assert caplog.messages[0] == "x is now on lesson 'b' (2 of 3): reward reached 1, above 0."
    assert len(caplog.messages) == 2


def test_an_episode_that_began_before_a_change_does_not_count():
    curriculum = Curriculum({"x": lessons(threshold=0)}, 1)
    running = outcome(curriculum, 1)
    play(curriculum, 1)
    curriculum.advance([running], 0)
    assert play(curriculum) == "b"


def test_parameters_are_judged_on_one_snapshot_and_a_change_empties_every_window():
    slow = lessons(threshold=0, min_lesson_length=2)
    curriculum = Curriculum({"x": lessons("ab"), "y": lessons("ab"), "z": slow}, 1)
    assert [play(curriculum, 1) for _ in range(3)] == ["bba", "bba", "bbb"]


def test_each_criterion_averages_its_own_window():
    parameters = {
        "x": lessons(threshold=0, min_lesson_length=1),
        "y": lessons(threshold=0, min_lesson_length=3),
    }
    assert play(Curriculum(parameters, 1), -9, -9, 1) == "ba"


def test_smoothing_starts_from_the_first_value_and_moves_once_per_episode():
    curriculum = Curriculum({"x": lessons(threshold=-110, signal_smoothing=True)}, 1)
    assert play(curriculum, -140) == "a"  # smoothed from 0, this would be -105
    assert play(curriculum, -108) == play(curriculum) == play(curriculum) == "a"
    assert waiting_for(curriculum) == "reward above -110 (now -116)"
    assert play(curriculum, -104) == "b"


def test_progress_needs_no_episode():
    curriculum = Curriculum({"x": lessons(measure="progress", threshold=0.5)}, 1)
    assert play(curriculum, progress=0.25) == "a"
    assert waiting_for(curriculum) == "progress above 0.5 (now 0.25)"
    assert [play(curriculum, progress=progress) for progress in (0.5, 0.501, 0.502)] == ["a", "b", "c"]


def test_progress_also_waits_for_min_lesson_length():
    curriculum = Curriculum({"x": lessons(measure="progress", threshold=0.5, min_lesson_length=2)}, 1)
    assert play(curriculum, 0, progress=0.9) == "a"
    assert waiting_for(curriculum) == "progress above 0.5 (now 0.9), 1 more episode"
    assert play(curriculum, 0, progress=0.9) == "b"


@pytest.mark.parametrize(
    ("measure", "failing", "passing"),
    [
        ("episode_length", {"length": 0, "reward": 9}, {"length": 1}),
        ("info/won", {"info": {"won": False}, "info_max": {"won": 1}}, {"info": {"won": np.True_}}),
        ("info_max/won", {"info_max": {"won": 0}, "info": {"won": 1}}, {"info_max": {"won": 1}}),
    ],
)
def test_other_measures(measure, failing, passing):
    curriculum = Curriculum({"x": lessons(measure=measure, threshold=0.5)}, 1)
    for episode, number in ((failing, 0), (passing, 1)):
        curriculum.advance([outcome(curriculum, **episode)], 0)
        assert curriculum.report() == {"lesson/x": number}


@pytest.mark.parametrize(
    ("measure", "info", "message"),
    [
        ("info/success", {"is_success": True}, "did not put 'success'.*Did you mean 'is_success'"),
        ("info_max/success", {}, "did not put 'success'.*at any step"),
        ("info/success", {"success": None}, "reported None"),
        ("info/success", {"success": float("nan")}, "reported nan"),
    ],
)
def test_an_unusable_info_key_is_an_error(measure, info, message):
    curriculum = Curriculum({"x": lessons(measure=measure)}, 1)
    with pytest.raises(TrainingError, match=f"environment_parameters.x.*{message}"):
        curriculum.advance([outcome(curriculum, info=info)], 0)


@pytest.mark.parametrize("require_reset", [False, True])
def test_require_reset_is_reported_only_at_the_change(require_reset):
    curriculum = Curriculum({"x": lessons("ab", require_reset=require_reset)}, 1)
    cuts = [curriculum.advance([outcome(curriculum, reward)], 0) for reward in (-1, 1, 1)]
    assert cuts == [False, require_reset, False]


def test_keys_are_known_before_training():
    parameters = {
        "x": lessons(measure="info_max/height"),
        "y": lessons(measure="info/won"),
        "z": lessons("a"),
    }
    assert info_measures(parameters) == ["info/won", "info_max/height"]
    assert result_keys(parameters) == {"lesson/x", "lesson/y"} == set(Curriculum(parameters, 1).report())


def test_a_state_is_one_object_until_something_moves_and_is_never_changed():
    curriculum = Curriculum({"x": lessons(threshold=9, min_lesson_length=3)}, 1)
    play(curriculum, 1)
    state = curriculum.get_state()
    snapshot = copy.deepcopy(state)
    play(curriculum, progress=0.5)
    assert curriculum.get_state() is state
    play(curriculum, 2)
    assert state == snapshot != curriculum.get_state()


def test_restoring_at_every_iteration_changes_nothing():
    parameters = {
        "x": lessons("abcde", threshold=0.2, min_lesson_length=4, signal_smoothing=True),
        "y": lessons(measure="progress", threshold=0.3, min_lesson_length=6),
    }
    unbroken, restored = Curriculum(parameters, 1), Curriculum(parameters, 1)
    for iteration, reward in enumerate(np.random.default_rng(0).normal(size=100)):
        state = json.loads(json.dumps(restored.get_state()))
        restored = Curriculum(parameters, 1)
        restored.set_state(state)
        for curriculum in (unbroken, restored):
            play(curriculum, reward, progress=iteration / 100)
        assert restored.get_state() == unbroken.get_state()
        assert restored.distribution == unbroken.distribution
    assert play(restored) == "ec"


@pytest.fixture
def saved():
    """On lesson b, with rewards 1, 2 and 3 in its window."""
    curriculum = Curriculum({"x": lessons(threshold=5, min_lesson_length=3)}, 1)
    play(curriculum, 9, 9, 9)
    play(curriculum, 1, 2, 3)
    return curriculum.get_state()


@pytest.mark.parametrize(
    ("parameters", "values"),
    [
        ({"x": lessons(threshold=100, min_lesson_length=3)}, "b"),
        ({"x": lessons(threshold=1, min_lesson_length=3)}, "c"),
        ({"x": lessons(threshold=2.2, min_lesson_length=2)}, "c"),
        ({"x": lessons(threshold=1, min_lesson_length=4)}, "b"),
        ({"x": lessons(threshold=1, measure="episode_length")}, "b"),
        ({"x": lessons("zyabc", threshold=100)}, "b"),
        ({"x": lessons("ab"), "new": lessons()}, "ba"),
        ({"new": lessons()}, "a"),
    ],
)
def test_a_state_fits_changed_settings(saved, parameters, values):
    curriculum = Curriculum(parameters, 1)
    curriculum.set_state(saved)
    assert play(curriculum) == values


def test_a_saved_lesson_that_is_gone_is_refused_by_name(saved):
    with pytest.raises(SettingsError, match=r"environment_parameters\.x: .* lesson 'b'"):
        Curriculum({"x": lessons("ac")}, 1).set_state(saved)
