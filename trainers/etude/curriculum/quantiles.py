"""Each sampler as a quantile function: one uniform number in, one value out."""

import math
import sys
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from statistics import NormalDist
from typing import Any

from etude.settings.samplers import Choice, Gaussian, LogUniform, MultiRangeUniform, Uniform

RandomSampler = Uniform | LogUniform | Gaussian | MultiRangeUniform | Choice

_STANDARD_NORMAL = NormalDist()


def quantile(sampler: RandomSampler, u: float, integer: bool) -> Any:
    """The value below which a fraction `u` of the sampler's draws fall, for 0 < u < 1.

    A choice's values count as rising in the order in which they are listed.
    """
    match sampler:
        case Uniform() if not integer:  # the commonest, and a JAX environment may draw thousands at once
            return min(sampler.min_value + u * (sampler.max_value - sampler.min_value), sampler.max_value)
        case Uniform():
            return _uniform(((sampler.min_value, sampler.max_value),), u, integer)
        case MultiRangeUniform():
            return _uniform(sampler.intervals, u, integer)
        case LogUniform():
            return _log_uniform(sampler.min_value, sampler.max_value, u, integer)
        case Gaussian():
            return _gaussian(sampler, u, integer)
        case Choice(weights=tuple(weights)):
            totals = list(accumulate(weights))
            return sampler.values[bisect_left(totals, u * totals[-1])]
    return sampler.values[int(u * len(sampler.values))]


def _uniform(intervals: Sequence[tuple[float, float]], u: float, integer: bool) -> float:
    if integer:
        # Rounding a real draw would give the two ends half the chance of the numbers between them.
        whole = [(math.ceil(low), math.floor(high) + 1) for low, high in intervals]
        if whole := [(first, beyond) for first, beyond in whole if first < beyond]:
            index, offset = _locate([beyond - first for first, beyond in whole], u)
            first, beyond = whole[index]
            return min(first + int(offset), beyond - 1)
    index, offset = _locate([high - low for low, high in intervals], u)
    low, high = intervals[index]
    value = min(low + offset, high)
    return round(value) if integer else value


def _locate(widths: Sequence[float], u: float) -> tuple[int, float]:
    """Lay the widths end to end: which one lies a fraction `u` of the way along, and how far into it."""
    offset = u * sum(widths)
    if offset == 0:  # only points, which are then equally likely
        return min(int(u * len(widths)), len(widths) - 1), 0.0
    for index, width in enumerate(widths[:-1]):
        if offset < width:
            return index, offset
        offset -= width
    return len(widths) - 1, offset


def _log_uniform(low: float, high: float, u: float, integer: bool) -> float:
    if integer and (first := math.ceil(low)) <= (last := math.floor(high)):
        # Each whole number n has the chance of the draws from n to n + 1.
        return min(math.floor(_log_uniform(first, last + 1, u, integer=False)), last)
    value = min(max(low ** (1 - u) * high**u, low), high)
    return round(value) if integer else value


def _gaussian(sampler: Gaussian, u: float, integer: bool) -> float:
    low, high = sampler.bounds
    if not integer:
        return _truncated_normal(sampler.mean, sampler.st_dev, low, high, u)
    first = math.ceil(low) if math.isfinite(low) else low
    last = math.floor(high) if math.isfinite(high) else high
    if first > last:
        return round(_gaussian(sampler, u, integer=False))
    # Each whole number has the chance of all that rounds to it, the first and the last included.
    value = _truncated_normal(sampler.mean, sampler.st_dev, first - 0.5, last + 0.5, u)
    return min(max(round(value), first), last)


def _truncated_normal(mean: float, deviation: float, low: float, high: float, u: float) -> float:
    if low > mean:  # floats resolve probabilities near 0 finely and those near 1 coarsely
        return -_truncated_normal(-mean, deviation, -high, -low, 1 - u)
    if not deviation:
        return min(mean, high)
    start, end = (math.erfc((mean - bound) / deviation / math.sqrt(2)) / 2 for bound in (low, high))
    probability = min(max(start + u * (end - start), sys.float_info.min), 1 - 2**-53)
    return min(max(mean + deviation * _STANDARD_NORMAL.inv_cdf(probability), low), high)
