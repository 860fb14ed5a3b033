"""Statistics for few seeds, from Agarwal et al. 2021, "Deep RL at the Edge of the Statistical Precipice"."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from etude.analysis.metrics import mean

FEWEST_FOR_INTERVAL = 3
_RESAMPLES = 10_000


def iqm(values: Sequence[float]) -> float:
    """The interquartile mean. It is `scipy.stats.trim_mean(values, 0.25)`, which is slow to import."""
    return mean(sorted(values)[_middle(len(values))])


def iqm_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """The 95% percentile bootstrap. The same values, in any order, always give the same interval."""
    if len(values) < FEWEST_FOR_INTERVAL:
        return None
    ordered = np.sort(np.asarray(values, dtype=np.float64))
    with np.errstate(over="ignore", invalid="ignore"):
        means = np.sort(ordered[_resampled_middles(len(values))].mean(axis=0))
    tail = _RESAMPLES // 40
    low, high = means[[tail, -tail - 1]].clip(ordered[0], ordered[-1])  # against rounding and overflow
    return float(low), float(high)


def probability_of_improvement(values: Sequence[float], baseline: Sequence[float], mode: str) -> float:
    """The share of all pairs in which the value beats the baseline's. A tie counts as half."""
    beats = np.greater if mode == "max" else np.less
    return float((beats.outer(values, baseline) + np.equal.outer(values, baseline) / 2).mean())


def _middle(n: int) -> slice:
    return slice(n // 4, n - n // 4)


@functools.lru_cache(maxsize=8)
def _resampled_middles(n: int) -> NDArray[np.intp]:
    """[kept, resamples] places among n sorted values. All groups of one size share them."""
    places = np.random.default_rng(0).integers(n, size=(_RESAMPLES, n), dtype=np.int32)
    places.sort()
    return np.ascontiguousarray(places[:, _middle(n)].T, dtype=np.intp)
