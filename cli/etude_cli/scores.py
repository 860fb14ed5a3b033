"""The tables that `etude eval` prints."""

from collections.abc import Sequence

from rich.console import RenderableType
from rich.table import Table as RichTable
from rich.text import Text

from etude.analysis.run import titled
from etude.scoring.grid import Grid
from etude.scoring.table import Column, Table, value_text
from etude_cli import answers
from etude_cli.answers import plain
from etude_cli.numbers import number

# From the worst score to the best: ColorBrewer's RdYlBu, which colour-blind readers can tell apart.
_SHADES = ("#f46d43", "#fdae61", "#fee090", "#e0f3f8", "#abd9e9", "#74add1")
_EXTRAS = {
    "Min reward": "episode_reward_min",
    "Max reward": "episode_reward_max",
    "Length": "episode_len_mean",
}


def tables(table: Table, has_metric: bool) -> Sequence[RenderableType]:
    """One player over two parameters gets a map for each measure, or for the metric that was asked for."""
    if not table.compares and len(table.grid) == 2:
        return answers.spaced(it for own in table.by_behavior() for it in _maps(own, has_metric))
    labels, measures = table.labels(), table.measures()
    columns = [*labels, *measures.values()]
    if not table.compares:
        columns += [
            Column(heading, [number(row.results[key]) for row in table.rows])
            for heading, key in _EXTRAS.items()
            if key not in measures
        ]
    if len(table.contests) > 1:  # one behavior's score is neither better nor worse than another's
        columns = [column._replace(mode=None) for column in columns]
    result = _table([(plain(column.heading), _shaded(column)) for column in columns])
    if table.contest.named_behavior:
        result.columns[0].justify = "left"
    if table.compares:
        result.columns[len(labels) - 1].justify = "left"
        for column in result.columns[len(labels) :]:
            column.no_wrap = True
    return [result]


def _maps(table: Table, has_metric: bool) -> list[RichTable]:
    measures, behavior = table.measures(), table.contest.named_behavior
    shown = [measures[table.contest.objective.metric]] if has_metric else measures.values()
    return [_map(column._replace(heading=titled(column.heading, behavior)), table.grid) for column in shown]


def _shaded(column: Column) -> list[Text]:
    cells = [plain(text) for text in column.cells]
    if known := [mean for mean in column.means if mean is not None]:
        least, most, widest = min(known), max(known), max(map(len, cells))
        shades = _SHADES if column.mode == "max" else _SHADES[::-1]
        for cell, mean in zip(cells, column.means, strict=True):
            cell.pad_left(widest - len(cell))
            if column.mode and mean is not None and least < most:
                cell.style = f"black on {shades[round((mean - least) / (most - least) * (len(shades) - 1))]}"
    return cells


def _map(measure: Column, grid: Grid) -> RichTable:
    (down, rows), (across, columns) = grid.items()
    cells = _shaded(measure)
    sides = plain(measure.heading), [plain(f"{down}={value_text(value)}") for value in rows]
    headings = [plain(f"{across}={value_text(value)}") for value in columns]
    return _table([sides, *((heading, cells[n :: len(columns)]) for n, heading in enumerate(headings))])


def _table(columns: Sequence[tuple[Text, Sequence[Text]]]) -> RichTable:
    table = answers.table()
    for heading, _ in columns:
        table.add_column(heading, justify="right", overflow="fold")
    for row in zip(*(cells for _, cells in columns), strict=True):
        table.add_row(*row)
    return table
