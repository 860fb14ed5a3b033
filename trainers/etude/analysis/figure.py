"""Curves as a picture or a table. Only pictures need matplotlib."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from etude.analysis.curves import STEPS, Curve, short_number
from etude.errors import SettingsError, missing_extra
from etude.runs.files import write_output
from etude.runs.rows import csv_line
from etude.text.messages import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMATS = (".png", ".svg", ".pdf", ".csv")

# Okabe and Ito's colours, which colour-blind readers can tell apart, without the yellow
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")
_LESSON_MARKS = {False: ("D", "Lesson change"), True: ("v", "Back a lesson")}
_AXIS_TITLES = {
    STEPS: "Environment steps",
    "training_iteration": "Training iteration",
    "episode_reward_mean": "Episode reward",
    "episode_reward_last100": "Episode reward (latest 100)",
    "episode_len_mean": "Episode length",
    "evaluation/episode_reward_mean": "Evaluation reward",
}


def draw_curves(axes: "Axes", curves: Sequence[Curve], metric: str, x: str = STEPS) -> None:
    """Draw each mean with its band and lesson changes. Every artist that belongs in a legend is labelled."""
    from matplotlib.ticker import FuncFormatter

    for index, curve in enumerate(curves):
        turn, place = divmod(index, len(_COLOURS))
        colour = _COLOURS[place]
        axes.plot(
            curve.steps,
            curve.values,
            color=colour,
            linestyle=_DASHES[turn % len(_DASHES)],
            linewidth=1.6,
            marker="o" if len(curve.steps) == 1 else "",
            label=_plain(curve.label + (f" (n = {curve.n})" if curve.n > 1 else "")),
        )
        if curve.band:
            axes.fill_between(curve.steps, *curve.band, color=colour, alpha=0.16, linewidth=0)
        for tail in curve.tails:
            axes.plot(tail.steps, tail.values, color=colour, alpha=0.5, linewidth=0.7)
        _mark_lessons(axes, curve, colour, named=len(curves) == 1)
    if any(curve.band for curve in curves):
        axes.fill_between([], [], color="0.3", alpha=0.16, linewidth=0, label="95% interval")
    for back in sorted({change.back for curve in curves for change in curve.lessons}):
        marker, label = _LESSON_MARKS[back]
        axes.scatter([], [], s=22, marker=marker, facecolor="white", edgecolor="0.3", label=label)

    axes.set_xlabel(_AXIS_TITLES[x])
    axes.set_ylabel(_plain(_AXIS_TITLES.get(metric, metric)))
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: short_number(value)))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="0.9", linewidth=0.6)
    axes.set_axisbelow(True)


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
                _plain(", ".join(changes)),
                (steps, 0.02),
                xycoords=("data", "axes fraction"),
                xytext=(3, 0),
                textcoords="offset points",
                rotation=90,
                va="bottom",
                fontsize="small",
                color="0.35",
            )


def _plain(text: str) -> str:
    """To matplotlib, `$` opens a formula and a leading `_` hides a label."""
    text = printable(text).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def check_format(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise SettingsError(printable(f"Cannot write {path}: the name must end in {', '.join(FORMATS)}."))


def save_curves(path: Path, curves: Sequence[Curve], metric: str, x: str = STEPS) -> None:
    """Write the format that the file's name asks for."""
    check_format(path)
    kind = path.suffix.lower()[1:]
    data = b"".join(_table(curves, metric, x)) if kind == "csv" else _picture(curves, metric, x, kind)
    write_output(path, data)


def _table(curves: Sequence[Curve], metric: str, x: str) -> Iterator[bytes]:
    yield csv_line(["label", x, metric, "low", "high", "n"])
    for curve in curves:
        low, high = [side.tolist() for side in curve.band] if curve.band else [[None] * len(curve.steps)] * 2
        for steps, *values in zip(curve.steps.tolist(), curve.values.tolist(), low, high, strict=True):
            yield csv_line([curve.label, int(steps), *values, curve.n])


def _picture(curves: Sequence[Curve], metric: str, x: str, kind: str) -> bytes:
    try:
        import matplotlib
        from matplotlib.figure import Figure
    except ImportError:
        raise missing_extra("plot", f"A {kind.upper()} file") from None

    # Publishers refuse the Type 3 fonts that matplotlib embeds by default.
    with matplotlib.rc_context({"font.size": 9, "pdf.fonttype": 42}):
        figure = Figure(figsize=(5.5, 3.2), layout="constrained")
        axes = figure.add_subplot()
        draw_curves(axes, curves, metric, x)
        # Below the axes, the legend hides nothing, and the page grows to hold it.
        longest = max(map(len, axes.get_legend_handles_labels()[1]))
        columns = max(1, 80 // (longest + 8))
        figure.legend(loc="upper center", bbox_to_anchor=(0.53, 0), ncols=columns, frameon=False)
        picture = io.BytesIO()
        figure.savefig(picture, format=kind, dpi=300, bbox_inches="tight")
    return picture.getvalue()
