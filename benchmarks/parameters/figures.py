"""The figures of docs/examples.md."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.ticker import FuncFormatter

from benchmarks.parameters.examples import EXAMPLES
from benchmarks.parameters.measuring import Sides, Trial
from benchmarks.training import ROOT
from etude import Run
from etude.analysis.curves import run_curve, short_number

COLOURS = "#0072B2", "#D55E00"


@contextmanager
def drawing(name: str, height: float = 3) -> Iterator[Figure]:
    """A figure that is then saved under this name in docs/images."""
    with rc_context({"font.size": 9}):
        figure = Figure(figsize=(7.5, height), layout="constrained")
        yield figure
        path = ROOT / "docs" / "images" / f"{name}.png"
        path.parent.mkdir(exist_ok=True)
        figure.savefig(path, dpi=130)


def draw(name: str, sides: Sides) -> None:
    grid = EXAMPLES[name].grid
    with drawing(name, height=5 if name == "adaptive" else 3) as figure:
        if name == "adaptive":
            above, below = figure.subfigures(2, height_ratios=(3, 2))
            _maps(above, sides, grid)
            for axes, parameter in zip(below.subplots(1, 2), grid, strict=True):
                _ends(axes, sides[EXAMPLES[name].sides[0].label], parameter, grid[parameter])
        elif grid:
            _maps(figure, sides, grid)
        else:
            _race(figure.subplots(), {label: [it.run for it in trials] for label, trials in sides.items()})


def draw_race(name: str, sides: Mapping[str, Sequence[Run]]) -> None:
    with drawing(name) as figure:
        _race(figure.subplots(), sides)


def _race(axes: Axes, sides: Mapping[str, Sequence[Run]]) -> None:
    for (label, runs), colour in zip(sides.items(), COLOURS, strict=True):
        for run in runs:
            ((key, threshold),) = run.settings["stop"].items()
            curve = run_curve(run, key)
            axes.plot(curve.steps, curve.values, color=colour, marker="o", markevery=[-1], markersize=4)
        axes.plot([], color=colour, label=label)
    axes.axhline(threshold, color="0.4", linestyle=":", label="Threshold")
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    _over_steps(axes, "Evaluation reward on the final task")


def _maps(figure: FigureBase, sides: Sides, grid: dict[str, list[float]]) -> None:
    (down, rows), (across, columns) = grid.items()
    means = np.array([[trial.cells for trial in trials] for trials in sides.values()]).mean(axis=1)
    for axes, label, cells in zip(figure.subplots(1, 2), sides, means, strict=True):
        cells = cells.reshape(len(rows), len(columns))
        image = axes.imshow(cells, cmap="viridis", vmin=means.min(), vmax=means.max(), aspect="auto")
        for (row, column), value in np.ndenumerate(cells):
            ink = "black" if image.norm(value) > 0.6 else "white"
            axes.text(column, row, f"{value:.0f}", ha="center", va="center", color=ink)
        axes.set_xticks(range(len(columns)), [f"{value:g}" for value in columns])
        axes.set_yticks(range(len(rows)), [f"{value:g}" for value in rows])
        axes.set(title=f"{label}: mean reward {cells.mean():.0f}", xlabel=across, ylabel=down)


def _ends(axes: Axes, trials: list[Trial], parameter: str, values: list[float]) -> None:
    for run, _ in trials:
        low, high = (run_curve(run, f"parameters/{parameter}/{end}") for end in ("low", "high"))
        axes.fill_between(low.steps, low.values, high.values, color=COLOURS[0], alpha=0.12, linewidth=0)
        axes.plot(low.steps, low.values, high.steps, high.values, color=COLOURS[0], linewidth=1)
    for limit in (min(values), max(values)):
        axes.axhline(limit, color="0.4", linestyle=":")
    _over_steps(axes, f"Range of {parameter}")


def _over_steps(axes: Axes, label: str) -> None:
    axes.set(xlabel="Environment steps", ylabel=label)
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda steps, _: short_number(steps)))
    axes.spines[["top", "right"]].set_visible(False)
