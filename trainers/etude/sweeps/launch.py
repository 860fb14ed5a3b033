"""Starting or resuming a sweep, and choosing where its jobs run."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from etude.analysis.run import Run
from etude.cluster.connection import connected
from etude.cluster.shipping import pack
from etude.errors import RunStateError, SettingsError, TrainingError
from etude.host.cores import usable_cores
from etude.host.ram import memory_bytes
from etude.runs.code_copy import warn_of_changes
from etude.runs.folder import LOCATION, RunFolder
from etude.runs.location import record_location
from etude.runs.locks import is_locked
from etude.runs.search import walk_runs
from etude.settings import Settings, differences
from etude.settings.loading import load_saved
from etude.sweeps.checking import check, check_sources
from etude.sweeps.gpus import gpus_to_deal, learns_on_gpus
from etude.sweeps.jobs import Executor, JobProcess
from etude.sweeps.plan import Plan
from etude.sweeps.population import Population
from etude.sweeps.runner import SweepRunner
from etude.sweeps.scheduler import Scheduler
from etude.sweeps.state import Combination, SweepClaim, SweepState
from etude.sweeps.winner import save_winner
from etude.training.interrupts import Interrupter
from etude.training.provenance import Invocation, copy_files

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
        state = _resumed(plan, claim, seeds, retry_failed) if resume else _new(plan, claim, force)
        plan = state.plan
        invocation = invocation or Invocation()
        if resume:
            warn_of_changes(claim.folder.path)
            invocation = replace(invocation, configs=None)  # it keeps the settings that it began with
        invocation = invocation.of(claim.folder.path)
        if ray:  # the code is sent now, and without its repository
            invocation = replace(invocation, git=invocation.git_state())
        examples, memory = check(plan, is_local=not ray)
        if not resume:
            check_sources(examples, claim, is_local=not ray)
        scheduler = _scheduler(state)
        if not state.combinations:
            for values in scheduler.first_values():
                state.add(values)
        with _executor(plan, examples, memory, claim.results_dir, jobs, ray, gpus) as executor:
            claim.hold()
            if claim.exists() != existed:
                raise RunStateError(f"Another process has just started the sweep '{claim.run_id}'.")
            _wait_for_trials(claim.folder.path)
            try:
                if not resume:
                    claim.trash()
                claim.create()
                claim.save(state)
                record_location(claim.folder.path / LOCATION, claim.folder.path)
                copy_files(claim.folder.path, invocation)
                _announce(state, claim, executor)
                runner = SweepRunner(claim, state, scheduler, executor, invocation)
                runner.run(interrupter or Interrupter(), watch)
                return save_winner(state, claim)
            except OSError as error:
                raise TrainingError(
                    f"The sweep in {claim.folder.path} cannot go on: {error}. Fix that and use --resume."
                ) from error


def _scheduler(state: SweepState) -> Scheduler:
    sweep = state.plan.sweep
    if sweep.trials or sweep.early_stopping:
        from etude.sweeps.search import Search  # which needs Optuna

        return Search(state)
    return Population(state) if sweep.population else Scheduler(state)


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
    state = SweepState.read(claim.record)
    state.reopen(retry_failed)
    sweep = state.plan.sweep
    if seeds and seeds > sweep.seeds:
        if sweep.population:
            raise SettingsError("A population cannot gain seeds, since its old ones chose its course.")
        state.add_seeds(seeds)
    elif seeds and seeds < sweep.seeds and not plan:
        raise SettingsError(f"The sweep has {sweep.seeds} seeds, and --seeds can only raise that number.")
    if changed := plan and _changes(state.plan, plan):
        log.warning("A sweep keeps the settings it began with. These now differ: %s.", ", ".join(changed))
    return state


def _changes(before: Plan, now: Plan) -> list[str]:
    if list(before.configs) != list(now.configs):
        return ["the list of configs"]
    pairs = zip(before.configs.values() or [before.config], now.configs.values() or [now.config], strict=True)
    keys = (key for old, new in pairs for key in differences(load_saved(old), load_saved(new)))
    return [key for key in dict.fromkeys(keys) if key != "import_paths"]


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


def _announce(state: SweepState, claim: SweepClaim, executor: Executor) -> None:
    to_come = (state.plan.count - len(state.combinations)) * len(state.plan.seeds)
    total = to_come + sum(len(it.trials) for it in state.combinations)
    ended = sum(
        bool(combination.outcome or trial.error) or _has_finished(RunFolder(claim.folder.path / trial.name))
        for combination in state.combinations
        for trial in combination.trials
    )
    left = f"{total - ended} of {total} trials left" if ended else f"{total} trials"
    log.info(
        "Sweep '%s': %s, %d at a time, ranked by %s.",
        claim.run_id,
        left,
        executor.jobs,
        state.plan.objective,
    )


def _has_finished(folder: RunFolder) -> bool:
    return folder.is_run() and Run(folder.path).status == "finished"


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
