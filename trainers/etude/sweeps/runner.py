"""The sweep's loop: start jobs while there is room, and ask the scheduler at each combination's pause."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from etude.analysis.behaviors import apart
from etude.analysis.groups import POPULATION
from etude.analysis.metrics import reduce_values, score, why_no_value
from etude.analysis.run import Run, last_row, of_behavior
from etude.errors import SettingsError
from etude.runs.claim import Claim
from etude.runs.folder import RunFolder
from etude.sweeps.jobs import Executor, Exit, Job, JobResult, Running
from etude.sweeps.scheduler import Arrival, Scheduler
from etude.sweeps.state import Combination, SweepClaim, SweepState, Trial
from etude.training.inheriting import inherit
from etude.training.interrupts import Interrupter
from etude.training.provenance import Invocation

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
        state: SweepState,
        scheduler: Scheduler,
        executor: Executor,
        invocation: Invocation,
    ) -> None:
        self.state = state
        self.running: dict[str, tuple[_Task, Running]] = {}  # by the trial's name
        self._claim = claim
        self._plan = state.plan
        self._scheduler = scheduler
        self._executor = executor
        self._invocation = invocation
        self._ready = deque(it for it in state.combinations if not it.outcome)  # to go on, given room
        self._waiting: deque[_Task] = deque()
        self._restarts: dict[str, list[int]] = {}  # the checkpoints gone on from, by the trial's name
        self._dealt: Counter[str] = Counter()  # jobs so far, by GPU

    def run(self, interrupter: Interrupter, watch: Callable[["SweepRunner"], None]) -> None:
        """Finish the sweep. Whatever stops it, every running trial is saved before the exception goes on."""
        interrupter.saving = True  # a request to stop waits for the top of the loop
        try:
            self._save()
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
            self._claim.save(self.state)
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
            elif self._ready:
                self._advance(self._ready.popleft())
            elif (values := self._scheduler.propose()) is not None:
                self._advance(self.state.add(values))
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
        """Queue what the combination needs to reach its next pause or, if it is there, have it judged."""
        tasks = self._tasks(combination)
        busy = {*self.running, *(task.trial.name for task in self._waiting)}
        if due := [task for task in tasks if task.trial.name in busy or not self._has_arrived(task)]:
            self._waiting.extend(task for task in due if task.trial.name not in busy)
        else:
            going_on = self._scheduler.decide(combination, self._arrival(combination, tasks))
            self._ready.extendleft(reversed(going_on))
        self._save()

    def _save(self) -> None:
        """A decision is saved before it is carried out, so that a resume can finish what a kill cut short."""
        self._claim.save(self.state)
        for exploit in (it for it in self.state.exploits if not it.copied):
            member, source = (self.state.combinations[it] for it in (exploit.member, exploit.source))
            for task, trial in zip(self._tasks(member), source.trials, strict=False):
                claim = Claim(self._claim.results_dir, task.job.settings.checkpoint_settings.run_id)
                inherit(claim, RunFolder(self._claim.folder.path / trial.name), task.job.settings)
            exploit.copied = True
            self._claim.save(self.state)

    def _tasks(self, combination: Combination) -> list[_Task]:
        try:
            settings = self._plan.settings(combination.values)
        except SettingsError as error:  # a search can join values that were each fine alone
            for trial in combination.trials:
                self._fail(trial, str(error))
            return []
        behavior = self._plan.behavior
        max_steps = settings.behaviors[behavior].max_steps if behavior else settings.max_steps
        labels = {POPULATION + key: value for key, value in combination.values.items()}
        tasks = []
        for trial in combination.trials:
            own = settings.changed("env_settings", seed=trial.seed).changed(
                "checkpoint_settings",
                results_dir=str(self._claim.results_dir),
                run_id=f"{self._claim.run_id}/{trial.name}",
                resume=True,
            )
            job = Job(
                own,
                self._executor.cores,
                self._plan.key,
                self._scheduler.next_pause(combination, max_steps),
                invocation=self._invocation,
                behavior=behavior,
                labels=labels if self._plan.sweep.population else {},
            )
            tasks.append(_Task(combination, trial, job))
        return tasks

    def _has_arrived(self, task: _Task) -> bool:
        if task.trial.error or not task.job.folder.is_run():
            return bool(task.trial.error)
        status = Run(task.job.folder.path).status
        return status == "finished" or (status == "interrupted" and task.job.paused_row() is not None)

    def _arrival(self, combination: Combination, tasks: list[_Task]) -> Arrival | None:
        """None if the combination has ended, and it then has its outcome."""
        for _, trial, job in tasks:
            self._read_progress(trial, job.folder)
            if trial.value is None and not trial.error:
                self._fail(trial, why_no_value([of_behavior(Run(job.folder.path), job.behavior)], job.metric))
        has_failed = any(trial.error for trial in combination.trials)
        if has_failed or tasks[0].job.pause is None:
            combination.outcome = "failed" if has_failed else "finished"
            return None
        # A run that ended before the pause counts with its last value.
        rows = [job.paused_row() or {job.metric: trial.value} for _, trial, job in tasks]
        mean = reduce_values((row[self._plan.key] for row in rows), "avg")
        assert mean is not None
        finished = [Run(task.job.folder.path).status == "finished" for task in tasks]
        return Arrival(mean, [row.get("timesteps_total", 0) for row in rows], finished)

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
