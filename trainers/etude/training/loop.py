"""The one loop. It names no algorithm.

`Loop.state` is replaced only when an iteration or a result is complete. A signal or a fault may strike
anywhere else: the work in hand is dropped, and the state that is saved is always a whole one.
"""

import math
from collections.abc import Callable, Mapping
from time import perf_counter
from types import MappingProxyType
from typing import Any

from etude.analysis import Run
from etude.core.statistics import Statistics, tally
from etude.errors import SettingsError, TrainingError
from etude.host.ram import collecting_only_new_garbage
from etude.sampling.records import Request
from etude.training.advice import WorkerAdvice
from etude.training.checkpointer import Checkpointer
from etude.training.parts import Parts
from etude.training.reporting import crossed
from etude.training.state import RunState, Summary

_NO_TALLIES: Statistics = {}


class Loop:
    def __init__(self, parts: Parts, state: RunState, on_result: Callable[[Mapping[str, Any]], None]) -> None:
        """`state` is that of the run's newest checkpoint."""
        self.parts = parts
        self.state = state
        self._on_result = on_result
        self._behavior = parts.settings.behavior
        self._checkpointer = Checkpointer(parts, state)
        self._advice = WorkerAdvice(parts.settings.env_settings, parts.timers)

    def run(self) -> None:
        """Train to the end. Whatever stops it, the last whole state is saved before the exception goes on."""
        try:
            with collecting_only_new_garbage(), self.parts.interrupter.deferring(False):
                self._train()
            self.state = self._checkpointer.checkpoint(self.state)
        except SettingsError as error:  # only a later draw or episode has shown it, and the run exists by now
            failure = TrainingError(f"{error}\nThis was after step {self.state.counters.steps} of the run.")
            self._checkpointer.stop_early(self.state, failure)
        except BaseException as error:
            self._checkpointer.stop_early(self.state, error)
        else:
            self._checkpointer.stop(self.state, "finished", self.state.finished)

    def _train(self) -> None:
        parts, steps = self.parts, self.state.counters.steps
        parts.interrupter.check()
        parts.callbacks.call("on_train_start", Run(parts.writer.folder.path), steps)
        self.state = self.state._replace(callbacks=parts.callbacks.get_state(steps))
        while not self.state.finished:
            parts.interrupter.check()
            if self._result_is_due():
                self._report()
            elif self._checkpointer.is_due(self.state.counters.steps):
                self.state = self._checkpointer.checkpoint(self.state)
            else:
                self._iterate()

    def _iterate(self) -> None:
        parts, state, before = self.parts, self.state, self.state.counters.steps
        trainer, curriculum, timers = parts.trainer, parts.curriculum, parts.timers

        started = perf_counter()
        weights, exploration = trainer.acting(state.trainer, before)
        early = trainer.begin(state.trainer, before)
        begun = perf_counter()
        request = Request(weights, exploration, curriculum.distribution, before, trainer.rows)
        rollout, reports, position, stepping = parts.sampler.sample(state.position, request)
        sampled = perf_counter()
        learner, losses = trainer.learn(state.trainer, rollout, before, early)
        sampling, learning = sampled - begun, perf_counter() - sampled + begun - started
        timers.add("sample", sampling)
        timers.add("sample/environment", stepping, rollout.rewards.size)
        timers.add("learn", learning)

        episodes = [report.episode for report in reports]
        seen, tallies = state.counters.info_keys, _NO_TALLIES
        if episodes:
            seen, tallies = parts.reporter.info_keys.admit(seen, tally({}, episodes))
            seen, reports = parts.reporter.info_keys.completed(seen, reports)
        counters = state.counters.after(rollout.rewards.size, episodes, seen)
        if not math.isfinite(sum(losses.values())):
            raise TrainingError(
                f"Learning on {parts.settings.env_settings.env} gave a non-finite loss at step "
                f"{counters.steps}, with parameters such as {position.logs[0].draw.values}: {losses}. "
                "Try a lower learning_rate, normalize: true, or smaller rewards."
            )
        if curriculum.advance(reports, counters.steps / self._behavior.max_steps):
            position = parts.sampler.begin(curriculum.distribution, counters.steps, after=position)
        callbacks = state.callbacks
        if episodes and parts.callbacks.defines("on_episode_end"):
            parts.callbacks.episodes_ended(episodes, counters.steps)
            callbacks = parts.callbacks.get_state(counters.steps)
        summary = state.summary.after(tallies, losses, sampling, learning)
        parts.interrupter.check()  # an environment that swallowed the request may have spoiled this iteration
        self.state = RunState(
            counters, summary, learner, position, curriculum.get_state(), callbacks, state.rows, state.best
        )

    def _result_is_due(self) -> bool:
        before, steps = self.state.summary.first_step, self.state.counters.steps
        return crossed(before, steps, self._behavior.summary_freq) or steps >= self._behavior.max_steps

    def _report(self) -> None:
        """Evaluation, callbacks, stop rules, then every writer, so that all outputs hold the same values."""
        parts, state, steps = self.parts, self.state, self.state.counters.steps
        state, evaluation = parts.reporter.evaluate(state, parts.sampler.suspend)
        with parts.timers.timing("report"):
            row = parts.reporter.row(state) | evaluation
            summary = Summary(steps, row["time_total_s"])
            row = parts.callbacks.edit(row, steps)
            finished = parts.reporter.reason_to_stop(row, steps)
            row["done"] = finished is not None
            rows = parts.writer.write_row(row)
            parts.callbacks.call("on_result_logged", MappingProxyType(row), steps)
            self.state = state._replace(
                summary=summary,
                callbacks=parts.callbacks.get_state(steps),
                rows=rows,
                best=parts.reporter.best_after(row, state),
                finished=finished,
            )
            self._on_result(row)
            self._advice.consider(steps)
