"""Each sampler as a quantile function: one uniform number in, one value out."""

import math
from collections.abc import Sequence
from statistics import NormalDist

from etude.settings.parameters import Gaussian, MultiRangeUniform, Uniform

RandomSampler = Uniform | Gaussian | MultiRangeUniform

_STANDARD_NORMAL = NormalDist()


def quantile(sampler: RandomSampler, u: float, integer: bool) -> float:
    """The value below which a fraction `u` of the sampler's draws fall, for 0 < u < 1."""
    if isinstance(sampler, Gaussian):
        value = sampler.mean + sampler.st_dev * _STANDARD_NORMAL.inv_cdf(u)
        return round(value) if integer else value
    intervals = (
        ((sampler.min_value, sampler.max_value),) if isinstance(sampler, Uniform) else sampler.intervals
    )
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
        return int(u * len(widths)), 0.0
    for index, width in enumerate(widths[:-1]):
        if offset < width:
            return index, offset
        offset -= width
    return len(widths) - 1, offset
