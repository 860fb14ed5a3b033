"""Naming a sweep's winner: its `best.yaml` and, for a population, the schedule that led there."""

import json
import logging
import math
from pathlib import Path

from etude.analysis.differences import flat_settings_of, own_setting
from etude.analysis.likeness import objective_for
from etude.analysis.metrics import score, warn_of_mixed_lessons
from etude.analysis.run import Run, of_behavior
from etude.errors import EtudeError
from etude.runs.files import write_whole
from etude.runs.folder import SCHEDULE, RunFolder
from etude.runs.rows import Row
from etude.settings import Settings, dump, for_saving
from etude.sweeps.standings import ranked
from etude.sweeps.state import Combination, SweepClaim, SweepState
from etude.text.messages import first_few
from etude.training.starting import starting_from

log = logging.getLogger(__name__)


def save_winner(state: SweepState, claim: SweepClaim) -> Combination:
    metric, mode = state.plan.objective
    finished = [it for it in ranked(state.combinations, mode) if it.outcome == "finished"]
    missing = _missing(state)
    if not finished:
        raise EtudeError(
            f"No combination finished with a value of {metric} for every seed. "
            f"{claim.record} has each trial's error. {missing}".strip()
        )
    folders = [RunFolder(claim.folder.path / trial.name) for it in finished for trial in it.trials]
    runs = [of_behavior(Run(it.path), state.plan.behavior) for it in folders if it.is_run()]
    key = state.plan.key
    objective_for(runs, key, mode)
    warn_of_mixed_lessons([it for run in runs if (it := score(run, key))], key)
    settings = state.plan.settings(finished[0].values)
    if runs and (sources := _initial_policies(runs[0], settings)):
        settings = starting_from(settings, sources)
    caveat = missing and f"The winner is provisional. {missing}"
    if caveat:
        log.warning("%s", caveat)
    claim.confirm()
    notes = [caveat] if caveat else []
    if state.plan.sweep.population:
        rows = _schedule(state, finished[0], claim.folder.path)
        claim.schedule.path.mkdir(exist_ok=True)
        write_whole(claim.schedule.results, "".join(f"{json.dumps(row)}\n" for row in rows).encode())
        notes.append(f"These are the winner's last values. The folder {SCHEDULE} has those that led there.")
    write_whole(claim.best, ("".join(f"# {it}\n" for it in notes) + dump(for_saving(settings))).encode())
    return finished[0]


def _initial_policies(run: Run, settings: Settings) -> dict[str, Path]:
    """The very checkpoints that a trial's behaviors began from."""
    flat = flat_settings_of(run)
    sources = {name: own_setting(of_behavior(run, name), flat, "init_path") for name in settings.trained}
    return {name: Path(source) for name, source in sources.items() if source}


def _missing(state: SweepState) -> str:
    names = [trial.name for trial in state.cut_short()]
    if not names:
        return ""
    return (
        f"A fault of the machine or a crash left these trials missing: {first_few(names)}. "
        "Once it is fixed, --resume runs them again."
    )


def _schedule(state: SweepState, winner: Combination, folder: Path) -> list[Row]:
    """The rows of the members that a winner descends from, for the ranked behavior and the first seed."""

    def rows(number: int, after: float, until: float) -> list[Row]:
        run = RunFolder(folder / state.combinations[number].trials[0].name)
        own = of_behavior(Run(run.path), state.plan.behavior).results if run.is_run() else []
        return [row | {"member": number} for row in own if after < row.get("timesteps_total", 0) <= until]

    later: list[Row] = []
    number, until = winner.number, math.inf
    for it in reversed(state.exploits):
        if it.member == number and it.steps < until:
            later = rows(number, max(it.steps, it.source_steps), until) + later
            number, until = it.source, it.source_steps
    return rows(number, 0, until) + later
