"""Prioritized draws, against made-up learners whose progress is known."""

import copy
import pickle

import numpy as np
import pytest

from etude.core.episode import Episode, EpisodeReport, ParameterDraw
from etude.curriculum import Curriculum, cells, final_distribution, result_keys
from etude.curriculum.cells import MOST_CELLS, Outcomes, learning_progress, partition
from etude.curriculum.prioritized import MOST_EPISODES
from etude.runs.archive import read_archive, write_archive
from etude.settings.samplers import Prioritized, Uniform
from tests.curriculum.test_samplers import distribution, draws, parameter, shares

UNIT = Prioritized(min_value=0, max_value=1)


def square(others=0, sampler=UNIT):
    return {name: parameter(sampler) for name in ("x", "y", *(f"p{n}" for n in range(others)))}


def report(draw, reward):
    return EpisodeReport(Episode(float(reward), 1, True, False, {}, draw.values, 0), draw, {})


def train(curriculum, reward, episodes=2000, first=0):
    """`reward` is a function of the values and the episode's number."""
    for start in range(first, first + episodes, 100):
        drawn = {n: curriculum.distribution.draw(0, n, 0) for n in range(start, start + 100)}
        curriculum.advance([report(it, reward(it.values, n)) for n, it in drawn.items()], 0)
    return curriculum


def share(curriculum, where, count=2000):
    return np.mean([where(curriculum.distribution.draw(1, n, 0).values) for n in range(count)])


def in_corner(values):
    return values["x"] < 0.25 and values["y"] > 0.75


def rising_in_corner(values, n):
    return n / 2000 * in_corner(values)


@pytest.mark.parametrize("direction", [1, -1])
def test_draws_go_where_the_measure_moves_and_a_share_stays_uniform(direction):
    curriculum = train(Curriculum(square(), 1), lambda values, n: direction * rising_in_corner(values, n))
    assert share(curriculum, in_corner) > 0.6  # a sixteenth of uniform draws
    assert share(curriculum, lambda values: values["x"] > 0.5) == pytest.approx(0.1, abs=0.03)
    row = curriculum.report()
    assert [row[f"parameters/x/favoured{end}"] for end in ("_low", "", "_high")] == [0, 0.125, 0.25]
    assert row["parameters/y/favoured"] == pytest.approx(0.875, abs=1 / 16)  # a cut may be a slot out
    assert set(row) == result_keys(square())


def test_the_box_is_joint():
    def on_diagonal(values):
        return max(values["x"], values["y"]) < 0.25 or min(values["x"], values["y"]) > 0.75

    curriculum = train(Curriculum(square(), 1), lambda values, n: n * on_diagonal(values))
    assert share(curriculum, on_diagonal) > 0.75  # drawn one by one, half would fall in the other corners


def test_a_cell_is_drawn_in_proportion_to_its_progress_and_size():
    def reward(values, n):
        return n * 3 if values["x"] < 0.25 else -n

    curriculum = train(Curriculum({"x": parameter(UNIT)}, 1), reward)
    assert share(curriculum, lambda values: values["x"] < 0.25) == pytest.approx(0.4 + 0.05, abs=0.05)


def test_a_high_or_low_measure_that_stays_put_leaves_the_uniform_samplers_draws():
    curriculum = train(Curriculum(square(), 1), lambda values, n: 0.1 + 7.3 * in_corner(values))
    assert draws(curriculum.distribution, 50) == draws(distribution(Uniform()), 50)
    assert curriculum.report()["parameters/x/favoured"] == 0.5


def test_what_has_been_learned_is_left():
    def reward(values, n):
        return rising_in_corner(values, min(n, 1000))

    curriculum = train(Curriculum(square(), 1), reward, 1000)
    assert share(curriculum, in_corner) > 0.5
    assert share(train(curriculum, reward, 1500, first=1000), in_corner) < 0.1


def test_noise_is_subtracted(monkeypatch):
    def shares_of_noise():
        rng, seen = np.random.default_rng(0), []

        def reward(values, n):
            seen.append(values["x"] > 0.5)
            return rng.normal(3, 1) if seen[-1] else rising_in_corner(values, n)

        train(Curriculum(square(), 1), reward, 4000)
        return np.mean(seen)

    subtracted = shares_of_noise()
    monkeypatch.setattr(cells, "STANDARD_ERRORS", 0)
    assert subtracted < 0.35 < 0.45 < shares_of_noise()


def test_learning_progress_on_literal_numbers():
    def progress(before, after):
        is_recent = np.arange(len(before + after)) >= len(before)
        return learning_progress(Outcomes(np.zeros((len(is_recent), 1)), np.array(before + after), is_recent))

    assert progress([0.0] * 8, [2.0] * 8) == progress([2.0] * 8, [0.0] * 8) == 1.25
    assert progress([0.0, 2.0] * 4, [0.5, 2.5] * 4) == progress([], [1.0, 5.0]) == 0


def test_parameters_that_do_not_matter_cost_no_cell():
    curriculum = train(Curriculum(square(others=30), 1), rising_in_corner, 1500)
    assert share(curriculum, in_corner, 300) > 0.7
    assert [region.spans.keys() for region in curriculum.distribution.regions] == [{"x", "y"}]


def test_cells_are_few_and_fill_the_box_whatever_the_number_of_parameters():
    positions = np.random.default_rng(0).integers(16, size=(MOST_EPISODES, 40), dtype=np.int32)
    outcomes = Outcomes(positions, positions[:, :4].sum(1, float), np.arange(MOST_EPISODES) % 2 == 0)
    found = partition((16,) * 40, outcomes)
    assert len(found) == MOST_CELLS and sum(cell.size for cell in found) == 16**40
    assert sum(len(it.measures) for it in found.values()) == MOST_EPISODES
    assert all(
        ((it.positions >= cell.starts) & (it.positions < cell.stops)).all() for cell, it in found.items()
    )


def test_memory_stops_growing_but_still_spans_the_later_half_of_the_run():
    curriculum = Curriculum(square(), 1)
    batch = [report(curriculum.distribution.draw(0, n, 0), 0) for n in range(5000)]
    for _ in range(8):
        curriculum.advance(batch, 0)
        numbers = curriculum.get_state()["prioritized"]["numbers"]
        assert MOST_EPISODES // 2 <= len(numbers) <= MOST_EPISODES
    assert (numbers[0], numbers[-1]) == pytest.approx((20_000, 40_000), abs=10)


@pytest.mark.parametrize(
    ("sampler", "integer", "learned", "reported"),
    [
        (Prioritized(values=["sand", "ice", 1, True, "mud"]), False, "ice", "ice"),
        (Prioritized(values=[[1, 2], [3, 4], {"a": None}]), False, [3, 4], "[3, 4]"),
        (Prioritized(min_value=0.5, max_value=7), True, 7, 7),
    ],
)
def test_listed_values_and_whole_numbers_are_favoured_one_by_one(sampler, integer, learned, reported):
    parameters = {"x": parameter(sampler, integer=integer)}
    curriculum = train(Curriculum(parameters, 1), lambda values, n: n * (values["x"] == learned), 1000)
    assert share(curriculum, lambda values: values["x"] == learned) > 0.8
    assert set(curriculum.report().values()) == {reported}
    evaluated = shares(list(map(repr, draws(final_distribution(parameters, 1)))))
    assert evaluated == pytest.approx(dict.fromkeys(evaluated, 1 / len(sampler.values or range(7))), abs=0.03)


@pytest.mark.parametrize(("low", "high", "integer"), [(2, 2, False), (2.2, 2.4, True), (2, 2, True)])
def test_a_range_with_one_value_has_one_cell(low, high, integer):
    parameters = {"x": parameter(Prioritized(min_value=low, max_value=high), integer=integer)}
    curriculum = train(Curriculum(parameters, 1), lambda values, n: n, 200)
    assert {*draws(curriculum.distribution, 20), *curriculum.report().values()} == {2}


def test_a_change_of_lesson_forgets_the_old_task():
    gate = parameter(UNIT, UNIT)  # completed by any reward above 0
    curriculum = train(Curriculum({**square(), "z": gate}, 1), lambda values, n: -rising_in_corner(values, n))
    assert curriculum.distribution.regions
    before = curriculum.distribution.draw(0, 0, 0)
    curriculum.advance([report(before, 99)], 0)
    curriculum.advance([report(before, 99)], 0)
    assert not curriculum.distribution.regions and curriculum.get_state()["prioritized"]["episodes"] == 0


def test_a_stored_state_goes_on_alike_and_is_never_changed(tmp_path):
    unbroken = train(Curriculum(square(), 1), rising_in_corner, 1100)
    state = unbroken.get_state()
    snapshot = copy.deepcopy(state)
    assert list(state["prioritized"]) == [
        *("settings", "episodes", "chosen_at", "numbers", "positions", "measures", "favoured")
    ]
    write_archive(tmp_path / "a", state)
    restored = Curriculum(square(), 1)
    restored.set_state(read_archive(tmp_path / "a")[1])
    assert restored.distribution.regions
    for first in range(1100, 1500, 100):
        assert pickle.loads(pickle.dumps(restored.distribution)) == unbroken.distribution
        for curriculum in (unbroken, restored):
            train(curriculum, rising_in_corner, 100, first)
    np.testing.assert_equal(restored.get_state(), unbroken.get_state())
    np.testing.assert_equal(state, snapshot)


@pytest.mark.parametrize(
    "changed",
    [
        square(others=1),
        square(sampler=Prioritized(min_value=5, max_value=6)),
        square(sampler=Prioritized(values=["a", "b"])),
    ],
)
def test_another_box_starts_afresh_and_skips_episodes_that_it_could_not_have_drawn(changed):
    curriculum = Curriculum(changed, 1)
    curriculum.set_state(train(Curriculum(square(), 1), rising_in_corner, 1000).get_state())
    curriculum.advance([report(ParameterDraw({"x": 0.5, "y": 0.5}), 1)], 0)
    assert not curriculum.distribution.regions and curriculum.get_state()["prioritized"]["episodes"] == 0
