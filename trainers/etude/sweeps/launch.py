"""Starting or resuming a sweep, and naming its winner."""

import json
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from etude.analysis.differences import flat_settings_of, own_setting
from etude.analysis.likeness import objective_for
from etude.analysis.metrics import score, warn_of_mixed_lessons
from etude.analysis.run import Run, of_behavior
from etude.cluster.connection import connected
from etude.cluster.shipping import pack
from etude.errors import EtudeError, RunStateError, SettingsError, TrainingError
from etude.host.cores import usable_cores
from etude.host.ram import memory_bytes
from etude.inference.evaluation import opponent_of
from etude.inference.players import find_player
from etude.inference.saved import find_policy
from etude.runs.code_copy import warn_of_changes
from etude.runs.files import write_whole
from etude.runs.folder import LOCATION, SCHEDULE, RunFolder
from etude.runs.location import record_location
from etude.runs.locks import is_locked
from etude.runs.search import walk_runs
from etude.settings import Settings, differences, dump, for_saving
from etude.settings.loading import load_saved
from etude.sweeps.checking import check
from etude.sweeps.gpus import gpus_to_deal, learns_on_gpus
from etude.sweeps.jobs import Executor, JobProcess
from etude.sweeps.lineage import schedule
from etude.sweeps.plan import Plan
from etude.sweeps.population import Population
from etude.sweeps.runner import SweepRunner
from etude.sweeps.scheduler import Scheduler
from etude.sweeps.standings import ranked
from etude.sweeps.state import Combination, SweepClaim, SweepState
from etude.text.messages import first_few
from etude.training.interrupts import Interrupter
from etude.training.provenance import Invocation, copy_files
from etude.training.starting import starting_from

log = logging.getLogger(__name__)

_SECONDS_TO_SAVE = 30  # for the trials of a sweep that was killed a moment ago


def launch_sweep(
    plan: Plan | None,
    claim: SweepClaim,
    *,
    invocation: Invocation | None = None,
    force: bool = False,
    resume: bool = False,
    seeds: int | None = None,
    retry_failed: bool = False,
    jobs: int | None = None,
    ray: str | None = None,
    gpus: Sequence[str] | None = None,
    interrupter: Interrupter | None = None,
    watch: Callable[[SweepRunner], None] = lambda runner: None,
) -> Combination:
    """Run every trial that is left, save `best.yaml`, and return the winner.

    Only a resume needs no plan. It may raise the number of `seeds`, and `retry_failed` trials.
    """
    if force and resume:
        log.warning("Both resuming and --force were asked for. Resuming wins.")
    with claim.if_it_exists(), _saying_once():
        existed = claim.exists()
        record = _resumed(plan, claim, seeds, retry_failed) if resume else _new(plan, claim, force)
        plan = record.plan
        invocation = invocation or Invocation()
        if resume:
            warn_of_changes(claim.folder.path)
            invocation = replace(invocation, configs=None)  # it keeps the settings that it began with
        invocation = invocation.of(claim.folder.path)
        if ray:  # the code is sent now, and without its repository
            invocation = replace(invocation, git=invocation.git_state())
        examples, memory = check(plan, is_local=not ray)
        if not resume:
            _refuse_to_start_from_itself(examples, claim)
            _check_players(examples, claim, is_local=not ray)
        scheduler = _scheduler(record)
        if not record.combinations:
            for values in scheduler.first_values():
                record.add(values)
        with _executor(plan, examples, memory, claim.results_dir, jobs, ray, gpus) as executor:
            claim.hold()
            if claim.exists() != existed:
                raise RunStateError(f"Another process has just started the sweep '{claim.run_id}'.")
            _wait_for_trials(claim.folder.path)
            try:
                if not resume:
                    claim.trash()
                claim.create()
                claim.save(record)
                record_location(claim.folder.path / LOCATION, claim.folder.path)
                copy_files(claim.folder.path, invocation)
                _announce(record, claim, executor)
                runner = SweepRunner(claim, record, scheduler, executor, invocation)
                runner.run(interrupter or Interrupter(), watch)
                return _save_winner(record, claim)
            except OSError as error:
                raise TrainingError(
                    f"The sweep in {claim.folder.path} cannot go on: {error}. Fix that and use --resume."
                ) from error


def _scheduler(record: SweepState) -> Scheduler:
    sweep = record.plan.sweep
    if sweep.trials or sweep.early_stopping:
        from etude.sweeps.search import Search  # which needs Optuna

        return Search(record)
    return Population(record) if sweep.population else Scheduler(record)


def _new(plan: Plan | None, claim: SweepClaim, force: bool) -> SweepState:
    if claim.exists() and not force:
        raise RunStateError(
            f"The sweep '{claim.run_id}' already exists in {claim.results_dir}. Finish it with --resume, "
            "replace it with --force, or choose another --run-id."
        )
    assert plan is not None
    return SweepState(plan)


def _resumed(plan: Plan | None, claim: SweepClaim, seeds: int | None, retry_failed: bool) -> SweepState:
    if not claim.exists():
        raise RunStateError(f"There is no sweep '{claim.run_id}' in {claim.results_dir} to resume.")
    record = SweepState.read(claim.record)
    record.reopen(retry_failed)
    sweep = record.plan.sweep
    if seeds and seeds > sweep.seeds:
        if sweep.population:
            raise SettingsError("A population cannot gain seeds, since its old ones chose its course.")
        record.add_seeds(seeds)
    elif seeds and seeds < sweep.seeds and not plan:
        raise SettingsError(f"The sweep has {sweep.seeds} seeds, and --seeds can only raise that number.")
    if changed := plan and _changes(record.plan, plan):
        log.warning("A sweep keeps the settings it began with. These now differ: %s.", ", ".join(changed))
    return record


def _changes(before: Plan, now: Plan) -> list[str]:
    if list(before.configs) != list(now.configs):
        return ["the list of configs"]
    pairs = zip(before.configs.values() or [before.config], now.configs.values() or [now.config], strict=True)
    keys = (key for old, new in pairs for key in differences(load_saved(old), load_saved(new)))
    return [key for key in dict.fromkeys(keys) if key != "import_paths"]


def _refuse_to_start_from_itself(examples: Sequence[Settings], claim: SweepClaim) -> None:
    for source in {source for settings in examples for source in settings.initial_policies.values()}:
        if find_policy(source, claim.results_dir)[0].is_relative_to(claim.folder.path):
            raise RunStateError(f"A sweep cannot start from its own trial {source}. Choose another --run-id.")


def _check_players(examples: Sequence[Settings], claim: SweepClaim, is_local: bool) -> None:
    """Find each fixed player and opponent now, and not once in every trial."""
    named = {
        (text, it.import_paths)
        for it in examples
        for name, own in it.behaviors.items()
        if (text := own.policy or (opponent_of(it, name) if it.evaluation else None))
    }
    for text, import_paths in sorted(named):
        checkpoint = find_player(text, str(claim.results_dir), import_paths=import_paths).checkpoint
        if checkpoint and checkpoint.is_relative_to(claim.folder.path):
            raise RunStateError(f"A sweep cannot play its own trial {text}. Choose another --run-id.")
        if checkpoint and not (is_local or Path(text).is_absolute()):
            raise SettingsError(
                f"With --ray, the run {text} is not sent to the nodes to play. Name it by an absolute path "
                "that every node can read."
            )


@contextmanager
def _executor(
    plan: Plan,
    examples: Sequence[Settings],
    memory: int,
    results_dir: Path,
    jobs: int | None,
    ray: str | None,
    gpus: Sequence[str] | None,
) -> Iterator[Executor]:
    needed = max(max(it.threads or 1, it.env_settings.num_workers) for it in examples)
    most = plan.count * len(plan.seeds)
    if ray:
        if gpus is not None:
            raise SettingsError("With --ray the cluster deals out its GPUs. Leave out --gpus.")
        if any(it.env_settings.ray for it in examples):
            raise SettingsError(
                "With --ray each trial runs on one node. Remove env_settings.ray from the config."
            )
        if any(len(set(it.initial_policies.values())) > 1 for it in examples):
            raise SettingsError("With --ray, all behaviors that have an init_path need the same one.")
        code = pack(examples, results_dir)
        with connected(ray, needed * min(jobs or 1, most)):
            from etude.sweeps.remote import executor_on_cluster

            executor = executor_on_cluster(examples, code, jobs, needed)
            yield executor._replace(jobs=min(executor.jobs, most))
    else:
        fit, dealt = max(1, usable_cores() // needed), gpus_to_deal(gpus, examples)
        if dealt and (gpus or learns_on_gpus(examples)):
            fit = min(fit, len(dealt))
        in_memory = memory_bytes() // memory
        jobs = min(jobs or min(fit, in_memory), most)
        if jobs > in_memory:
            log.warning("Memory has room for only %d of the largest trials at once. Lower --jobs.", in_memory)
        yield Executor(JobProcess, jobs, max(1, usable_cores() // jobs), dealt)


def _wait_for_trials(folder: Path) -> None:
    deadline = time.monotonic() + _SECONDS_TO_SAVE
    for path in walk_runs(folder):
        while is_locked(RunFolder(path)):
            if time.monotonic() > deadline:
                raise RunStateError(f"Another process is training in {path}. Stop it first.")
            time.sleep(0.1)


def _announce(record: SweepState, claim: SweepClaim, executor: Executor) -> None:
    to_come = (record.plan.count - len(record.combinations)) * len(record.plan.seeds)
    total = to_come + sum(len(it.trials) for it in record.combinations)
    ended = sum(
        bool(combination.outcome or trial.error) or _has_finished(RunFolder(claim.folder.path / trial.name))
        for combination in record.combinations
        for trial in combination.trials
    )
    left = f"{total - ended} of {total} trials left" if ended else f"{total} trials"
    log.info(
        "Sweep '%s': %s, %d at a time, ranked by %s.",
        claim.run_id,
        left,
        executor.jobs,
        record.plan.objective,
    )


def _has_finished(folder: RunFolder) -> bool:
    return folder.is_run() and Run(folder.path).status == "finished"


def _save_winner(record: SweepState, claim: SweepClaim) -> Combination:
    metric, mode = record.plan.objective
    finished = [it for it in ranked(record.combinations, mode) if it.outcome == "finished"]
    missing = _missing(record)
    if not finished:
        raise EtudeError(
            f"No combination finished with a value of {metric} for every seed. "
            f"{claim.record} has each trial's error. {missing}".strip()
        )
    folders = [RunFolder(claim.folder.path / trial.name) for it in finished for trial in it.trials]
    runs = [of_behavior(Run(it.path), record.plan.behavior) for it in folders if it.is_run()]
    key = record.plan.key
    objective_for(runs, key, mode)
    warn_of_mixed_lessons([it for run in runs if (it := score(run, key))], key)
    settings = record.plan.settings(finished[0].values)
    if runs and (sources := _initial_policies(runs[0], settings)):
        settings = starting_from(settings, sources)
    caveat = missing and f"The winner is provisional. {missing}"
    if caveat:
        log.warning("%s", caveat)
    claim.confirm()
    notes = [caveat] if caveat else []
    if record.plan.sweep.population:
        rows = schedule(record, finished[0], claim.folder.path)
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


def _missing(record: SweepState) -> str:
    names = [trial.name for trial in record.cut_short()]
    if not names:
        return ""
    return (
        f"A fault of the machine or a crash left these trials missing: {first_few(names)}. "
        "Once it is fixed, --resume runs them again."
    )


@contextmanager
def _saying_once() -> Iterator[None]:
    """Every combination's settings are read and probed anew, and most of their warnings are the same."""
    said: set[str] = set()

    def is_new(entry: logging.LogRecord) -> bool:
        new = entry.getMessage() not in said
        said.add(entry.getMessage())
        return new

    loggers = [logging.getLogger(f"etude.{name}") for name in ("settings.loading", "sweeps.checking")]
    for logger in loggers:
        logger.addFilter(is_new)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(is_new)
