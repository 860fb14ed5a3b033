"""A contest over a grid as a picture: a line for each player over one parameter, or a map over two."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from etude.analysis import drawing
from etude.analysis.drawing import plain
from etude.analysis.estimates import Estimate
from etude.analysis.metrics import finite
from etude.analysis.run import titled
from etude.core.spaces import Array
from etude.errors import SettingsError
from etude.scoring.grid import Grid
from etude.scoring.table import Table, decimals, row_title, value_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WIDE_RANGE = 100  # values that span this factor get a logarithmic axis
_MAPS_ACROSS = 3
_MOST_LABELS = 12  # along a map's side; a longer side names only some values, and no cell shows its number

Series = list[tuple[str, Array]]  # a title, and [combinations, 3]: the mean, low and high, or NaN


def check_figure(path: Path, grid: Grid) -> None:
    if len(grid) not in (1, 2):
        raise SettingsError(
            f"Cannot draw {path}: a figure needs one --param for lines, or two for maps, not {len(grid)}. "
            "For a table, end the name in .csv or .md."
        )
    drawing.require_matplotlib(path)


def picture(table: Table, path: Path) -> bytes:
    """In the format that the file's name asks for. A group of seeds stands for its runs."""
    series = [
        (titled(row_title(rows[0]), rows[0].behavior), _as_array(row.value for row in rows))
        for own in table.by_behavior()
        for place, rows in enumerate(zip(*own.blocks, strict=True))
        if not any(place in group.members for group in own.contest.groups)
    ]
    draw = _lines if len(table.grid) == 1 else _maps
    return drawing.picture(path, lambda figure: draw(figure, table, series))


def _as_array(estimates: Iterable[Estimate | None]) -> Array:
    return np.array([it[1:] if it else [None] * 3 for it in estimates], float)


def _lines(figure: "Figure", table: Table, series: Series) -> None:
    ((name, values),) = table.grid.items()
    axes = figure.add_subplot()
    are_numbers = all(finite(value) is not None and not isinstance(value, bool) for value in values)
    x = np.array(values if are_numbers else range(len(values)), float)
    order = x.argsort()
    for index, (title, points) in enumerate(series):
        mean, low, high = points[order].T
        colour, dashes = drawing.line_style(index)
        axes.plot(
            x[order], mean, color=colour, linestyle=dashes, marker="o", markersize=3.5, label=plain(title)
        )
        axes.vlines(x[order], low, high, color=colour, alpha=0.6, linewidth=1)
        axes.fill_between(x[order], low, high, color=colour, alpha=0.16, linewidth=0)
    if any(np.isfinite(points[:, 1]).any() for _, points in series):
        drawing.label_intervals(axes)
    if x.min() > 0 and x.max() >= _WIDE_RANGE * x.min():
        axes.set_xscale("log")
    elif not are_numbers:
        axes.set_xticks(x, [plain(value_text(value)) for value in values])
    axes.set_xlabel(plain(name))
    axes.set_ylabel(drawing.axis_title(table.contest.objective.metric))
    drawing.tidy(axes)
    drawing.legend_below(figure, drawing.labelled(figure))


def _maps(figure: "Figure", table: Table, series: Series) -> None:
    """All on one scale, on which lighter is better."""
    (down, rows), (across, columns) = table.grid.items()
    metric, mode = table.contest.objective
    means = [mean for _, points in series for mean in points[:, 0].tolist() if math.isfinite(mean)] or [0]
    places = decimals(max(map(abs, means)))
    wide, tall = min(len(series), _MAPS_ACROSS), math.ceil(len(series) / _MAPS_ACROSS)
    width, height = (max(4, min(len(side), _MOST_LABELS)) for side in (columns, rows))
    figure.set_size_inches(wide * (0.7 + 0.5 * width) + 0.9, tall * (0.8 + 0.35 * height))
    for place, (title, points) in enumerate(series, 1):
        axes, cells = figure.add_subplot(tall, wide, place), points[:, 0].reshape(len(rows), len(columns))
        colours = "viridis" if mode == "max" else "viridis_r"
        image = axes.imshow(cells, colours, vmin=min(means), vmax=max(means), aspect="auto")
        axes.set_title(plain(title), fontsize="medium", wrap=True)
        axes.set(xlabel=plain(across), ylabel=plain(down))
        axes.set_xticks(*_ticks(columns))
        axes.set_yticks(*_ticks(rows))
        for (y, x), mean in np.ndenumerate(cells) if max(cells.shape) <= _MOST_LABELS else ():
            if math.isfinite(mean):
                is_light = image.to_rgba(mean)[1] > 0.55  # green is most of what the eye takes for brightness
                text, ink = f"{mean:z.{places}f}", "black" if is_light else "white"
                axes.text(x, y, text, color=ink, ha="center", va="center", fontsize="small")
    figure.colorbar(image, ax=figure.axes, label=drawing.axis_title(metric))


def _ticks(values: Sequence[object]) -> tuple[range, list[str]]:
    places = range(0, len(values), math.ceil(len(values) / _MOST_LABELS))
    return places, [plain(value_text(values[place])) for place in places]
