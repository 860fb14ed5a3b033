"""The shapes of log_uniform, truncated gaussian, choice and ramp, and elementwise draws."""

import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np
import pytest
from scipy import stats

from etude.core.seeding import uniform
from etude.curriculum import Curriculum, final_distribution
from etude.curriculum.quantiles import quantile
from etude.settings.samplers import Choice, Constant, Gaussian, LogUniform, Ramp, Uniform
from tests.curriculum.test_samplers import distribution, draws, parameter, shares

QUANTILES = [2**-53, 1e-6, *np.linspace(0.01, 0.99, 50).tolist(), 1 - 1e-6, 1 - 2**-53]

CONTINUOUS = [
    (LogUniform(min_value=1e-4, max_value=10), stats.loguniform(1e-4, 10)),
    (Gaussian(mean=1, st_dev=2, min_value=0, max_value=2), stats.truncnorm(-0.5, 0.5, 1, 2)),
    (Gaussian(mean=0, st_dev=1, min_value=0), stats.truncnorm(0, math.inf)),
    (Gaussian(mean=0, st_dev=1, max_value=-1), stats.truncnorm(-math.inf, -1)),
    (Gaussian(mean=0, st_dev=1, min_value=12, max_value=13), stats.truncnorm(12, 13)),
    (Gaussian(mean=0, st_dev=1, min_value=-29, max_value=-28), stats.truncnorm(-29, -28)),
]


@pytest.mark.parametrize(("sampler", "reference"), CONTINUOUS)
def test_quantiles_and_draws_are_scipys(sampler, reference):
    values = [quantile(sampler, u, False) for u in QUANTILES]
    assert values[1:-1] == pytest.approx(reference.ppf(QUANTILES[1:-1]), rel=1e-6, abs=1e-9)
    assert values == sorted(values) and all(map(math.isfinite, values))
    drawn = draws(distribution(sampler), 1000)
    assert stats.kstest(drawn, reference.cdf).pvalue > 0.001
    assert len(set(drawn)) == 1000  # clipping would pile draws up at an end


def test_a_gaussian_without_limits_draws_what_it_always_has():
    drawn = draws(distribution(Gaussian(mean=5, st_dev=0.3)), 500)
    assert drawn == [5 + 0.3 * NormalDist().inv_cdf(uniform(1, "parameter/x", 0, n)) for n in range(500)]


@pytest.mark.parametrize(
    "sampler",
    [
        Gaussian(mean=2, st_dev=0, min_value=1, max_value=3),
        Gaussian(mean=0, st_dev=1, min_value=2, max_value=2),
        LogUniform(min_value=2, max_value=2),
    ],
)
@pytest.mark.parametrize("integer", [False, True])
def test_a_range_of_no_width_is_its_one_value(sampler, integer):
    assert {quantile(sampler, u, integer) for u in QUANTILES} == {2}


@pytest.mark.parametrize(
    ("sampler", "expected"),
    [
        (LogUniform(min_value=0.5, max_value=3.5), {1: 0.5, 2: 0.292, 3: 0.208}),
        (LogUniform(min_value=2.6, max_value=2.9), {3: 1}),
        (Gaussian(mean=0, st_dev=1, min_value=-0.9, max_value=2), {0: 0.559, 1: 0.353, 2: 0.088}),
        (Gaussian(mean=0.2, st_dev=0.001, min_value=0.1, max_value=5), {1: 1}),
        (Gaussian(mean=0, st_dev=9, min_value=2.6, max_value=2.9), {3: 1}),
    ],
)
def test_whole_numbers(sampler, expected):
    values = draws(distribution(sampler, integer=True))
    assert shares(values) == pytest.approx(expected, abs=0.03)
    assert {type(value) for value in values} == {int}


def test_a_choice_follows_its_weights_and_keeps_types():
    values = [None, "ice", 2, 2.5, True, [1, 2], {"a": 1}]
    drawn = draws(distribution(Choice(values=values)))
    assert shares(list(map(repr, drawn))) == pytest.approx(dict.fromkeys(map(repr, values), 1 / 7), abs=0.03)
    weighted = Choice(values=list("abcde"), weights=[0, 30, 0, 10, 0])
    assert shares(draws(distribution(weighted))) == pytest.approx({"b": 0.75, "d": 0.25}, abs=0.03)
    assert {quantile(weighted, u, False) for u in QUANTILES} == {"b", "d"}


def ramp_values(ramp, steps, max_steps=1000, **options):
    drawn = Curriculum({"x": parameter(ramp, **options)}, 1, max_steps).distribution
    return [drawn.draw(0, episode, step).values["x"] for episode, step in enumerate(steps)]


def test_a_ramp_waits_moves_and_stays():
    ramp = Ramp(start_value=10, end_value=0.1, start_step=100, end_step=300)
    assert ramp_values(ramp, [0, 100, 200, 300, 900]) == [10, 10, pytest.approx(5.05), 0.1, 0.1]
    assert ramp_values(Ramp(start_value=0, end_value=8), [0, 250, 1000, 1100]) == [0, 2, 8, 8]
    assert ramp_values(Ramp(start_value=0, end_value=8, start_step=1000), [0, 1000]) == [0, 0]


def test_a_ramp_of_ranges_is_uniform_over_the_range_of_the_moment():
    ramp = Ramp(start_value=[1, 1], end_value=[-1, 5])
    assert stats.kstest(ramp_values(ramp, [500] * 1000), stats.uniform(0, 3).cdf).pvalue > 0.001
    whole = shares(ramp_values(ramp, [500] * 3000, integer=True))
    assert whole == pytest.approx(dict.fromkeys(range(4), 0.25), abs=0.03)
    assert ramp_values(Ramp(start_value=0, end_value=3), [100, 200, 900], integer=True) == [0, 1, 3]


def test_a_resampling_interval_holds_a_ramp_still():
    ramp = Ramp(start_value=[0, 1], end_value=[10, 11])
    first, same, later = ramp_values(ramp, [200, 299, 300], resampling_interval=100)
    assert 2 <= first == same <= 3 <= later <= 4


def test_evaluation_is_at_the_end_of_a_ramp():
    def evaluated(sampler):
        return draws(final_distribution({"x": parameter(sampler)}, 1), 20)

    assert evaluated(Ramp(start_value=0, end_value=0.3)) == [0.3] * 20
    assert evaluated(Ramp(start_value=[0, 0], end_value=[2, 3])) == evaluated(
        Uniform(min_value=2, max_value=3)
    )


def test_elements_are_drawn_apart_in_the_targets_shape():
    shaped = replace(distribution(LogUniform(min_value=1, max_value=9)), shapes={"x": (2, 3)})
    drawn = np.array(draws(shaped, 1000))
    assert drawn.shape == (1000, 2, 3)
    assert stats.kstest(drawn.ravel(), stats.loguniform(1, 9).cdf).pvalue > 0.001
    assert np.corrcoef(drawn.reshape(1000, 6).T) == pytest.approx(np.eye(6), abs=0.12)


def test_elementwise_draws_are_whole_or_held_if_asked_and_a_constant_stays_one_number():
    held = replace(
        distribution(Uniform(max_value=99), integer=True, resampling_interval=9), shapes={"x": (4,)}
    )
    assert held.draw(0, 0, 0) == held.draw(3, 5, 8) != held.draw(0, 0, 9)
    assert {type(value) for value in held.draw(0, 0, 0).values["x"]} == {int}
    assert draws(replace(distribution(Constant(value=2)), shapes={"x": (4,)}), 1) == [2]
