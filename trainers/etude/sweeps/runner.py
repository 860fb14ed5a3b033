"""The sweep's loop: start jobs while there is room, and judge a combination once all its seeds are in."""

import logging
import math
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from etude.analysis.behaviors import apart
from etude.analysis.metrics import finite, reduce_values, score, why_no_value
from etude.analysis.results import read_results
from etude.analysis.run import Run, last_row, of_behavior
from etude.errors import SettingsError
from etude.runs.folder import RunFolder
from etude.sweeps.jobs import Executor, Exit, Job, JobResult, Running
from etude.sweeps.state import Combination, SweepClaim, SweepState, Trial
from etude.training.interrupts import Interrupter
from etude.training.provenance import Invocation

if TYPE_CHECKING:
    from etude.sweeps.search import Search

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_RESTARTS_FROM_ONE_CHECKPOINT = 10  # where `max_lifetime_restarts` sets no limit


class _Task(NamedTuple):
    combination: Combination
    trial: Trial
    job: Job


class SweepRunner:
    def __init__(
        self,
        claim: SweepClaim,
        record: SweepState,
        search: "Search | None",
        executor: Executor,
        invocation: Invocation,
    ) -> None:
        self.record = record
        self.running: dict[str, tuple[_Task, Running]] = {}  # by the trial's name
        self._claim = claim
        self._plan = record.plan
        self._search = search
        self._executor = executor
        self._invocation = invocation
        self._unopened = deque(it for it in record.combinations if not it.outcome)
        self._waiting: deque[_Task] = deque()
        self._restarts: dict[
            str, list[int]
        ] = {}  # the checkpoint that each went on from, by the trial's name
        self._dealt: Counter[str] = Counter()  # jobs so far, by GPU

    def run(self, interrupter: Interrupter, watch: Callable[["SweepRunner"], None]) -> None:
        """Finish the sweep. Whatever stops it, every running trial is saved before the exception goes on."""
        interrupter.saving = True  # a request to stop waits for the top of the loop
        try:
            while self._fill(interrupter):
                watch(self)
                time.sleep(_POLL_SECONDS)
                for task, result in self._results():
                    if result.exit is Exit.LOST:
                        interrupter.check()
                    self._ended(task, result)
        finally:
            for _, running in self.running.values():
                running.stop()
            while self.running:
                time.sleep(_POLL_SECONDS)
                list(self._results())
            self._claim.save(self.record)
            watch(self)

    def _fill(self, interrupter: Interrupter) -> bool:
        """Start jobs, of earlier combinations first. Return whether any is running."""
        interrupter.check()
        self._claim.confirm()
        while len(self.running) < self._executor.jobs:
            if self._waiting:
                task = self._waiting.popleft()
                task = task._replace(job=task.job._replace(gpu=self._deal_gpu()))
                self.running[task.trial.name] = task, self._executor.start(task.job)
            elif self._unopened:
                self._advance(self._unopened.popleft())
            elif self._search and len(self.record.combinations) < self._plan.count:
                self._advance(self.record.add(self._search.propose(self.record.combinations)))
            else:
                break
            interrupter.check()
        return bool(self.running)

    def _deal_gpu(self) -> str | None:
        """The next in turn, of those with the fewest jobs."""
        if not self._executor.gpus:
            return None
        busy = Counter(task.job.gpu for task, _ in self.running.values())
        gpu = min(self._executor.gpus, key=lambda gpu: (busy[gpu], self._dealt[gpu]))
        self._dealt[gpu] += 1
        return gpu

    def _results(self) -> Iterator[tuple[_Task, JobResult]]:
        """One at a time, so that a trial counts as running until its result is dealt with."""
        for task, running in list(self.running.values()):
            self._claim.confirm()  # polling writes to the trial's folder
            result = running.poll()
            self._read_progress(task.trial, task.job.folder)
            if result:
                del self.running[task.trial.name]
                yield task, result

    def _ended(self, task: _Task, result: JobResult) -> None:
        name = task.trial.name
        if result.exit is Exit.LOST and self._may_restart(task):
            log.warning("Trial %s goes on from its last checkpoint. %s", name, result.message)
            self._waiting.appendleft(task)
            return
        if result.exit is not Exit.DONE:
            self._fail(task.trial, result.message)
        elif not self._has_arrived(task):
            self._fail(task.trial, "Its process ended before its run did.")
        elif task.trial.value is not None:
            metric = self._plan.objective.metric
            log.info("%s: %s %.4g at step %s.", name, metric, task.trial.value, f"{task.trial.steps:,}")
        self._advance(task.combination)

    def _may_restart(self, task: _Task) -> bool:
        """Count a restart, and say whether it is within the limit."""
        limit = task.job.settings.env_settings.max_lifetime_restarts
        restarts = self._restarts.setdefault(task.trial.name, [])
        restarts.append(max(task.job.folder.checkpoint_steps(), default=0))
        if limit == -1:
            return restarts.count(restarts[-1]) <= _RESTARTS_FROM_ONE_CHECKPOINT
        return len(restarts) <= limit

    def _advance(self, combination: Combination) -> None:
        """Queue what the combination needs to reach its next rung or, if it is there, judge it."""
        while not combination.outcome:
            tasks = self._tasks(combination)
            busy = {*self.running, *(task.trial.name for task in self._waiting)}
            due = [task for task in tasks if task.trial.name in busy or not self._has_arrived(task)]
            if due:
                self._waiting.extend(task for task in due if task.trial.name not in busy)
                break
            self._judge(combination, tasks)
        self._claim.save(self.record)

    def _tasks(self, combination: Combination) -> list[_Task]:
        try:
            settings = self._plan.settings(combination.values)
        except SettingsError as error:  # a search can join values that were each fine alone
            for trial in combination.trials:
                self._fail(trial, str(error))
            return []
        ahead = self._plan.rungs[len(combination.rung_means) :]
        behavior = self._plan.behavior
        max_steps = settings.behaviors[behavior].max_steps if behavior else settings.max_steps
        rung = math.ceil(ahead[0] * max_steps) if ahead else None
        tasks = []
        for trial in combination.trials:
            own = settings.env_settings.model_copy(update={"seed": trial.seed})
            job = Job(
                settings.model_copy(update={"env_settings": own}),
                self._executor.cores,
                self._plan.key,
                rung,
                invocation=self._invocation,
                behavior=behavior,
            ).placed(
                results_dir=str(self._claim.results_dir),
                run_id=f"{self._claim.run_id}/{trial.name}",
                resume=True,
            )
            tasks.append(_Task(combination, trial, job))
        return tasks

    def _has_arrived(self, task: _Task) -> bool:
        if task.trial.error or not task.job.folder.is_run():
            return bool(task.trial.error)
        run = Run(task.job.folder.path)
        rows = read_results(run.path, newest_first=True)
        paused = run.status == "interrupted" and any(map(task.job.pauses_at, rows))
        return paused or run.status == "finished"

    def _judge(self, combination: Combination, tasks: list[_Task]) -> None:
        for _, trial, job in tasks:
            self._read_progress(trial, job.folder)
            if trial.value is None and not trial.error:
                self._fail(trial, why_no_value([of_behavior(Run(job.folder.path), job.behavior)], job.metric))
        if any(trial.error for trial in combination.trials):
            combination.outcome = "failed"
        elif tasks[0].job.rung is None:
            combination.outcome = "finished"
        else:
            runs = [Run(task.job.folder.path) for task in tasks]
            mean = reduce_values(map(_value_at_rung, tasks, runs), "avg")
            assert self._search is not None and mean is not None
            stops = self._search.stops(combination, len(combination.rung_means), mean)
            combination.rung_means.append(mean)
            if stops and any(run.status != "finished" for run in runs):
                combination.outcome = "stopped early"
                log.info("Combination %d is stopped early, with a mean of %.4g.", combination.number, mean)
        if self._search and combination.outcome:
            self._search.ended(combination)

    def _read_progress(self, trial: Trial, folder: RunFolder) -> None:
        if folder.is_run():
            run = Run(folder.path)
            steps = sum(last_row(part).get("timesteps_total", 0) for part in apart(run))
            if steps != trial.steps:
                latest = score(of_behavior(run, self._plan.behavior), self._plan.key)
                trial.steps, trial.value = steps, latest.value if latest else None

    def _fail(self, trial: Trial, why: str) -> None:
        trial.error = why or "It gave no reason."  # with no error, it would be queued again
        log.warning("Trial %s failed. %s", trial.name, why)


def _value_at_rung(task: _Task, run: Run) -> float | None:
    """A run that a stop rule ended before the rung counts with its last value."""
    row = next(filter(task.job.pauses_at, read_results(run.path)), None)
    return finite(row[task.job.metric]) if row else task.trial.value
