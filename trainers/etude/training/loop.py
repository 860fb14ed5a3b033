"""The one loop. It names no algorithm.

`Loop.state` is replaced only when an iteration or a result is complete. A signal or a fault may strike
anywhere else: the work in hand is dropped, and the state that is saved is always a whole one.
"""

import logging
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from time import perf_counter
from types import MappingProxyType
from typing import Any

from etude.analysis import Run
from etude.errors import EtudeError, TrainingError
from etude.inference.export import to_onnx
from etude.machine import usable_cores
from etude.runs.files import write_whole
from etude.runs.results import ResultWriter
from etude.runs.status import State
from etude.sampling.records import Request
from etude.training.interrupts import Interrupted
from etude.training.parts import Parts
from etude.training.reporting import crossed
from etude.training.state import Period, RunState

log = logging.getLogger(__name__)

_SLOW_STEP_SECONDS = 200e-6  # a round trip to a worker costs about half of this


class Loop:
    def __init__(self, parts: Parts, state: RunState, on_result: Callable[[Mapping[str, Any]], None]) -> None:
        self.parts = parts
        self.state = state
        self._on_result = on_result
        self._behavior = parts.settings.behavior
        self._writer = self._open_writer()
        self._saved: RunState | None = None
        self._saved_at = state.totals.steps, perf_counter()
        self._advised = False

    def run(self, already_saved: bool) -> None:
        """Train to the end. Whatever stops it, the last whole state is saved before the exception goes on."""
        parts = self.parts
        try:
            if already_saved:
                self._saved = self.state
                self._write_status("running", None)
            else:
                self._save()
            parts.callbacks.call("on_train_start", Run(parts.storage.folder.path), self.state.totals.steps)
            self.state = self.state._replace(callbacks=parts.callbacks.get_state(self.state.totals.steps))
            while not self.state.finished:
                parts.interrupter.check()
                if self._result_is_due():
                    self._report()
                elif self._checkpoint_is_due():
                    self._save()
                else:
                    self._iterate()
        except BaseException as error:
            parts.interrupter.saving = True
            self._stop_early(parts.interrupter.request or error)
            raise
        else:
            parts.interrupter.saving = True
            self._stop("finished", self.state.finished)
        finally:
            self._writer.close()

    def _iterate(self) -> None:
        parts, state, before = self.parts, self.state, self.state.totals.steps
        trainer, curriculum, timers = parts.trainer, parts.curriculum, parts.timers

        started = perf_counter()
        weights, exploration = trainer.acting(state.trainer, before)
        request = Request(weights, exploration, curriculum.distribution, before, trainer.rows)
        rollout, outcomes, position, stepping = parts.sampler.sample(state.position, request)
        sampled = perf_counter()
        learner, losses = trainer.learn(state.trainer, rollout, before)
        learned = perf_counter()
        timers.add("sample", sampled - started)
        timers.add("sample/environment", stepping, rollout.rewards.size)
        timers.add("learn", learned - sampled)

        episodes = [outcome.episode for outcome in outcomes]
        totals = state.totals.after(rollout.rewards.size, episodes)
        if not math.isfinite(sum(losses.values())):
            raise TrainingError(
                f"Learning on {parts.settings.env_settings.env} gave a non-finite loss at step "
                f"{totals.steps}, with parameters such as {position.histories[0].draw.values}: {losses}. "
                "Try a lower learning_rate, normalize: true, or smaller rewards."
            )
        if curriculum.advance(outcomes, totals.steps / self._behavior.max_steps):
            position = parts.sampler.begin(curriculum.distribution, totals.steps, after=position)
        callbacks = state.callbacks
        if episodes and parts.callbacks.defines("on_episode_end"):
            parts.callbacks.episodes_ended(episodes, totals.steps)
            callbacks = parts.callbacks.get_state(totals.steps)
        period = state.period.after(episodes, losses, sampled - started, learned - sampled)
        parts.interrupter.check()
        self.state = RunState(
            totals, period, learner, position, curriculum.get_state(), callbacks, state.rows, state.best
        )

    def _result_is_due(self) -> bool:
        before, steps = self.state.period.first_step, self.state.totals.steps
        return crossed(before, steps, self._behavior.summary_freq) or steps >= self._behavior.max_steps

    def _report(self) -> None:
        """Evaluation, callbacks, stop rules, then every writer, so that all outputs hold the same values."""
        parts, state, steps = self.parts, self.state, self.state.totals.steps
        evaluation = parts.reporter.evaluate(state)
        with parts.timers.timing("report"):
            row = parts.reporter.row(state) | evaluation
            period = Period(steps, row["time_total_s"])
            row = parts.callbacks.edit(row, steps)
            finished = parts.reporter.reason_to_stop(row, steps)
            row["done"] = finished is not None
            self._writer.write(row)
            parts.callbacks.call("on_result_logged", MappingProxyType(row), steps)
            self.state = state._replace(
                period=period,
                callbacks=parts.callbacks.get_state(steps),
                rows=self._writer.rows,
                best=parts.reporter.best_after(row, state),
                finished=finished,
            )
            self._on_result(row)
            self._advise_workers()

    def _checkpoint_is_due(self) -> bool:
        steps, moment = self._saved_at
        minutes = self.parts.settings.checkpoint_settings.checkpoint_minutes
        if self.state.totals.steps == steps:
            return False
        by_steps = crossed(steps, self.state.totals.steps, self._behavior.checkpoint_interval)
        return by_steps or 0 < minutes * 60 <= perf_counter() - moment

    def _save(self) -> None:
        parts, state, stopping = self.parts, self.state, self.parts.interrupter.saving
        parts.interrupter.saving = True
        with parts.timers.timing("checkpoint"):
            self._writer.sync()
            parts.storage.exact &= parts.sampler.exact
            path = parts.storage.save(state)
        self._saved, self._saved_at = state, (state.totals.steps, perf_counter())
        self._write_status("running", None)
        parts.interrupter.saving = stopping
        if state.totals.steps:
            parts.callbacks.call("on_checkpoint", path, state.totals.steps)
            self._saved = self.state = state._replace(callbacks=parts.callbacks.get_state(state.totals.steps))

    def _stop(self, status: State, reason: str | None) -> None:
        parts, folder = self.parts, self.parts.storage.folder
        parts.curriculum.set_state(self.state.curriculum)  # it may have moved on in a dropped iteration
        try:
            if self._saved is not self.state:
                self._save()
            if self._writer.rows != self.state.rows:
                self._writer.close()
                self._writer = self._open_writer()
            with parts.timers.timing("export"):
                write_whole(
                    folder.onnx(parts.settings.behavior_name), to_onnx(parts.storage.policy(self.state))
                )
        except (OSError, EtudeError) as error:
            with suppress(OSError):
                self._write_status("failed", _first_line(error))
            raise
        self._write_status(status, reason)
        parts.callbacks.call("on_train_end", Run(folder.path), self.state.totals.steps)

    def _stop_early(self, cause: BaseException) -> None:
        if isinstance(cause, KeyboardInterrupt):
            self._stop("interrupted", cause.reason if isinstance(cause, Interrupted) else "KeyboardInterrupt")
            return
        try:
            self._stop("failed", _first_line(cause))
        except (OSError, EtudeError) as error:
            if str(error) != str(cause):  # the first cause is the one to report
                log.warning("While stopping: %s", error)

    def _open_writer(self) -> ResultWriter:
        return ResultWriter(self.parts.storage.folder, self.parts.settings.behavior_name, self.state.rows)

    def _write_status(self, status: State, reason: str | None) -> None:
        self.parts.storage.write_status(
            status, reason, self.state.totals.steps, self.parts.curriculum.lessons()
        )

    def _advise_workers(self) -> None:
        timers, own, cores = self.parts.timers, self.parts.settings.env_settings, usable_cores()
        stepping = timers.total("sample/environment")
        dominates = stepping > (timers.total("sample") + timers.total("learn")) / 2
        slow = stepping * own.num_envs > _SLOW_STEP_SECONDS * cores * self.state.totals.steps
        if dominates and slow and cores > 1 and not (own.num_workers or self._advised):
            self._advised = True
            flags = f"--num-workers {min(cores, own.num_envs)}"
            if own.num_envs == 1:
                flags = f"--num-envs {cores} --num-workers {cores}"
            log.info("Stepping the environments takes most of the time. %s may be faster.", flags)


def _first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0] or type(error).__name__
