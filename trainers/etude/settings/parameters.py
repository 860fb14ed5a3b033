"""The settings of environment parameters: samplers and lessons."""

from typing import Any, Literal

from etude.settings.base import Section


class Constant(Section):
    value: Any = 0.0


class Uniform(Section):
    min_value: float = 0.0
    max_value: float = 1.0
    seed: int = -1


class Gaussian(Section):
    mean: float = 1.0
    st_dev: float = 1.0
    seed: int = -1


class MultiRangeUniform(Section):
    intervals: tuple[tuple[float, float], ...] = ((0.0, 1.0),)
    seed: int = -1


class Adaptive(Section):
    start: float
    min_value: float
    max_value: float
    step: float
    widen_above: float
    narrow_below: float
    episodes: int = 10
    measure: str = "reward"


Sampler = Constant | Uniform | Gaussian | MultiRangeUniform | Adaptive


class CompletionCriteria(Section):
    behavior: str | None = None
    measure: str = "reward"
    threshold: float = 0.0
    min_lesson_length: int = 0
    signal_smoothing: bool = True
    require_reset: bool = False


class Lesson(Section):
    name: str
    value: Sampler
    completion_criteria: CompletionCriteria | None = None


class Parameter(Section):
    """A bare value or sampler is a curriculum of one lesson."""

    curriculum: tuple[Lesson, ...]
    target: tuple[str, ...] = ()
    mode: Literal["set", "scale"] = "set"
    integer: bool = False
    resampling_interval: int | None = None
