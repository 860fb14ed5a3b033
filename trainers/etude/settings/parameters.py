"""The settings of environment parameters: their lessons, and how their values are applied."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from etude.settings.base import Section, nearest, setting
from etude.settings.measures import FallingMeasure, Measure
from etude.settings.samplers import (
    SAMPLERS,
    Choice,
    Constant,
    Prioritized,
    Sampler,
    WrittenSampler,
    listed_values,
)
from etude.settings.tree import is_blank, renamed, section
from etude.settings.values import ANY_CASE, ONE_OR_MORE, Count, Flag, Name, Natural, Number, expected

SAMPLER_KEYS = ("sampler_type", "sampler_parameters")
VALUE_KEYS = ("curriculum", "value", *SAMPLER_KEYS)
"""The keys of a parameter that give its value, as opposed to how the value is applied."""


class CompletionCriteria(Section):
    lenient = True

    behavior: Name | None = setting(None, "Whose episodes count; null is all that are trained")
    measure: Measure = setting(
        "reward", "`reward`, `progress`, `episode_length`, `group_reward`, `self_play/elo`, or one of `info`"
    )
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


class RegressionCriteria(Section):
    behavior: Name | None = setting(None, "Whose episodes count; null is all that are trained")
    measure: FallingMeasure = setting("reward", "Any measure but `progress`, which never falls")
    threshold: Number = setting(0.0, "The run goes back one lesson when the measure is below this")
    min_lesson_length: Natural = setting(0, "Episodes needed, and averaged over")
    signal_smoothing: Flag = setting(True, "Compare a smoothed measure")
    require_reset: Flag = setting(False, "Cut running episodes short on going back")


class Lesson(Section):
    name: Name = Field(description="Shown in the log and the progress display")
    value: Sampler = Field(description="A constant or a sampler")
    completion_criteria: CompletionCriteria | None = setting(None, "When to go on; required but in the last")
    regression_criteria: RegressionCriteria | None = setting(None, "When to go back one lesson")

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
    elementwise: Flag = setting(False, "Draw each element of an array target apart")
    resampling_interval: Count | None = setting(
        None, "Hold one draw, for all environments, for this many steps"
    )

    @property
    def samplers(self) -> list[Sampler]:
        return [lesson.value for lesson in self.curriculum]

    @property
    def is_numeric(self) -> bool:
        """Whether some lesson gives numbers."""
        return any(
            all(isinstance(value, int | float) for value in listed_values(sampler))
            for sampler in self.samplers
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

    @field_validator("integer")
    @classmethod
    def _lists_whole_numbers(cls, integer: bool, info: ValidationInfo) -> bool:
        others = [it for it in _choices(info) if type(it) is not int]
        if integer and others:
            raise ValueError(f"Listed values are given as written, and {others[0]!r} is not a whole number.")
        return integer

    @field_validator("elementwise")
    @classmethod
    def _has_elements(cls, elementwise: bool, info: ValidationInfo) -> bool:
        if not elementwise:
            return False
        if _is_prioritized(info):
            raise ValueError(
                "elementwise does not work with a prioritized sampler. Give each element a name."
            )
        if others := [it for it in _choices(info) if not isinstance(it, int | float)]:
            raise ValueError(f"elementwise draws a number for each element, and {others[0]!r} is not one.")
        if others := [it for it in info.data.get("target", ()) if it.startswith(("options.", "kwargs."))]:
            raise ValueError(
                f"elementwise needs an attribute, to read its shape, and {others[0]} is not one."
            )
        return True

    @field_validator("resampling_interval")
    @classmethod
    def _can_be_held(cls, interval: int | None, info: ValidationInfo) -> int | None:
        if interval and _is_prioritized(info):
            raise ValueError(
                "resampling_interval does not work with a prioritized sampler, which compares episodes that "
                "have different values. Remove one of the two."
            )
        return interval


def _samplers(info: ValidationInfo) -> list[Sampler]:
    """Those of the parameter that is being read; none if its lessons have a mistake."""
    return [lesson.value for lesson in info.data.get("curriculum", ())]


def _choices(info: ValidationInfo) -> list[Any]:
    choosers = [it for it in _samplers(info) if isinstance(it, Choice | Prioritized)]
    return [value for it in choosers for value in listed_values(it)]


def _is_prioritized(info: ValidationInfo) -> bool:
    return any(isinstance(it, Prioritized) for it in _samplers(info))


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


def _share_a_measure(parameters: dict[str, Parameter]) -> dict[str, Parameter]:
    users = {
        sampler.measure: name
        for name, parameter in parameters.items()
        for sampler in parameter.samplers
        if isinstance(sampler, Prioritized)
    }
    if len(users) > 1:
        found = " and ".join(f"{name} has {measure}" for measure, name in users.items())
        raise ValueError(f"Prioritized parameters are drawn together, so they need one measure, but {found}.")
    return parameters


Parameters = Annotated[
    dict[Name, Parameter], BeforeValidator(_as_curricula), AfterValidator(_share_a_measure)
]
