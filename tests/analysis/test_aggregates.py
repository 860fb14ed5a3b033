"""The statistics of `etude compare`, against values worked out by hand."""

import itertools

import numpy as np
import pytest
from scipy.stats import trim_mean

from etude.analysis.aggregates import iqm, iqm_interval, probability_of_improvement


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([7], 7),
        ([9, 0, 0], 3),  # a quarter of three rounds down to none
        ([100, 1, 2, 4], 3),
        ([5, 5, 5, 8, -100], 5),
        ([1, 2, 3, 4, 5, 16, 1000], 6),
        ([1000, 1, 2, 3, 4, 5, 10, 900], 5.5),
        ([1e308] * 3, 1e308),
    ],
)
def test_the_iqm_drops_a_quarter_at_each_end(values, expected):
    assert iqm(values) == expected


def test_the_iqm_is_scipys_at_every_length():
    values = np.random.default_rng(0).normal(size=20).tolist()
    for n in range(1, 21):
        assert iqm(values[:n]) == pytest.approx(trim_mean(values[:n], 0.25))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1], None),
        ([1, 2], None),
        # Of the 27 resamples, one is all 10 and one all 60. That is 3.7% each, which is more than 2.5%.
        ([10, 20, 60], (10, 60)),
        # The IQM of four is 8 if three or four are 8: (4 * 3 + 1) / 256 = 5.1% of resamples.
        ([0, 0, 0, 8], (0, 8)),
        # The middle three of five hold three 9s in 0.7% of resamples, and two or more in 5.8%.
        ([0, 0, 0, 0, 9], (0, 6)),
        ([0.1] * 7, (0.1, 0.1)),
        ([1e308] * 3, (1e308, 1e308)),
    ],
)
def test_the_interval_of_few_values(values, expected):
    assert iqm_interval(values) == expected


def test_the_interval_is_near_that_of_all_resamples_and_ignores_order():
    values = [3.0, 14.0, 15.5, 9.2, 65.0, 35.8]
    exact = np.quantile(trim_mean(list(itertools.product(values, repeat=6)), 0.25, axis=1), [0.025, 0.975])
    assert iqm_interval(values) == pytest.approx(exact, rel=0.05)
    assert iqm_interval(values) == iqm_interval(values[::-1])


@pytest.mark.parametrize(
    ("values", "baseline", "expected"),
    [
        ([4, 5], [1, 2, 3], 1),
        ([2, 2], [2], 0.5),
        ([1, 2, 3], [2, 2.5], 2.5 / 6),  # 2 ties once, and 3 wins twice
        ([1000, 0, 0, 0], [1], 0.25),
    ],
)
def test_the_probability_of_improvement_counts_pairs(values, baseline, expected):
    assert probability_of_improvement(values, baseline, "max") == pytest.approx(expected)
    assert probability_of_improvement(values, baseline, "min") == pytest.approx(1 - expected)
