"""A value, or a uniform range, that moves in a straight line as the run's steps go by."""

from etude.settings.samplers import Ramp, Uniform


def ramp_fraction(ramp: Ramp, step: int) -> float:
    """How much of its way the ramp has gone, from 0 to 1."""
    assert ramp.end_step is not None
    if step <= ramp.start_step:
        return 0.0
    return 1.0 if step >= ramp.end_step else (step - ramp.start_step) / (ramp.end_step - ramp.start_step)


def ramp_range(ramp: Ramp, fraction: float) -> Uniform:
    """What the ramp draws from when it has gone so much of its way."""
    first, last = ramp.ranges
    low, high = last if fraction == 1 else (a + fraction * (b - a) for a, b in zip(first, last, strict=True))
    return Uniform.model_construct(min_value=low, max_value=high, seed=ramp.seed)
