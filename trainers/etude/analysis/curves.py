"""A metric against training steps, for one run or as the mean of several."""

import functools
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from etude.analysis import metrics
from etude.analysis.estimates import half_width
from etude.analysis.groups import POPULATION
from etude.analysis.run import Run, last_row, rows_of, titled

STEPS = "timesteps_total"
_ITERATIONS = "training_iteration"
SECONDS = "time_total_s"

Floats = NDArray[np.float64]


class LessonChange(NamedTuple):
    steps: float  # of the first result in the new lesson
    parameter: str
    lesson: int
    back: bool = False  # whether it went back since the result before, even if it has gone on again


@dataclass(frozen=True)
class Curve:
    label: str
    steps: Floats
    values: Floats
    lessons: Sequence[LessonChange] = ()
    n: int = 1  # runs behind each value
    band: tuple[Floats, Floats] | None = None  # the 95% interval of a mean
    tails: Sequence["Curve"] = ()  # the runs that go on after the shortest has ended
    extremes: Sequence[float] = ()  # the lowest and the highest value behind a mean

    @property
    def end(self) -> float:
        return max(float(line.steps[-1]) for line in (self, *self.tails))

    def value_at(self, steps: float) -> float:
        return float(np.interp(steps, self.steps, self.values))


def step_key(runs: Sequence[Run]) -> str:
    """Steps, unless some run counts only iterations, as Tune's trials may."""
    last_rows = (last_row(run) for run in runs)
    return _ITERATIONS if any(STEPS not in row and _ITERATIONS in row for row in last_rows) else STEPS


def lesson_changes(run: Run, x: str = STEPS) -> list[LessonChange]:
    changes = []
    current: dict[str, tuple[int, float]] = {}  # the lesson, and how often the parameter has gone back
    for row in rows_of(run):
        for parameter, lesson in metrics.lessons_in(row).items():
            regressions = metrics.finite(row.get(f"parameters/{parameter}/regressions")) or 0
            before, regressions_before = current.get(parameter, (0, 0))
            back = regressions > regressions_before
            if (back or lesson != before) and (steps := metrics.finite(row.get(x))) is not None:
                changes.append(LessonChange(steps, parameter, lesson, back))
            current[parameter] = lesson, regressions
    return changes


def is_held(metric: str) -> bool:
    """Whether it is a setting, which keeps one value until it jumps to the next."""
    return metric.startswith(POPULATION)


def run_curve(run: Run, metric: str, smooth: int = 1, x: str = STEPS) -> Curve | None:
    """The run's finite values, each the mean of the latest `smooth`; None if it has none."""
    return run_curves(run, [re.compile(re.escape(metric))], smooth, x).get(metric)


def run_curves(run: Run, patterns: Sequence[re.Pattern[str]], smooth: int, x: str) -> dict[str, Curve]:
    """The same for each key that matches a pattern, and has a finite value."""
    is_wanted = functools.cache(lambda key: any(pattern.fullmatch(key) for pattern in patterns))
    points: dict[str, dict[float, float]] = {}
    for row in rows_of(run):
        steps = metrics.finite(row.get(x))
        for key in filter(is_wanted, row):
            if steps is not None and (value := metrics.finite(row[key])) is not None:
                # A restored Tune trial repeats steps, and its later word stands.
                points.setdefault(key, {})[steps] = value
    label, lessons = titled(run.id, run.behavior), lesson_changes(run, x)
    return {
        key: Curve(label, *_smoothed(own, 1 if is_held(key) else smooth), lessons)
        for key, own in points.items()
    }


def _smoothed(points: dict[float, float], smooth: int) -> tuple[Floats, Floats]:
    steps, values = np.array(sorted(points.items())).T
    window = min(smooth, len(values))
    sums = np.convolve(values, np.ones(window))[: len(values)]
    return steps, sums / np.arange(1, len(values) + 1).clip(max=window)


def mean_curve(curves: Sequence[Curve], label: str) -> Curve | None:
    """The mean and its band, over the steps that every curve covers; None if there are no such steps.

    A mean over whichever runs are left would drift as those that reach a stop rule drop out.
    """
    if len(curves) == 1:
        return replace(curves[0], label=label)
    start, end = max(curve.steps[0] for curve in curves), min(curve.steps[-1] for curve in curves)
    if start > end:
        return None
    densest = max((curve.steps[(start <= curve.steps) & (curve.steps <= end)] for curve in curves), key=len)
    steps = np.union1d(densest, [start, end])
    samples = np.array([np.interp(steps, curve.steps, curve.values) for curve in curves])  # [run, step]
    mean, half = samples.mean(axis=0), half_width(samples)

    reached: dict[tuple[str, int, bool], list[float]] = {}
    for curve in curves:
        firsts = {(it.parameter, it.lesson, it.back): it.steps for it in reversed(curve.lessons)}
        for change, first in firsts.items():
            reached.setdefault(change, []).append(first)
    lessons = sorted(LessonChange(statistics.median(at), *lesson) for lesson, at in reached.items())
    tails = [_after(curve, end) for curve in curves if curve.steps[-1] > end]
    extremes = float(samples.min()), float(samples.max())
    return Curve(label, steps, mean, lessons, len(curves), (mean - half, mean + half), tails, extremes)


def _after(curve: Curve, start: float) -> Curve:
    steps = np.append(start, curve.steps[curve.steps > start])
    return Curve(curve.label, steps, np.interp(steps, curve.steps, curve.values))


def short_number(value: float) -> str:
    """A count of steps for an axis: 0, 50k, 1.5M."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.6g}{suffix}"
    return f"{value:.6g}"
