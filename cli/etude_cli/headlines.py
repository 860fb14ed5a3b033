"""The few results that say how a behavior is doing, for every display of a run."""

from collections.abc import Mapping

from rich.table import Table

from etude.analysis.behaviors import apart
from etude.analysis.listing import steps_of
from etude.analysis.metrics import finite
from etude.analysis.run import Run, rows_of
from etude_cli import answers
from etude_cli.answers import plain
from etude_cli.numbers import number, of_games

_REWARDS = {"Reward": "episode_reward_last100", "Evaluation": "evaluation/episode_reward_mean"}


def latest_values(run: Run) -> dict[str, float]:
    """The last finite value of each key."""
    return {key: value for row in rows_of(run) for key, value in row.items() if finite(value) is not None}


def summary_table(run: Run) -> Table | None:
    """A row for each behavior. A lone one gets none, unless it has the results of games."""
    parts = apart(run)
    values = [latest_values(part) for part in parts]
    if not parts[1:] and not of_games(values[0]):
        return None
    rows = [_cells(part, own) for part, own in zip(parts, values, strict=True)]
    headings = tuple({heading: None for row in rows for heading in row})
    table = answers.table("Behavior", *headings, numeric=headings)
    if "Reward" in headings:
        table.title, table.title_justify = plain("Reward is over the last 100 episodes."), "left"
    for name, row in zip(run.behaviors, rows, strict=True):
        table.add_row(plain(name), *(row.get(heading, "-") for heading in headings))
    return table


def _cells(run: Run, values: Mapping[str, float]) -> dict[str, str]:
    rewards = {heading: number(values[key]) for heading, key in _REWARDS.items() if key in values}
    return {"Steps": f"{steps_of(run) or 0:,}", **rewards, **of_games(values)}
