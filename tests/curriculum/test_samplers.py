import pickle
from collections import Counter

import numpy as np
import pytest

from etude.curriculum import Curriculum, final_distribution
from etude.settings.parameters import Lesson, Parameter
from etude.settings.samplers import Adaptive, Constant, Gaussian, MultiRangeUniform, Uniform


def parameter(*samplers, **options):
    return Parameter(
        curriculum=[
            Lesson(name=str(i), value=each, completion_criteria={}) for i, each in enumerate(samplers)
        ],
        **options,
    )


def distribution(sampler, seed=1, **options):
    return Curriculum({"x": parameter(sampler, **options)}, seed).distribution


def draws(distribution, count=3000, env_index=0):
    return [distribution.draw(env_index, episode, 0).values["x"] for episode in range(count)]


def shares(values):
    return {value: count / len(values) for value, count in Counter(values).items()}


@pytest.mark.parametrize("value", [3, 2.5, True, "icy", [1, 2]])
def test_a_constant_keeps_its_type(value):
    (drawn,) = draws(distribution(Constant(value=value)), 1)
    assert drawn == value and type(drawn) is type(value)


def test_uniform_fills_its_range():
    values = draws(distribution(Uniform(min_value=-2, max_value=6)))
    assert np.quantile(values, [0, 0.25, 0.5, 1]) == pytest.approx([-2, 0, 2, 6], abs=0.25)
    assert min(values) >= -2 and max(values) <= 6 and {type(value) for value in values} == {float}


def test_gaussian_has_its_mean_and_deviation():
    values = draws(distribution(Gaussian(mean=5, st_dev=2)))
    assert (np.mean(values), np.std(values)) == pytest.approx((5, 2), abs=0.15)


def test_intervals_are_chosen_in_proportion_to_their_width():
    values = draws(distribution(MultiRangeUniform(intervals=[(0, 1), (5, 5), (10, 13)])))
    assert shares([int(value) for value in values]) == pytest.approx(
        dict.fromkeys([0, 10, 11, 12], 0.25), abs=0.03
    )


@pytest.mark.parametrize(
    ("sampler", "integer", "possible"),
    [
        (Uniform(min_value=1, max_value=4), True, [1, 2, 3, 4]),
        (Uniform(min_value=-1.5, max_value=1.5), True, [-1, 0, 1]),
        (Uniform(min_value=2.6, max_value=2.9), True, [3]),
        (MultiRangeUniform(intervals=[(1, 2), (7, 7), (8.2, 8.3)]), True, [1, 2, 7]),
        (Gaussian(mean=0.5, st_dev=0.01), True, [0, 1]),
        (MultiRangeUniform(intervals=[(1, 1), (3, 3)]), False, [1.0, 3.0]),
    ],
)
def test_separate_values_are_equally_likely(sampler, integer, possible):
    values = draws(distribution(sampler, integer=integer))
    assert shares(values) == pytest.approx(dict.fromkeys(possible, 1 / len(possible)), abs=0.03)
    assert {type(value) for value in values} == {int if integer else float}


def test_a_draw_depends_on_the_seed_environment_and_episode_alone():
    first = distribution(Uniform())
    values = draws(first, 5)
    assert draws(first, 5) == draws(pickle.loads(pickle.dumps(first)), 5) == values
    assert first.draw(0, 3, step=999).values["x"] == values[3]
    assert len({*values, *draws(first, 5, env_index=1), *draws(distribution(Uniform(), seed=2), 5)}) == 15


def test_parameters_do_not_share_or_disturb_each_others_draws():
    both = Curriculum({"y": parameter(Uniform()), "x": parameter(Uniform())}, 1).distribution
    values = both.draw(0, 0, 0).values
    assert values["y"] != values["x"] == draws(distribution(Uniform()), 1)[0]


def test_a_samplers_own_seed_replaces_the_runs():
    one, other = (draws(distribution(Uniform(seed=7), seed=seed), 5) for seed in (1, 2))
    assert one == other != draws(distribution(Uniform(seed=8)), 5)


def test_a_resampling_interval_holds_one_draw_for_every_environment():
    held = distribution(Uniform(), resampling_interval=100)
    assert held.draw(0, 0, 100) == held.draw(3, 9, 199)
    assert len({held.draw(0, 0, step).values["x"] for step in (99, 100, 200)}) == 3


def test_evaluation_draws_from_the_last_lesson_afresh_and_apart_from_training():
    parameters = {"x": parameter(Constant(value=9), Uniform(), resampling_interval=100)}
    values = draws(final_distribution(parameters, 1), 20)
    assert max(values) < 1 and len({*values, *draws(distribution(Uniform()), 20)}) == 40


def test_evaluation_draws_from_the_whole_of_an_adaptive_range():
    sampler = Adaptive(start=1, min_value=0, max_value=4, step=1, widen_above=1, narrow_below=0)
    final = final_distribution({"x": parameter(sampler)}, 1)
    assert np.quantile(draws(final), [0, 0.5, 1]) == pytest.approx([0, 2, 4], abs=0.15)
    assert not any(final.draw(0, episode, 0).pinned for episode in range(20))
