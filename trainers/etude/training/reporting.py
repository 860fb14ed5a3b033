"""Making a result row, and judging it: against the stop rules, and against the best so far."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from etude.core.episode import EpisodeReport
from etude.core.statistics import EPISODE_KEYS, episode_results, parameter_results
from etude.curriculum import Curriculum, result_keys
from etude.inference.saved import SavedBehavior
from etude.learning.trainer import Trainer
from etude.runs.timers import Timers
from etude.settings import Settings
from etude.training.info_keys import InfoKeys
from etude.training.keys import AwaitedKeys
from etude.training.state import REWARD_WINDOW, BehaviorState, Best, Summary


def crossed(before: int, after: int, interval: int) -> bool:
    """Whether the steps reached or passed a multiple of the interval."""
    return after // interval > before // interval


class Reporter:
    """One behavior's."""

    def __init__(
        self, settings: Settings, name: str, trainer: Trainer[Any], curriculum: Curriculum, timers: Timers
    ) -> None:
        self.info_keys = InfoKeys(settings)
        self._settings = settings
        self._name = name
        self._reported = settings.reported
        self._max_steps = settings.behaviors[name].max_steps
        self._trainer = trainer
        self._curriculum = curriculum
        self._timers = timers
        self._numeric = [name for name, it in settings.environment_parameters.items() if it.is_numeric]
        self._metric = "episode_reward_last100"
        if settings.evaluation:
            self._metric = f"evaluation/{settings.evaluation.metric.removeprefix('evaluation/')}"
        awaited = dict.fromkeys(settings.stop, "stop") | {self._metric: "evaluation.metric"}
        self._awaited = AwaitedKeys(awaited, evaluates=settings.evaluation is not None)

    def check_keys(self, state: BehaviorState, callbacks_add_keys: bool) -> None:
        """Refuse a stop rule or a metric whose key no result can have."""
        known = {*self.row(state, False), *result_keys(self._settings.environment_parameters)} - {"behavior"}
        if self._settings.evaluation:
            known |= {f"evaluation/{key}" for key in (*EPISODE_KEYS, *self._reported)}
        self._awaited.refuse_impossible(known, callbacks_add_keys)

    def evaluation_is_due(self, state: BehaviorState) -> bool:
        steps, interval = (
            state.counters.steps,
            self._settings.evaluation and self._settings.evaluation.interval,
        )
        return steps >= self._max_steps or bool(
            interval and crossed(state.summary.first_step, steps, interval)
        )

    def evaluated(
        self, state: BehaviorState, played: Sequence[EpisodeReport]
    ) -> tuple[BehaviorState, dict[str, Any]]:
        """The state once it has seen these episodes' keys, and the row's `evaluation/` keys."""
        own = [report for report in played if report.behavior == self._name]
        seen, tallies = self.info_keys.tally(state.counters.info_keys, own)
        means = episode_results(tallies, seen, self._reported)
        results = {f"evaluation/{key}": value for key, value in means.items()}
        return state._replace(counters=state.counters._replace(info_keys=seen)), results

    def row(self, state: BehaviorState, is_last: bool) -> dict[str, Any]:
        """`is_last` says that with this row every behavior has reported its `max_steps`."""
        counters, summary, now = state.counters, state.summary, self._timers.elapsed
        losses = {name: total / summary.learning_iterations for name, total in summary.loss_sums.items()}
        learner = (
            dict.fromkeys(self._trainer.metric_names)
            | losses
            | self._trainer.report(state.trainer, counters.steps)
        )
        return {
            "behavior": self._name,
            "training_iteration": counters.iterations,
            "timesteps_total": counters.steps,
            "episodes_total": counters.episodes,
            "done": is_last,
            **episode_results(summary.tallies, counters.info_keys, self._reported),
            "episode_reward_last100": counters.reward_last100,
            "timestamp": time.time(),
            "time_this_iter_s": now - summary.first_second,
            "time_total_s": now,
            **_timer_results(summary, counters.steps - summary.first_step),
            **{f"learner/{name}": value for name, value in learner.items()},
            **self._curriculum.report(),
            **parameter_results(summary.tallies, self._numeric),
        }

    def reason_to_stop(self, row: Mapping[str, Any], is_last: bool) -> str | None:
        self._awaited.warn_of_missing(row)
        for key, rule in self._settings.stop.items():
            value = row.get(key)
            if isinstance(value, int | float) and (
                value >= rule.threshold if rule.comparison == ">=" else value <= rule.threshold
            ):
                return f"stop rule {key} {rule.comparison} {rule.threshold:g}"
        if is_last:
            return "max_steps"
        return "a callback set done" if row.get("done") else None

    def best_after(
        self,
        row: Mapping[str, Any],
        steps: int,
        best: Best | None,
        saved: Callable[[], Mapping[str, SavedBehavior]],
    ) -> Best | None:
        """The best result once this one is counted. Of two that tie, the later wins."""
        value = row.get(self._metric)
        if not isinstance(value, int | float) or not math.isfinite(value):
            return best
        if evaluation := self._settings.evaluation:
            score = [value if evaluation.mode == "max" else -value]
        else:
            score = [*self._standing(steps), value]
        if best and best.metric == self._metric and score < best.score:
            return best
        return Best(self._metric, score, saved())

    def _standing(self, steps: int) -> tuple[float, int]:
        """What outranks a training reward: the lesson, then how much of the reward was earned in it.

        Just after a change, `episode_reward_last100` is still the easier lesson's, and might never be beaten.
        """
        return self._curriculum.standing(steps), min(self._curriculum.episodes_since_change, REWARD_WINDOW)


def _timer_results(summary: Summary, steps: int) -> dict[str, float | None]:
    phases = {"sample": summary.sample_seconds, "learn": summary.learn_seconds}
    return {
        **{
            f"timers/{name}_time_ms": 1000 * it / summary.iterations if it else None
            for name, it in phases.items()
        },
        **{f"timers/{name}_throughput": steps / it if it else None for name, it in phases.items()},
    }
