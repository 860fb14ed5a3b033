"""Curves as a picture or a table. Only pictures need matplotlib."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from etude.analysis import drawing
from etude.analysis.curves import STEPS, Curve, short_number
from etude.analysis.drawing import plain
from etude.errors import SettingsError
from etude.runs.files import write_output
from etude.runs.rows import csv_line
from etude.text.messages import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FORMATS = (*drawing.FORMATS, ".csv")

_LESSON_MARKS = {False: ("D", "Lesson change"), True: ("v", "Back a lesson")}


def draw_curves(axes: "Axes", curves: Sequence[Curve], metric: str, x: str = STEPS) -> None:
    """Draw each mean with its band and lesson changes. Every artist that belongs in a legend is labelled."""
    from matplotlib.ticker import FuncFormatter

    for index, curve in enumerate(curves):
        colour, dashes = drawing.line_style(index)
        axes.plot(
            curve.steps,
            curve.values,
            color=colour,
            linestyle=dashes,
            linewidth=1.6,
            marker="o" if len(curve.steps) == 1 else "",
            label=plain(curve.label + (f" (n = {curve.n})" if curve.n > 1 else "")),
        )
        if curve.band:
            axes.fill_between(curve.steps, *curve.band, color=colour, alpha=0.16, linewidth=0)
        for tail in curve.tails:
            axes.plot(tail.steps, tail.values, color=colour, alpha=0.5, linewidth=0.7)
        _mark_lessons(axes, curve, colour, named=len(curves) == 1)
    if any(curve.band for curve in curves):
        drawing.label_intervals(axes)
    for back in sorted({change.back for curve in curves for change in curve.lessons}):
        marker, label = _LESSON_MARKS[back]
        axes.scatter([], [], s=22, marker=marker, facecolor="white", edgecolor="0.3", label=label)

    axes.set_xlabel(drawing.axis_title(x))
    axes.set_ylabel(drawing.axis_title(metric))
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: short_number(value)))
    drawing.tidy(axes)


def _mark_lessons(axes: "Axes", curve: Curve, colour: str, named: bool) -> None:
    titles: dict[float, list[str]] = {}
    setbacks = {change.steps for change in curve.lessons if change.back}
    firsts = {(change.parameter, change.lesson): change.steps for change in reversed(curve.lessons)}
    for steps, parameter, lesson, _ in curve.lessons:  # a run that goes back and forth has no room for more
        is_new = lesson and firsts[parameter, lesson] == steps
        titles.setdefault(steps, []).extend([f"{parameter}: lesson {lesson + 1}"] if is_new else [])
    for steps, changes in titles.items():
        if steps <= curve.steps[-1]:
            at, (marker, _) = curve.value_at(steps), _LESSON_MARKS[steps in setbacks]
            axes.scatter(steps, at, s=22, marker=marker, facecolor="white", edgecolor=colour, zorder=3)
        if changes and (named or steps > curve.steps[-1]):
            axes.axvline(steps, color=colour, alpha=0.6, linestyle=":", linewidth=0.8)
        if changes and named:
            axes.annotate(
                plain(", ".join(changes)),
                (steps, 0.02),
                xycoords=("data", "axes fraction"),
                xytext=(3, 0),
                textcoords="offset points",
                rotation=90,
                va="bottom",
                fontsize="small",
                color="0.35",
            )


def check_format(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise SettingsError(printable(f"Cannot write {path}: the name must end in {', '.join(FORMATS)}."))


def save_curves(path: Path, curves: Sequence[Curve], metric: str, x: str = STEPS) -> None:
    """Write the format that the file's name asks for."""

    def draw(figure: "Figure") -> None:
        axes = figure.add_subplot()
        draw_curves(axes, curves, metric, x)
        drawing.legend_below(figure, axes)

    check_format(path)
    is_table = path.suffix.lower() == ".csv"
    write_output(path, b"".join(_table(curves, metric, x)) if is_table else drawing.picture(path, draw))


def _table(curves: Sequence[Curve], metric: str, x: str) -> Iterator[bytes]:
    yield csv_line(["label", x, metric, "low", "high", "n"])
    for curve in curves:
        low, high = [side.tolist() for side in curve.band] if curve.band else [[None] * len(curve.steps)] * 2
        for steps, *values in zip(curve.steps.tolist(), curve.values.tolist(), low, high, strict=True):
            yield csv_line([curve.label, int(steps), *values, curve.n])
