"""What `etude eval` prints: a line of JSON for each combination, or tables."""

import json
import math
from collections.abc import Sequence
from typing import Any

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from etude.analysis.groups import Estimate, estimate
from etude.analysis.objective import Objective, same_measure
from etude.core.episode import EpisodeReport, ParameterDraw
from etude.core.info import numbers
from etude.core.statistics import episode_results, tally
from etude.inference.grid import Grid, Score
from etude_cli import answers
from etude_cli.answers import plain
from etude_cli.numbers import number

# From the worst score to the best: ColorBrewer's RdYlBu, which colour-blind readers can tell apart.
_SHADES = ("#f46d43", "#fdae61", "#fee090", "#e0f3f8", "#abd9e9", "#74add1")

Column = list[Text]  # a cell for each combination


def summary(score: Score) -> dict[str, Any]:
    """With the keys of an evaluation in a run's results."""
    results = episode_results(tally(EpisodeReport(it, ParameterDraw({}), {}) for it in score.episodes))
    _, _, low, high = estimate([episode.reward for episode in score.episodes])
    return {
        "parameters": score.parameters,
        "episodes": results.pop("episodes_this_iter"),
        "seed": score.first_seed,
        "episode_reward_interval": None if low is None else [low, high],
        **results,
    }


def tables(scores: Sequence[Score], grid: Grid, objective: Objective) -> Sequence[RenderableType]:
    """A map for each measure if there are two parameters, and else a row for each combination."""
    summaries = [summary(score) for score in scores]

    def mode(key: str) -> str:
        return objective.mode if same_measure(key, objective.metric) else "max"

    rewards = [estimate([episode.reward for episode in score.episodes]) for score in scores]
    measures = {"Reward": _shaded(rewards, mode("episode_reward_mean"))}
    shown: dict[str, float | None] = dict.fromkeys(_flags(scores), 0.0)  # what a combination without it has
    if not same_measure(objective.metric, "episode_reward_mean"):
        shown = {objective.metric.removeprefix("evaluation/"): None} | shown
    for key, absent in shown.items():
        means = (it.get(key, absent) for it in summaries)
        measures[key] = _shaded([None if mean is None else estimate([mean]) for mean in means], mode(key))
    if len(grid) == 2:
        return [part for name, cells in measures.items() for part in ("", _map(name, cells, grid))][1:]
    values = [(name, [_value(score.parameters[name]) for score in scores]) for name in grid]
    columns = [*values, *measures.items()]
    for heading, key in (
        ("Min", "episode_reward_min"),
        ("Max", "episode_reward_max"),
        ("Length", "episode_len_mean"),
    ):
        if key not in measures:
            columns.append((heading, [Text(number(it[key])) for it in summaries]))
    return [_table([(plain(heading), cells) for heading, cells in columns])]


def _flags(scores: Sequence[Score]) -> list[str]:
    """The `info/` keys, such as `info/success`, that are true or false wherever an episode ends with them."""
    is_flag: dict[str, bool] = {}
    for episode in (episode for score in scores for episode in score.episodes):
        for key, value in numbers(episode.info).items():
            is_flag[key] = is_flag.get(key, True) and isinstance(value, bool)
    return [f"info/{key}" for key in is_flag if is_flag[key]]


def _shaded(estimates: Sequence[Estimate | None], mode: str) -> Column:
    means = [it.mean for it in estimates if it] or [0]
    least, most = min(means), max(means)
    shades = _SHADES if mode == "max" else _SHADES[::-1]
    decimals = max(0, 2 - math.floor(math.log10(max(-least, most) or 1)))  # three digits of the largest
    cells = []
    for entry in estimates:
        if entry is None:
            cells.append(Text("-"))
            continue
        _, mean, _, high = entry
        text = f"{mean:z.{decimals}f}"
        if high is not None:
            text += f" \N{PLUS-MINUS SIGN} {high - mean:.{decimals}f}"
        if least == most:
            cells.append(Text(text))
        else:
            shade = shades[round((mean - least) / (most - least) * (len(_SHADES) - 1))]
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
