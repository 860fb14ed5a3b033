"""The schedule that a population found: the results of the members that a winner descends from."""

import math
from pathlib import Path

from etude.analysis.run import Run, of_behavior
from etude.runs.folder import RunFolder
from etude.runs.rows import Row
from etude.sweeps.state import Combination, SweepState


def schedule(record: SweepState, winner: Combination, folder: Path) -> list[Row]:
    """Of the ranked behavior and the first seed. Each row names its `member`."""

    def rows(number: int, after: float, until: float) -> list[Row]:
        run = RunFolder(folder / record.combinations[number].trials[0].name)
        own = of_behavior(Run(run.path), record.plan.behavior).results if run.is_run() else []
        return [row | {"member": number} for row in own if after < row.get("timesteps_total", 0) <= until]

    later: list[Row] = []
    number, until = winner.number, math.inf
    for it in reversed(record.exploits):
        if it.member == number and it.steps < until:
            later = rows(number, max(it.steps, it.source_steps), until) + later
            number, until = it.source, it.source_steps
    return rows(number, 0, until) + later
