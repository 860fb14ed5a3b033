"""A contest's rows as a table: columns for people, Markdown, or CSV."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from etude.analysis.estimates import Estimate
from etude.core.measure_names import GROUP_REWARD
from etude.runs.rows import csv_line
from etude.scoring.contest import Contest
from etude.scoring.grid import Grid
from etude.scoring.rows import Row, compared
from etude.scoring.score import REWARD, TEAM_KEYS, Score, zero_if_absent
from etude.text.markup import markdown_table

_TEAM_MODES = {"draw_rate": None, "loss_rate": "min"}


class Column(NamedTuple):
    heading: str
    cells: Sequence[str]
    means: Sequence[float | None] = ()
    mode: str | None = None  # which way is better, if that is known


@dataclass(frozen=True)
class Table:
    contests: Sequence[Contest]  # for each behavior
    grid: Grid
    blocks: Sequence[Sequence[Row]]  # for each of those, each combination
    flags: Sequence[str]  # the `info/` keys that are true or false

    @classmethod
    def of(cls, contests: Sequence[Contest], grid: Grid, scores: Sequence[Sequence[Score]]) -> "Table":
        """`scores` are in the order of `blocks`."""
        zeros = zero_if_absent(score for own in scores for score in own)
        combinations = len(scores) // len(contests)
        blocks = [compared(contests[place // combinations], own, zeros) for place, own in enumerate(scores)]
        return cls(contests, grid, blocks, [key for key in zeros if key.startswith("info/")])

    @property
    def contest(self) -> Contest:
        """The first. They all have the same task and objective."""
        return self.contests[0]

    def by_behavior(self) -> list["Table"]:
        size = len(self.blocks) // len(self.contests)
        return [
            replace(self, contests=[contest], blocks=self.blocks[place * size : (place + 1) * size])
            for place, contest in enumerate(self.contests)
        ]

    @property
    def rows(self) -> list[Row]:
        return [row for block in self.blocks for row in block]

    @property
    def compares(self) -> bool:
        return any(len(contest.players) > 1 for contest in self.contests)

    def labels(self) -> list[Column]:
        """What tells the rows apart."""
        rows = self.rows
        values = [Column(name, [value_text(row.parameters[name]) for row in rows]) for name in self.grid]
        if self.contest.named_behavior:
            values.insert(0, Column("Behavior", [str(row.behavior) for row in rows]))
        return [*values, Column("Run", [row_title(row) for row in rows])] if self.compares else values

    def measures(self) -> dict[str, Column]:
        """By key: the reward, the metric and its differences, teams' results, flags and reported measures."""
        rows, (metric, mode) = self.rows, self.contest.objective
        rewards = [row.reward for row in rows]
        columns = {REWARD: self._numbers("Reward", rewards, mode if metric == REWARD else "max")}
        if metric != REWARD:
            columns[metric] = self._numbers(metric, [row.value for row in rows], mode)
        if self.compares:
            gaps = [None if row.is_baseline else row.difference for row in rows]
            columns["difference"] = self._numbers("Difference", gaps, sign="+")
        for key in TEAM_KEYS:
            estimates = [row.of_teams.get(key) for row in rows]
            if key not in columns and any(estimates):
                columns[key] = self._numbers(key, estimates, _TEAM_MODES.get(key, "max"))
        for key in (*self.flags, *self.contest.task.reported):
            if key not in columns and key not in ("reward", GROUP_REWARD):
                means = [_bare(row.results.get(key)) for row in rows]
                columns[key] = self._numbers(key, means, "max" if key in self.flags else None)
        return columns

    def markdown(self) -> bytes:
        labels, measures = self.labels(), self.measures().values()
        headings = [column.heading for column in (*labels, *measures)]
        body = zip(*(column.cells for column in (*labels, *measures)), strict=True)
        return markdown_table([headings, *body], len(labels)).encode()

    def csv(self) -> bytes:
        return b"".join(map(csv_line, self._csv_rows()))

    def _numbers(
        self, heading: str, estimates: Sequence[Estimate | None], mode: str | None = None, sign: str = "-"
    ) -> Column:
        means = [it.mean if it else None for it in estimates]
        sizes = [abs(mean) for mean in means if mean] or [0]
        # Players may lie far apart, and the worst must not round away what the others differ by.
        places = decimals(max(min(sizes), max(sizes) / 100) if self.compares else max(sizes))

        def cell(of: Estimate) -> str:
            margin = "" if of.high is None else f" \N{PLUS-MINUS SIGN} {of.high - of.mean:.{places}f}"
            return f"{of.mean:{sign}z.{places}f}{margin}"

        return Column(heading, [cell(it) if it else "-" for it in estimates], means, mode)

    def _csv_rows(self) -> Iterator[list[object]]:
        rows, metric = self.rows, self.contest.objective.metric
        others = {
            key: None for row in rows for key in row.results if key not in (metric, "episodes_this_iter")
        }
        named = ["behavior"] if self.contest.named_behavior else []
        yield [
            *("run", *named, *(f"parameters/{name}" for name in self.grid), "runs", "episodes"),
            *(metric, "low", "high", "difference", "difference_low", "difference_high", *others),
        ]
        for row in rows:
            estimates = [number for it in (row.value, row.difference) for number in (it or [None] * 4)[1:]]
            counts = row.runs, round(row.results["episodes_this_iter"])
            names = row.name, *(row.behavior for _ in named)
            yield [*names, *row.parameters.values(), *counts, *estimates, *map(row.results.get, others)]


def row_title(row: Row) -> str:
    return row.name if row.runs == 1 else f"{row.name} (mean of {row.runs} seeds)"


def value_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def decimals(size: float) -> int:
    """Enough to show three digits of this number."""
    return max(0, 2 - math.floor(math.log10(abs(size) or 1)))


def _bare(mean: float | None) -> Estimate | None:
    return None if mean is None else Estimate(1, mean, None, None)
