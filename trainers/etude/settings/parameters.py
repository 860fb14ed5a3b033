"""The settings of environment parameters: samplers and lessons."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from etude.settings.base import NO_EFFECT, Section, chosen_by, nearest, setting
from etude.settings.measures import EpisodeMeasure, Measure
from etude.settings.tree import is_blank, renamed, section
from etude.settings.values import (
    ANY_CASE,
    ONE_OR_MORE,
    Count,
    Flag,
    FreeForm,
    Name,
    Natural,
    NonNegative,
    Number,
    Positive,
    Seed,
    expected,
)

SAMPLER_KEYS = ("sampler_type", "sampler_parameters")
VALUE_KEYS = ("curriculum", "value", *SAMPLER_KEYS)
"""The keys of a parameter that give its value, as opposed to how the value is applied."""

_SEED = "A seed for this sampler alone; -1 derives it from the run's"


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


class Gaussian(Section):
    mean: Number = setting(1.0, "The mean")
    st_dev: NonNegative = setting(1.0, "The standard deviation")
    seed: Seed = setting(-1, _SEED)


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


class Adaptive(Section):
    start: Number = Field(description="Where both ends of the range begin")
    min_value: Number = Field(description="The limit of the lower end")
    max_value: Number = Field(description="The limit of the upper end")
    step: Positive = Field(description="How far an end moves at each decision")
    widen_above: Number = Field(description="An end moves out when its mean measure is above this")
    narrow_below: Number = Field(description="An end moves in when its mean measure is below this")
    episodes: Count = setting(10, "Episodes at an end for each decision")
    measure: EpisodeMeasure = setting("reward", "Any measure but `progress`")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        _ordered(min_value=self.min_value, start=self.start, max_value=self.max_value)
        _ordered(narrow_below=self.narrow_below, widen_above=self.widen_above)
        return self


Sampler = Constant | Uniform | Gaussian | MultiRangeUniform | Adaptive

SAMPLERS: dict[str, type[Section]] = {
    "constant": Constant,
    "uniform": Uniform,
    "gaussian": Gaussian,
    "multirangeuniform": MultiRangeUniform,
    "adaptive": Adaptive,
}


class WrittenSampler(Section):
    """A sampler as files spell it."""

    sampler_type: Annotated[
        Literal["constant", "uniform", "gaussian", "multirangeuniform", "adaptive"], ANY_CASE
    ]
    sampler_parameters: Annotated[Sampler, chosen_by("sampler_type", SAMPLERS)]


class CompletionCriteria(Section):
    lenient = True

    behavior: Name | None = setting(None, "Whose episodes count; null is the behavior being trained")
    measure: Measure = setting("reward", "`reward`, `progress`, `episode_length`, or one of `info`")
    threshold: Number = setting(0.0, "The lesson ends when the measure is above this")
    min_lesson_length: Natural = setting(0, "Episodes needed, and averaged over")
    signal_smoothing: Flag = setting(True, "Compare a smoothed measure")
    require_reset: Flag = setting(False, "Cut running episodes short when the lesson ends")

    @model_validator(mode="after")
    def _progress_is_a_fraction(self) -> Self:
        if self.measure == "progress" and not 0 <= self.threshold <= 1:
            raise ValueError(
                f"A threshold for progress is a part of max_steps, 0 to 1, not {self.threshold:g}."
            )
        return self


class Lesson(Section):
    name: Name = Field(description="Shown in the log and the progress display")
    value: Sampler = Field(description="A constant or a sampler")
    completion_criteria: CompletionCriteria | None = setting(None, "When to go on; required but in the last")

    @field_validator("value", mode="before")
    @classmethod
    def _sampler(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, Section):
            return value
        if isinstance(value, dict):
            return WrittenSampler.model_validate(value, context=info.context).sampler_parameters
        if is_blank(value):
            raise expected("a constant or a sampler", value)
        if isinstance(value, list) and any("value" in section(item) for item in value):
            raise ValueError("A list of lessons belongs under the key 'curriculum'.")
        return Constant.model_validate({"value": value}, context=info.context)


class Parameter(Section):
    """A bare value or sampler is a curriculum of one lesson."""

    curriculum: tuple[Lesson, ...] = Field(description="Lessons, in order")
    target: Annotated[tuple[Name, ...], ONE_OR_MORE] = setting(
        (), "Where the value goes: one path or a list. Default: the parameter's name"
    )
    mode: Annotated[Literal["set", "scale"], ANY_CASE] = setting(
        "set", "`scale` multiplies the target's original value"
    )
    integer: Flag = setting(False, "Draw whole numbers")
    resampling_interval: Count | None = setting(
        None, "Hold one draw, for all environments, for this many steps"
    )

    @classmethod
    def unknown_key_hint(cls, key: str) -> str:
        if key in VALUE_KEYS:
            return " A parameter has only one of a value, a sampler and a curriculum."
        if any(key in sampler.model_fields for sampler in SAMPLERS.values()):
            return " It belongs under 'sampler_parameters'."
        return nearest(key, [*cls.model_fields, *VALUE_KEYS[1:]])

    @field_validator("curriculum")
    @classmethod
    def _can_be_followed(cls, lessons: tuple[Lesson, ...]) -> tuple[Lesson, ...]:
        if not lessons:
            raise ValueError("A curriculum needs at least one lesson.")
        endless = [repr(lesson.name) for lesson in lessons[:-1] if lesson.completion_criteria is None]
        if endless:
            raise ValueError(f"Every lesson but the last needs 'completion_criteria': {', '.join(endless)}.")
        return lessons


def _as_curriculum(key: str, written: Any) -> Any:
    """A constant or a sampler as one lesson, named after its parameter."""
    if isinstance(written, Parameter):
        return written
    keys = written if isinstance(written, dict) else {renamed(key, "value"): written}
    used = ("value",) if "value" in keys else SAMPLER_KEYS
    given = {name: value for name, value in keys.items() if name in used}
    if "curriculum" in keys or not given:
        return written
    lesson = {"name": key, **(given if "value" in given else {"value": given})}
    return {"curriculum": [lesson], **{name: value for name, value in keys.items() if name not in used}}


def _as_curricula(written: Any) -> Any:
    if not isinstance(written, dict):
        return written
    return {key: _as_curriculum(key, value) for key, value in written.items()}


Parameters = Annotated[dict[Name, Parameter], BeforeValidator(_as_curricula)]
