"""A metric against training steps, for one run or as the mean of several."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from etude.analysis import differences, metrics
from etude.analysis.groups import SeedGroup, half_width, joint_name
from etude.analysis.run import Run, last_row, rows_of, titled
from etude.errors import EtudeError

STEPS = "timesteps_total"
ITERATIONS = "training_iteration"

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

    def value_at(self, steps: float) -> float:
        return float(np.interp(steps, self.steps, self.values))


def step_key(runs: Sequence[Run]) -> str:
    """Steps, unless some run counts only iterations, as Tune's trials may."""
    last_rows = (last_row(run) for run in runs)
    return ITERATIONS if any(STEPS not in row and ITERATIONS in row for row in last_rows) else STEPS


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


def run_curve(run: Run, metric: str, smooth: int = 1, x: str = STEPS) -> Curve | None:
    """The run's finite values, each the mean of the latest `smooth`; None if it has none."""
    pairs = ((metrics.finite(row.get(x)), metrics.finite(row.get(metric))) for row in rows_of(run))
    # A restored Tune trial repeats steps, and its later word stands.
    points = {steps: value for steps, value in pairs if steps is not None and value is not None}
    if not points:
        return None
    steps, values = np.array(sorted(points.items())).T
    window = min(smooth, len(values))
    sums = np.convolve(values, np.ones(window))[: len(values)]
    means = sums / np.arange(1, len(values) + 1).clip(max=window)
    return Curve(titled(run.id, run.behavior), steps, means, lesson_changes(run, x))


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
    return Curve(label, steps, mean, lessons, len(curves), (mean - half, mean + half), tails)


def _after(curve: Curve, start: float) -> Curve:
    steps = np.append(start, curve.steps[curve.steps > start])
    return Curve(curve.label, steps, np.interp(steps, curve.steps, curve.values))


def group_labels(groups: Sequence[SeedGroup]) -> list[str]:
    """A lone run's id; for several, the settings that set them apart from the other groups."""
    settings = [group.settings for group in groups]
    keys = differences.telling_keys([flat for flat in settings if flat], differences.differing_keys(settings))
    names = differences.short_names(keys)
    return [
        titled(
            (len(group.runs) > 1 and ", ".join(differences.describe(group.settings, names)))
            or joint_name([run.id for run in group.runs]),
            group.behavior,
        )
        for group in groups
    ]


def group_curves(
    groups: Sequence[SeedGroup], labels: Sequence[str], metric: str, smooth: int = 1, x: str = STEPS
) -> list[Curve]:
    """A curve for each group that has a finite value. An error says why if none has."""
    curves: list[Curve] = []
    left_out: list[Run] = []
    for group, label in zip(groups, labels, strict=True):
        found = {run: run_curve(run, metric, smooth, x) for run in group.runs}
        left_out += [run for run, curve in found.items() if curve is None]
        if members := [curve for curve in found.values() if curve is not None]:
            mean = mean_curve(members, label)
            curves += [mean] if mean else members
    if not curves:
        raise EtudeError(metrics.why_no_value(left_out, metric))
    metrics.warn_of_left_out(left_out, metric)
    return curves


def short_number(value: float) -> str:
    """A count of steps for an axis: 0, 50k, 1.5M."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.6g}{suffix}"
    return f"{value:.6g}"
