"""The one loop. It names no algorithm.

`Loop.state` is replaced only when an iteration or a result is complete. A signal or a fault may strike
anywhere else: the work in hand is dropped, and the state that is saved is always a whole one.
"""

from collections.abc import Callable, Mapping
from functools import partial
from time import perf_counter
from types import MappingProxyType
from typing import Any

from etude.analysis import Run
from etude.core.episode import Report
from etude.errors import SettingsError, TrainingError
from etude.host.ram import collecting_only_new_garbage
from etude.sampling.records import Request
from etude.training.absence import Absence, warn_of_waiting
from etude.training.advice import WorkerAdvice
from etude.training.behavior import BehaviorRun, saved_behaviors
from etude.training.checkpointer import Checkpointer
from etude.training.growing import grown
from etude.training.parts import Parts
from etude.training.self_play import advanced, league_results, with_opponents
from etude.training.state import RunState, Summary


class Loop:
    def __init__(self, parts: Parts, state: RunState, on_result: Callable[[Mapping[str, Any]], None]) -> None:
        """`state` is that of the run's newest checkpoint."""
        self.parts = parts
        self.state = state
        self._on_result = on_result
        self._absence = Absence()
        self._max_steps = parts.settings.max_steps
        self._checkpointer = Checkpointer(parts, state)
        self._advice = WorkerAdvice(parts.settings.env_settings, parts.timers, bool(parts.spec.batched))

    def run(self) -> None:
        """Train to the end. Whatever stops it, the last whole state is saved before the exception goes on."""
        try:
            with collecting_only_new_garbage(), self.parts.interrupter.deferring(False):
                self._train()
            self.state = self._checkpointer.checkpoint(self.state)
        except SettingsError as error:  # only a later draw or episode has shown it, and the run exists by now
            failure = TrainingError(f"{error}\nThis was after step {self.state.steps} of the run.")
            self._checkpointer.stop_early(self.state, failure)
        except BaseException as error:
            self._checkpointer.stop_early(self.state, error)
        else:
            self._checkpointer.stop(self.state, "finished", self.state.finished)

    def _train(self) -> None:
        parts, steps = self.parts, self.state.steps
        parts.interrupter.check()
        parts.callbacks.call("on_train_start", Run(parts.writer.folder.path), steps)
        self.state = self.state._replace(callbacks=parts.callbacks.get_state(steps))
        while not self.state.finished:
            parts.interrupter.check()
            if self.state.sampler.outgrown:
                self._grow()
            elif due := self._result_due():
                self._report(due)
            elif self._checkpointer.is_due(steps := self.state.steps):
                self.state = self._checkpointer.checkpoint(self.state)
            else:
                self._iterate(steps)
        for name, run in self.parts.behaviors.items():  # see `RunState.is_over`
            if not self.state.behaviors[name].is_reported:
                self._report(run)

    def _grow(self) -> None:
        with self.parts.interrupter.deferring():
            before, (parts, state) = self.parts, grown(self.parts, self.state)
            self.state, self.parts, self._max_steps = state, parts, parts.settings.max_steps
            self._checkpointer = self._checkpointer.following(parts)
            if parts.behaviors.keys() != before.behaviors.keys():
                lessons = parts.curriculum.lessons()
                parts.writer.recast(parts.settings, parts.behaviors, parts.spec.spaces, state, lessons)

    def _iterate(self, steps: int) -> None:
        """Begin each trainer, sample once, let each learn, advance league and curriculum, and commit."""
        parts, state = self.parts, self.state
        behaviors, players, wanted, started = dict(state.behaviors), dict(parts.fixed), {}, {}

        began = perf_counter()
        for name, run in parts.behaviors.items():
            own = behaviors[name]
            if run.learns(own):
                wanted[name] = run.trainer.steps_wanted(own.trainer)
                started[name] = run.trainer.begin(own.trainer, own.counters.steps)
            players[name] = run.trainer.acting(own.trainer, own.counters.steps)
        beginning = perf_counter() - began
        request = Request(players, parts.plan(state.league), steps, wanted)
        sample = parts.sampler.sample(
            state.sampler, with_opponents(request, parts.league, state) if parts.league else request
        )
        sampling, learning = perf_counter() - began - beginning, beginning

        reports: list[Report] = []
        before = steps
        for name, run in parts.behaviors.items():
            own = behaviors[name]
            if name not in started:
                reports += run.episodes(own, sample)
                continue
            behaviors[name], ended, seconds = run.learn(own, sample, started[name], sampling, beginning)
            steps += behaviors[name].counters.steps - own.counters.steps
            reports += ended
            if sample.stats:
                behaviors[name] = behaviors[name]._replace(
                    summary=behaviors[name].summary.having(sample.stats)
                )
            learning += seconds
        parts.timers.add("sample", sampling)
        parts.timers.add("sample/environment", sample.stepping_seconds, steps - before)
        parts.timers.add("learn", learning)

        sampler, callbacks, league, games = sample.state, state.callbacks, state.league, sample.teams
        is_overdue = False
        if parts.league and league:
            league, games, is_overdue = advanced(parts.league, league, sample, parts.behaviors, behaviors)
        if games:
            reports += [game for game in games if game.behavior in behaviors]
        if len(behaviors) > 1:
            reports.sort(key=lambda report: report.tick)
        if (
            parts.curriculum.advance(reports, steps / self._max_steps, parts.progress(behaviors))
            or is_overdue
        ):
            sampler = parts.sampler.begin(parts.plan(league), steps, after=sampler)
        if sample.episodes and parts.callbacks.defines("on_episode_end"):
            parts.callbacks.episodes_ended([report.episode for report in sample.episodes], steps)
            callbacks = parts.callbacks.get_state(steps)
        parts.interrupter.check()  # an environment that swallowed the request may have spoiled this iteration
        finished = self._absence.reason_to_end(
            parts, wanted, sampler.ticks - state.sampler.ticks, steps - before
        )
        self.state = RunState(
            behaviors, sampler, parts.curriculum.get_state(), callbacks, state.rows, finished, league
        )

    def _result_due(self) -> BehaviorRun | None:
        for name, run in self.parts.behaviors.items():
            if run.result_is_due(self.state.behaviors[name]):
                return run
        return None

    def _report(self, run: BehaviorRun) -> None:
        """Evaluation, callbacks, stop rules, then every writer, so that all outputs hold the same values."""
        parts, steps, own = self.parts, self.state.steps, self.state.behaviors[run.name]
        saved = partial(saved_behaviors, parts.behaviors, self.state)
        evaluation: dict[str, Any] = {}
        is_done = not run.learns(own)
        if parts.evaluator and run.reporter.evaluation_is_due(own, is_done):
            with parts.timers.timing("evaluate"):
                own, evaluation = run.reporter.evaluated(
                    own, parts.evaluator.play(run.name, saved(), parts.sampler.suspend)
                )
        with parts.timers.timing("report"):
            is_last = parts.is_at_max_steps(self.state.having(run.name, summary=Summary(own.counters.steps)))
            row = run.reporter.row(own, is_done) | league_results(self.state.league, run.name) | evaluation
            summary = Summary(own.counters.steps, row["time_total_s"])
            row = parts.callbacks.edit(row, steps)
            finished = self.state.finished or run.reporter.reason_to_stop(row, is_done, is_last)
            row["done"] = finished is not None or is_done
            rows = parts.writer.write_row(row)
            parts.callbacks.call("on_result_logged", MappingProxyType(row), steps)
            best = run.reporter.best_after(row, steps, own.best, saved)
            state = self.state.having(run.name, counters=own.counters, summary=summary, best=best)
            self.state = state._replace(
                callbacks=parts.callbacks.get_state(steps), rows=rows, finished=finished
            )
            self._on_result(row)
            self._advice.consider(steps)
            if is_done and not finished:
                warn_of_waiting(parts, self.state)
