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
from etude.league.state import LeagueState
from etude.sampling.records import Request, Sample, SamplerState
from etude.training.absence import Absence, warn_of_waiting
from etude.training.advice import WorkerAdvice
from etude.training.behavior import BehaviorRun, saved_behaviors
from etude.training.checkpointer import Checkpointer
from etude.training.growing import grown
from etude.training.parts import Parts
from etude.training.self_play import advanced, league_results, with_opponents
from etude.training.state import BehaviorState, RunState, Summary, total_steps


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
        began = perf_counter()
        request, started = self._begin(steps)
        beginning = perf_counter() - began
        sample = parts.sampler.sample(state.sampler, request)
        sampling = perf_counter() - began - beginning

        behaviors, reports, learning = self._learn(sample, started, sampling, beginning)
        reached = total_steps(behaviors)
        parts.timers.add("sample", sampling)
        parts.timers.add("sample/environment", sample.stepping_seconds, reached - steps)
        parts.timers.add("learn", beginning + learning)

        sampler, league = self._advance(sample, behaviors, reports, reached)
        callbacks = state.callbacks
        if sample.episodes and parts.callbacks.defines("on_episode_end"):
            parts.callbacks.episodes_ended([report.episode for report in sample.episodes], reached)
            callbacks = parts.callbacks.get_state(reached)
        parts.interrupter.check()  # an environment that swallowed the request may have spoiled this iteration
        ticks = sampler.ticks - state.sampler.ticks
        finished = self._absence.reason_to_end(parts, started, ticks, reached - steps)
        curriculum = parts.curriculum.get_state()
        self.state = RunState(behaviors, sampler, curriculum, callbacks, state.rows, finished, league)

    def _begin(self, steps: int) -> tuple[Request, dict[str, Any]]:
        """What to ask of the sampler, and the work that each behavior that still learns has started."""
        parts, state = self.parts, self.state
        players, wanted, started = dict(parts.fixed), {}, {}
        for name, run in parts.behaviors.items():
            own = state.behaviors[name]
            if run.learns(own):
                wanted[name] = run.trainer.steps_wanted(own.trainer)
                started[name] = run.trainer.begin(own.trainer, own.counters.steps)
            players[name] = run.trainer.acting(own.trainer, own.counters.steps)
        request = Request(players, parts.plan(state.league), steps, wanted)
        return with_opponents(request, parts.league, state) if parts.league else request, started

    def _learn(
        self, sample: Sample, started: Mapping[str, Any], sampling: float, beginning: float
    ) -> tuple[dict[str, BehaviorState], list[Report], float]:
        """Each behavior's next state, their episodes, and the seconds that learning took."""
        behaviors, learning = dict(self.state.behaviors), 0.0
        reports: list[Report] = []
        for name, run in self.parts.behaviors.items():
            own = behaviors[name]
            if name in started:
                behaviors[name], ended, seconds = run.learn(own, sample, started[name], sampling, beginning)
                reports += ended
                learning += seconds
            else:
                reports += run.episodes(own, sample)
        return behaviors, reports, learning

    def _advance(
        self, sample: Sample, behaviors: Mapping[str, BehaviorState], reports: list[Report], steps: int
    ) -> tuple[SamplerState, LeagueState | None]:
        """Tell the league and the curriculum what has ended. Either may cut the running episodes short."""
        parts, league, games, is_overdue = self.parts, self.state.league, sample.teams, False
        if parts.league and league:
            league, games, is_overdue = advanced(parts.league, league, sample, parts.behaviors, behaviors)
        if games:
            reports += [game for game in games if game.behavior in behaviors]
        if len(behaviors) > 1:
            reports.sort(key=lambda report: report.tick)
        needs_reset = parts.curriculum.advance(reports, steps / self._max_steps, parts.progress(behaviors))
        if needs_reset or is_overdue:
            return parts.sampler.begin(parts.plan(league), steps, after=sample.state), league
        return sample.state, league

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
                played = parts.evaluator.play(run.name, saved(), parts.sampler.suspend)
                own, evaluation = run.reporter.evaluated(own, played)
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
            callbacks = parts.callbacks.get_state(steps)
            self.state = state._replace(callbacks=callbacks, rows=rows, finished=finished)
            self._on_result(row)
            self._advice.consider(steps)
            if is_done and not finished:
                warn_of_waiting(parts, self.state)
