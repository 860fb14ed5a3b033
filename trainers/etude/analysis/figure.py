"""Panels of curves as a picture or a table. Only pictures need matplotlib."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from etude.analysis import drawing
from etude.analysis.curves import STEPS, Curve, is_held, short_number
from etude.analysis.drawing import plain
from etude.analysis.groups import POPULATION
from etude.analysis.panels import Panel, titles_of
from etude.analysis.run import titled
from etude.errors import SettingsError
from etude.runs.files import write_output
from etude.runs.rows import csv_line
from etude.text.messages import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FORMATS = (*drawing.FORMATS, ".csv")

_LESSON_MARKS = {False: ("D", "Lesson change"), True: ("v", "Back a lesson")}
_PANEL_INCHES = 3.25, 2.4  # two fill the width of a page
_MOST_ACROSS = 4
_MOST_PANELS = 64


def draw_curves(
    axes: "Axes",
    curves: Sequence[Curve],
    metric: str,
    x: str = STEPS,
    legend: Mapping[str, str] | None = None,
) -> None:
    """Draw each mean with its band and lesson changes. Every artist that belongs in a legend is labelled.

    Panels that share a `legend` draw the curves of one label alike.
    """
    from matplotlib.ticker import FuncFormatter

    legend = legend or _legend(curves)
    for curve in curves:
        colour, dashes = drawing.line_style(list(legend).index(curve.label))
        axes.plot(
            curve.steps,
            curve.values,
            color=colour,
            linestyle=dashes,
            linewidth=1.6,
            marker="o" if len(curve.steps) == 1 else "",
            label=legend[curve.label],
        )
        if curve.band:
            limits = axes.dataLim.frozen()  # the band of a few seeds is far wider than their values
            axes.fill_between(curve.steps, *curve.band, color=colour, alpha=0.16, linewidth=0)
            axes.dataLim.set(limits)
        for value in curve.extremes:
            axes.update_datalim([(curve.steps[0], value)])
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


def _legend(curves: Iterable[Curve]) -> dict[str, str]:
    """What the legend says for each label."""
    counts: dict[str, set[int]] = {}
    for curve in curves:
        counts.setdefault(curve.label, set()).add(curve.n)
    spans = {label: " to ".join(map(str, sorted({min(ns), max(ns)}))) for label, ns in counts.items()}
    return {label: plain(label if span == "1" else f"{label} (n = {span})") for label, span in spans.items()}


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


def save_panels(path: Path, panels: Sequence[Panel], title: str | None = None) -> None:
    """Write the format that the file's name asks for."""
    check_format(path)
    if path.suffix.lower() == ".csv":
        write_output(path, b"".join(_table(panels)))
    elif len(panels) > _MOST_PANELS:
        raise SettingsError(
            f"A picture holds {_MOST_PANELS} panels, not {len(panels)}. Ask for fewer metrics."
        )
    else:
        write_output(path, drawing.picture(path, lambda figure: _draw_panels(figure, panels, title)))


def _draw_panels(figure: "Figure", panels: Sequence[Panel], title: str | None = None) -> None:
    """With a row for each metric and a column for each facet, if there are several of both."""
    facets = len({panel.facet for panel in panels})
    across = len(panels) if len(panels) < 4 else min(math.ceil(math.sqrt(len(panels))), _MOST_ACROSS)
    across = facets if 1 < facets < len(panels) and facets <= _MOST_ACROSS else across
    down = math.ceil(len(panels) / across)
    if panels[1:]:
        figure.set_size_inches(across * _PANEL_INCHES[0], down * _PANEL_INCHES[1] + (0.25 if title else 0))
        figure.set_layout_engine("constrained", h_pad=0.08, w_pad=0.08)
    legend = _legend(curve for panel in panels for curve in panel.curves)
    for place, (panel, heading) in enumerate(zip(panels, titles_of(panels), strict=True), 1):
        _draw_panel(figure.add_subplot(down, across, place), panel.as_drawn(), heading, legend)
    figure.align_ylabels()
    if title:
        figure.suptitle(plain(title), wrap=True)
    if handles := drawing.labelled(figure):  # an empty label has no entry
        drawing.legend_below(figure, {text: handles[text] for text in legend.values() if text} | handles)


def _draw_panel(axes: "Axes", panel: Panel, heading: str, legend: Mapping[str, str]) -> None:
    draw_curves(axes, panel.curves, panel.metric, panel.x, legend)
    axes.set_title(plain(heading), fontsize="medium")
    for value in panel.lines:
        axes.axhline(value, color="0.35", linestyle="--", linewidth=0.8)
    if panel.x == STEPS and panel.is_game is not False:
        axes.set_xlabel("Agent steps" if panel.is_game else "Steps")
    if is_held(panel.metric):
        axes.set_ylabel(plain(panel.metric.removeprefix(POPULATION).replace("hyperparameters.", "")))
    if panel.is_logarithmic:
        axes.set_yscale("log")


def _table(panels: Sequence[Panel]) -> Iterator[bytes]:
    """A row is one point of one curve, so it fills only its own metric's column."""
    keys, x = list(dict.fromkeys(panel.metric for panel in panels)), panels[0].x
    yield csv_line(["label", x, *keys, "low", "high", "n"])
    for panel, heading in zip(panels, titles_of(panels), strict=True):
        for curve in panel.curves:
            band = [side.tolist() for side in curve.band] if curve.band else [[None] * len(curve.steps)] * 2
            for at, value, *ends in zip(curve.steps.tolist(), curve.values.tolist(), *band, strict=True):
                values = (value if key == panel.metric else None for key in keys)
                label = titled(curve.label, heading)
                yield csv_line([label, int(at) if at.is_integer() else at, *values, *ends, curve.n])
