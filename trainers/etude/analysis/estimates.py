"""Means, and how far they can be trusted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Estimate(NamedTuple):
    """The mean of `n` values and its 95% confidence interval, which takes two values or more."""

    n: int
    mean: float
    low: float | None
    high: float | None


def half_width(samples: ArrayLike) -> NDArray[np.float64]:
    """Half the 95% interval of the mean over axis 0, by Student's t."""
    from scipy.special import stdtrit  # slow to import

    values = np.asarray(samples, dtype=np.float64)
    n = len(values)
    return np.asarray(stdtrit(n - 1, 0.975) * values.std(axis=0, ddof=1) / np.sqrt(n))


def estimate(values: Sequence[float]) -> Estimate:
    """Of one or more finite values."""
    mean = float(np.mean(values))
    if len(values) == 1:
        return Estimate(1, mean, None, None)
    half = float(half_width(values))
    return Estimate(len(values), mean, mean - half, mean + half)


def estimate_difference(values: Sequence[float], baseline: Sequence[float]) -> Estimate:
    """Of two independent means, by Welch's t. `values` has two or more; a lone baseline is taken as exact."""
    from scipy.special import stdtrit

    gap, sides = float(np.mean(values) - np.mean(baseline)), [it for it in (values, baseline) if len(it) > 1]
    variances = np.array([np.var(side, ddof=1) / len(side) for side in sides])
    half = 0.0
    if total := variances.sum():
        freedom = 1 / ((variances / total) ** 2 / [len(side) - 1 for side in sides]).sum()
        half = float(stdtrit(freedom, 0.975) * np.sqrt(total))
    return Estimate(len(values), gap, gap - half, gap + half)
