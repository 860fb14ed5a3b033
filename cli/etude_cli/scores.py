"""What `etude eval` prints: a line of JSON for each combination, or tables."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from etude.analysis.groups import estimate
from etude.inference.grid import Grid, Score
from etude.statistics import episode_results, tally
from etude_cli import answers
from etude_cli.answers import plain
from etude_cli.numbers import number

# From the lowest score to the highest: ColorBrewer's RdYlBu, which colour-blind readers can tell apart.
_SHADES = ("#f46d43", "#fdae61", "#fee090", "#e0f3f8", "#abd9e9", "#74add1")

Column = list[Text]  # a cell for each combination


def summary(score: Score) -> dict[str, Any]:
    """With the keys of an evaluation in a run's results."""
    results = episode_results(tally({}, score.episodes))
    _, _, low, high = estimate([episode.reward for episode in score.episodes])
    return {
        "parameters": score.parameters,
        "episodes": results.pop("episodes_this_iter"),
        "seed": score.first_seed,
        "episode_reward_interval": None if low is None else [low, high],
        **results,
    }


def tables(scores: Sequence[Score], grid: Grid) -> Sequence[RenderableType]:
    """A map for each measure if there are two parameters, and else a row for each combination."""
    rewards = [[episode.reward for episode in score.episodes] for score in scores]
    measures = {"Reward": _shaded(rewards)}
    for key in _flags(scores):
        outcomes = [[float(episode.info[key]) for episode in score.episodes] for score in scores]
        measures[f"info/{key}"] = _shaded(outcomes, interval=False)
    if len(grid) == 2:
        return [part for name, cells in measures.items() for part in ("", _map(name, cells, grid))][1:]
    values = [(name, [_value(score.parameters[name]) for score in scores]) for name in grid]
    columns = [*values, *measures.items()]
    for heading, key in (
        ("Min", "episode_reward_min"),
        ("Max", "episode_reward_max"),
        ("Length", "episode_len_mean"),
    ):
        columns.append((heading, [Text(number(summary(score)[key])) for score in scores]))
    return [_table([(plain(heading), cells) for heading, cells in columns])]


def _flags(scores: Sequence[Score]) -> list[Any]:
    """The `info` keys, such as `success`, that are true or false at the end of every episode."""
    infos = [episode.info for score in scores for episode in score.episodes]
    return [key for key in infos[0] if all(isinstance(info.get(key), bool | np.bool_) for info in infos)]


def _shaded(samples: Sequence[Sequence[float]], interval: bool = True) -> Column:
    estimates = [estimate(values) for values in samples]
    least, most = min(it.mean for it in estimates), max(it.mean for it in estimates)
    decimals = max(0, 2 - math.floor(math.log10(max(-least, most) or 1)))  # three digits of the largest
    cells = []
    for _, mean, _, high in estimates:
        text = f"{mean:z.{decimals}f}"
        if interval and high is not None:
            text += f" \N{PLUS-MINUS SIGN} {high - mean:.{decimals}f}"
        if least == most:
            cells.append(Text(text))
        else:
            shade = _SHADES[round((mean - least) / (most - least) * (len(_SHADES) - 1))]
            cells.append(Text(text, style=f"black on {shade}"))
    widest = max(map(len, cells))
    for cell in cells:
        cell.pad_left(widest - len(cell))
    return cells


def _map(measure: str, cells: Column, grid: Grid) -> Table:
    (down, rows), (across, columns) = grid.items()
    sides = plain(measure), [Text.assemble(plain(f"{down}="), _value(value)) for value in rows]
    headings = [Text.assemble(plain(f"{across}="), _value(value)) for value in columns]
    return _table([sides, *((heading, cells[n :: len(columns)]) for n, heading in enumerate(headings))])


def _table(columns: Sequence[tuple[Text, Column]]) -> Table:
    table = answers.table()
    for heading, _ in columns:
        table.add_column(heading, justify="right", overflow="fold")
    for row in zip(*(cells for _, cells in columns), strict=True):
        table.add_row(*row)
    return table


def _value(value: object) -> Text:
    return plain(value if isinstance(value, str) else json.dumps(value, default=str))
