"""Making a result row, and judging it: against the stop rules, and against the best so far."""

import logging
import math
import time
from collections.abc import Callable, Mapping
from typing import Any

from etude.core.episode import Episode
from etude.core.statistics import episode_results, parameter_results, tally
from etude.curriculum import Curriculum, result_keys
from etude.errors import SettingsError
from etude.inference.evaluation import Evaluation
from etude.inference.policy import Policy
from etude.learning.trainer import Trainer
from etude.runs.timers import Timers
from etude.settings import Settings
from etude.settings.parameters import Constant, Parameter
from etude.training.info_keys import InfoKeys
from etude.training.keys import AwaitedKeys
from etude.training.state import REWARD_WINDOW, Best, RunState, Summary

log = logging.getLogger(__name__)


def crossed(before: int, after: int, interval: int) -> bool:
    """Whether the steps reached or passed a multiple of the interval."""
    return after // interval > before // interval


class Reporter:
    def __init__(
        self,
        settings: Settings,
        trainer: Trainer[Any],
        curriculum: Curriculum,
        timers: Timers,
        check_interrupt: Callable[[], None],
    ) -> None:
        self.evaluation = Evaluation(settings) if settings.evaluation else None
        self.evaluates_alone = False  # whether training's environments are closed meanwhile
        self.info_keys = InfoKeys(settings)
        self._settings = settings
        self._trainer = trainer
        self._curriculum = curriculum
        self._timers = timers
        self._check_interrupt = check_interrupt
        self._numeric = [name for name, it in settings.environment_parameters.items() if _is_numeric(it)]
        self._metric = "episode_reward_last100"
        if settings.evaluation:
            self._metric = f"evaluation/{settings.evaluation.metric.removeprefix('evaluation/')}"
        awaited = dict.fromkeys(settings.stop, "stop") | {self._metric: "evaluation.metric"}
        self._awaited = AwaitedKeys(awaited, evaluates=self.evaluation is not None)

    def check_keys(self, state: RunState, callbacks_add_keys: bool) -> None:
        """Refuse a stop rule or a metric whose key no result can have."""
        known = {*self.row(state), *result_keys(self._settings.environment_parameters)} - {"behavior"}
        self._awaited.refuse_impossible(known, callbacks_add_keys)

    def evaluate(
        self, state: RunState, close_training: Callable[[], None]
    ) -> tuple[RunState, dict[str, Any]]:
        """The `evaluation/` keys, if an evaluation is due, and the state once it has seen them."""
        if self.evaluation is None or self._settings.evaluation is None:
            return state, {}
        steps, interval = state.counters.steps, self._settings.evaluation.interval
        if steps < self._settings.behavior.max_steps and not (
            interval and crossed(state.summary.first_step, steps, interval)
        ):
            return state, {}
        with self._timers.timing("evaluate"):
            policy = Policy(self._trainer.actor, self._trainer.weights(state.trainer))
            episodes = self._play(self.evaluation, policy, close_training)
            seen, tallies = self.info_keys.admit(state.counters.info_keys, tally({}, episodes))
        results = {f"evaluation/{key}": value for key, value in episode_results(tallies, seen).items()}
        return state._replace(counters=state.counters._replace(info_keys=seen)), results

    def _play(
        self, evaluation: Evaluation, policy: Policy, close_training: Callable[[], None]
    ) -> list[Episode]:
        if not self.evaluates_alone:
            try:
                return evaluation.play(policy, watch=lambda _: self._check_interrupt())
            except SettingsError:  # it started before training did, so training's copies are in its way
                log.info("Evaluation cannot start beside training's environments, so they will take turns.")
                self.evaluates_alone = True
        close_training()
        return evaluation.play(policy, watch=lambda _: self._check_interrupt())

    def row(self, state: RunState) -> dict[str, Any]:
        counters, summary, now = state.counters, state.summary, self._timers.elapsed
        losses = {name: total / summary.learning_iterations for name, total in summary.loss_sums.items()}
        learner = (
            dict.fromkeys(self._trainer.metric_names)
            | losses
            | self._trainer.report(state.trainer, counters.steps)
        )
        return {
            "behavior": self._settings.behavior_name,
            "training_iteration": counters.iterations,
            "timesteps_total": counters.steps,
            "episodes_total": counters.episodes,
            "done": counters.steps >= self._settings.behavior.max_steps,
            **episode_results(summary.tallies, counters.info_keys),
            "episode_reward_last100": counters.reward_last100,
            "timestamp": time.time(),
            "time_this_iter_s": now - summary.first_second,
            "time_total_s": now,
            **_timer_results(summary, counters.steps - summary.first_step),
            **{f"learner/{name}": value for name, value in learner.items()},
            **self._curriculum.report(),
            **parameter_results(summary.tallies, self._numeric),
        }

    def reason_to_stop(self, row: Mapping[str, Any], steps: int) -> str | None:
        self._awaited.warn_of_missing(row)
        for key, rule in self._settings.stop.items():
            value = row.get(key)
            if isinstance(value, int | float) and (
                value >= rule.threshold if rule.comparison == ">=" else value <= rule.threshold
            ):
                return f"stop rule {key} {rule.comparison} {rule.threshold:g}"
        if steps >= self._settings.behavior.max_steps:
            return "max_steps"
        return "a callback set done" if row.get("done") else None

    def best_after(self, row: Mapping[str, Any], state: RunState) -> Best | None:
        """The best result once this one is counted. Of two that tie, the later wins."""
        value, best = row.get(self._metric), state.best
        if not isinstance(value, int | float) or not math.isfinite(value):
            return best
        if evaluation := self._settings.evaluation:
            score = [value if evaluation.mode == "max" else -value]
        else:
            score = [*self._standing(), value]
        if best and best.metric == self._metric and score < best.score:
            return best
        return Best(self._metric, score, state.counters.steps, self._trainer.weights(state.trainer))

    def _standing(self) -> tuple[int, int]:
        """What outranks a training reward: the lesson, then how much of the reward was earned in it.

        Just after a change, `episode_reward_last100` is still the easier lesson's, and might never be beaten.
        """
        lessons = sum(lesson.number for lesson in self._curriculum.lessons())
        return lessons, min(self._curriculum.episodes_since_change, REWARD_WINDOW)


def _timer_results(summary: Summary, steps: int) -> dict[str, float | None]:
    phases = {"sample": summary.sample_seconds, "learn": summary.learn_seconds}
    return {
        **{
            f"timers/{name}_time_ms": 1000 * it / summary.iterations if it else None
            for name, it in phases.items()
        },
        **{f"timers/{name}_throughput": steps / it if it else None for name, it in phases.items()},
    }


def _is_numeric(parameter: Parameter) -> bool:
    values = [lesson.value for lesson in parameter.curriculum]
    return any(not isinstance(value, Constant) or isinstance(value.value, int | float) for value in values)
