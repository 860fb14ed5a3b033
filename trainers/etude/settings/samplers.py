"""The settings of samplers: what a parameter's values are drawn from."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from etude.settings.base import NO_EFFECT, Section, chosen_by, setting
from etude.settings.measures import EpisodeMeasure
from etude.settings.values import (
    ANY_CASE,
    Count,
    FreeForm,
    Natural,
    NonNegative,
    Number,
    Positive,
    Seed,
    number,
)

_SEED = "A seed for this sampler alone; -1 derives it from the run's"
_FARTHEST_TAIL = 30  # deviations; a little further out, a normal's probabilities are too small for a float


def _ordered(**bounds: float) -> None:
    if list(bounds.values()) != sorted(bounds.values()):
        found = " <= ".join(f"{key} ({value:g})" for key, value in bounds.items())
        raise ValueError(f"These are out of order: expected {found}.")


class Constant(Section):
    value: FreeForm = setting(0.0, "Any plain value; it keeps the type it is written with")
    seed: Annotated[Seed | None, NO_EFFECT] = None


class Uniform(Section):
    min_value: Number = setting(0.0, "The lowest value")
    max_value: Number = setting(1.0, "The highest value")
    seed: Seed = setting(-1, _SEED)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        _ordered(min_value=self.min_value, max_value=self.max_value)
        return self


class LogUniform(Section):
    min_value: Positive = Field(description="The lowest value, above 0")
    max_value: Positive = Field(description="The highest value")
    seed: Seed = setting(-1, _SEED)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        _ordered(min_value=self.min_value, max_value=self.max_value)
        return self


class Gaussian(Section):
    mean: Number = setting(1.0, "The mean, before any truncation")
    st_dev: NonNegative = setting(1.0, "The standard deviation, before any truncation")
    min_value: Number | None = setting(None, "The lowest value; null is no limit")
    max_value: Number | None = setting(None, "The highest value; null is no limit")
    seed: Seed = setting(-1, _SEED)

    @property
    def bounds(self) -> tuple[float, float]:
        return (
            -math.inf if self.min_value is None else self.min_value,
            math.inf if self.max_value is None else self.max_value,
        )

    @model_validator(mode="after")
    def _leaves_something_to_draw(self) -> Self:
        low, high = self.bounds
        _ordered(min_value=low, max_value=high)
        if max(low - self.mean, self.mean - high) > _FARTHEST_TAIL * self.st_dev:
            raise ValueError(
                f"The range from {low:g} to {high:g} is more than {_FARTHEST_TAIL} deviations from the mean "
                f"({self.mean:g}), so no draw would fall in it. Move the mean, or raise st_dev."
            )
        return self


class MultiRangeUniform(Section):
    intervals: tuple[tuple[Number, Number], ...] = setting(
        ((0.0, 1.0),), "Pairs of lowest and highest value, each chosen in proportion to its width"
    )
    seed: Seed = setting(-1, _SEED)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if not self.intervals:
            raise ValueError("Give at least one of 'intervals'.")
        for low, high in self.intervals:
            _ordered(low=low, high=high)
        return self


class Choice(Section):
    values: tuple[FreeForm, ...] = Field(description="Plain values; each keeps the type it is written with")
    weights: tuple[NonNegative, ...] | None = setting(
        None, "How likely each value is, in any unit; null makes them equal"
    )
    seed: Seed = setting(-1, _SEED)

    @model_validator(mode="after")
    def _can_choose(self) -> Self:
        if not self.values:
            raise ValueError("Give at least one of 'values'.")
        if self.weights is not None and len(self.weights) != len(self.values):
            raise ValueError(
                f"Give as many 'weights' as 'values': {len(self.values)}, not {len(self.weights)}."
            )
        if self.weights is not None and not 0 < sum(self.weights) < math.inf:
            raise ValueError("The 'weights' must add up to a finite number above 0.")
        return self


def _number_or_range(value: object) -> float | tuple[float, float]:
    if not isinstance(value, list | tuple):
        return number(value)
    if len(value) != 2:
        raise ValueError(f"Expected a number or [low, high], not a list of {len(value)}.")
    low, high = map(number, value)
    _ordered(low=low, high=high)
    return low, high


NumberOrRange = Annotated[float | tuple[float, float], BeforeValidator(_number_or_range)]


class Ramp(Section):
    start_value: NumberOrRange = Field(description="A number, or `[low, high]` for a uniform range")
    end_value: NumberOrRange = Field(description="The same kind of value, which evaluation uses")
    start_step: Natural = setting(0, "The step of the run at which it starts to move")
    end_step: Count | None = setting(None, "The step at which it arrives; null is `max_steps`")
    seed: Seed = setting(-1, _SEED)

    @property
    def ranges(self) -> list[tuple[float, float]]:
        """The first and the last. A number is a range of no width."""
        return [it if isinstance(it, tuple) else (it, it) for it in (self.start_value, self.end_value)]

    @model_validator(mode="after")
    def _can_move(self) -> Self:
        if isinstance(self.start_value, tuple) != isinstance(self.end_value, tuple):
            raise ValueError("'start_value' and 'end_value' must both be numbers, or both be [low, high].")
        if self.end_step is not None and self.end_step <= self.start_step:
            raise ValueError(f"end_step ({self.end_step}) must come after start_step ({self.start_step}).")
        return self


class Adaptive(Section):
    start: Number = Field(description="Where both ends of the range begin")
    min_value: Number = Field(description="The limit of the lower end")
    max_value: Number = Field(description="The limit of the upper end")
    step: Positive = Field(description="How far an end moves at each decision")
    widen_above: Number = Field(description="An end moves out when its mean measure is above this")
    narrow_below: Number = Field(description="An end moves in when its mean measure is below this")
    episodes: Count = setting(10, "Episodes at an end for each decision")
    measure: EpisodeMeasure = setting("reward", "Any measure but `progress` and `self_play/elo`")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        _ordered(min_value=self.min_value, start=self.start, max_value=self.max_value)
        _ordered(narrow_below=self.narrow_below, widen_above=self.widen_above)
        return self


class Prioritized(Section):
    min_value: Number | None = setting(None, "The lowest value")
    max_value: Number | None = setting(None, "The highest value")
    values: tuple[FreeForm, ...] | None = setting(None, "Plain values, in place of a range")
    measure: EpisodeMeasure = setting("reward", "Any measure but `progress` and `self_play/elo`")

    @property
    def evenly(self) -> Uniform | Choice:
        """The same values, with none favoured."""
        if self.values is not None:
            return Choice.model_construct(values=self.values)
        return Uniform.model_validate({"min_value": self.min_value, "max_value": self.max_value})

    @model_validator(mode="after")
    def _has_a_range_or_values(self) -> Self:
        if self.min_value is not None and self.max_value is not None and self.values is None:
            _ordered(min_value=self.min_value, max_value=self.max_value)
        elif not self.values or (self.min_value, self.max_value) != (None, None):
            raise ValueError("Give either 'min_value' and 'max_value', or a list of 'values'.")
        elif len(set(map(repr, self.values))) < len(self.values):
            raise ValueError("A value is listed twice.")
        return self


Sampler = (
    Constant | Uniform | LogUniform | Gaussian | MultiRangeUniform | Choice | Ramp | Adaptive | Prioritized
)

SAMPLERS: dict[str, type[Section]] = {
    "constant": Constant,
    "uniform": Uniform,
    "log_uniform": LogUniform,
    "gaussian": Gaussian,
    "multirangeuniform": MultiRangeUniform,
    "choice": Choice,
    "ramp": Ramp,
    "adaptive": Adaptive,
    "prioritized": Prioritized,
}


class WrittenSampler(Section):
    """A sampler as files spell it."""

    sampler_type: Annotated[Literal[*SAMPLERS], ANY_CASE]  # type: ignore[valid-type]
    sampler_parameters: Annotated[Sampler, chosen_by("sampler_type", SAMPLERS)]


def listed_values(sampler: Sampler) -> tuple[Any, ...]:
    """The values of a sampler that gives them as they are written; none for one that draws numbers."""
    if isinstance(sampler, Constant):
        return (sampler.value,)
    return (sampler.values or ()) if isinstance(sampler, Choice | Prioritized) else ()


def extreme_numbers(sampler: Sampler) -> list[float]:
    """The ends of what a sampler of numbers can draw. A Gaussian, which may have none, adds its mean."""
    match sampler:
        case Gaussian():
            low, high = sampler.bounds
            return [min(max(sampler.mean, low), high), *filter(math.isfinite, (low, high))]
        case MultiRangeUniform():
            return [end for interval in sampler.intervals for end in interval]
        case Ramp():
            return list(dict.fromkeys(end for interval in sampler.ranges for end in interval))
        case Constant() | Choice():
            return []
    return [end for end in (sampler.min_value, sampler.max_value) if end is not None]
