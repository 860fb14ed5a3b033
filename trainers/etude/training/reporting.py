"""Making a result row, and judging it: against the stop rules, and against the best so far."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from etude.core.measure_names import ELO
from etude.core.statistics import (
    EPISODE_KEYS,
    GROUP_KEY,
    OUTCOME_KEYS,
    episode_results,
    outcome_results,
    parameter_results,
    stat_results,
    team_results,
)
from etude.curriculum import Curriculum, result_keys
from etude.errors import SettingsError
from etude.inference.evaluation import Played, opponent_of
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

    _awaited: AwaitedKeys  # from `check_keys` on

    def __init__(
        self,
        settings: Settings,
        name: str,
        trainer: Trainer[Any],
        curriculum: Curriculum,
        timers: Timers,
        is_game: bool,
    ) -> None:
        self.info_keys = InfoKeys(settings)
        self._settings = settings
        self._name = name
        self._reported = settings.reported
        self._trainer = trainer
        self._curriculum = curriculum
        self._timers = timers
        self._is_game = is_game
        self._is_rated = settings.behaviors[name].self_play is not None
        self._has_opponent = opponent_of(settings, name) is not None
        self._numeric = [name for name, it in settings.environment_parameters.items() if it.is_numeric]
        self._metric = ELO if self._is_rated else "episode_reward_last100"
        if settings.evaluation:
            self._metric = f"evaluation/{settings.evaluation.metric.removeprefix('evaluation/')}"
        # Each with the key that it has in this behavior's rows.
        self._rules = {
            written: key
            for written in settings.stop
            for owner, key in [settings.owner_and_key(written)]
            if owner in (None, name)
        }

    def keys(self, state: BehaviorState) -> set[str]:
        """All that its rows can have, but for those of `info` and of callbacks."""
        of_teams = [GROUP_KEY] if self._is_game else []
        known = {*self.row(state, False), *result_keys(self._settings.environment_parameters), *of_teams}
        if self._settings.evaluation:
            outcomes = OUTCOME_KEYS if self._has_opponent else ()
            known |= {f"evaluation/{key}" for key in (*EPISODE_KEYS, *self._reported, *of_teams, *outcomes)}
        return (known | {ELO} if self._is_rated else known) - {"behavior"}

    def check_keys(self, known: Mapping[str, set[str]], callbacks_add_keys: bool) -> None:
        """Refuse a stop rule or a metric whose key no result can have. `known` are each behavior's `keys`."""
        for written in self._settings.stop:
            if (owner := self._settings.owner_and_key(written)[0]) and owner not in self._settings.trained:
                raise SettingsError(
                    f"stop: {owner!r} has a `policy`, so it is not trained and has no results."
                )
        anyones = set().union(*known.values())
        awaited = [key for written, key in self._rules.items() if written != key or key not in anyones]
        self._awaited = AwaitedKeys(
            dict.fromkeys(awaited, "stop") | {self._metric: "evaluation.metric"},
            evaluates=self._settings.evaluation is not None,
            has_stats=self._settings.env_settings.backend == "unity",
        )
        self._awaited.refuse_impossible(known[self._name], callbacks_add_keys)

    def evaluation_is_due(self, state: BehaviorState, is_done: bool) -> bool:
        interval = self._settings.evaluation and self._settings.evaluation.interval
        return is_done or bool(interval and crossed(state.summary.first_step, state.counters.steps, interval))

    def evaluated(
        self, state: BehaviorState, played: Sequence[Played]
    ) -> tuple[BehaviorState, dict[str, Any]]:
        """The state once it has seen these episodes' keys, and the row's `evaluation/` keys."""
        episodes = [it for game in played for it in game.episodes]
        teams = [it for game in played for it in game.teams]
        seen, tallies = self.info_keys.tally(state.counters.info_keys, episodes)
        seen, tallies = self.info_keys.with_teams(seen, tallies, teams)
        means = episode_results(tallies, seen, self._reported) | team_results(tallies, seen)
        means |= outcome_results(teams) if self._has_opponent else {}
        means |= stat_results(played[-1].stats) if played else {}
        results = {f"evaluation/{key}": value for key, value in means.items()}
        return state._replace(counters=state.counters._replace(info_keys=seen)), results

    def row(self, state: BehaviorState, is_done: bool) -> dict[str, Any]:
        counters, summary, now = state.counters, state.summary, self._timers.elapsed
        learner = dict.fromkeys(self._trainer.metric_names) | summary.losses
        learner |= self._trainer.report(state.trainer, counters.steps)
        return {
            "behavior": self._name,
            "training_iteration": counters.iterations,
            "timesteps_total": counters.steps,
            "episodes_total": counters.episodes,
            "done": is_done,
            **episode_results(summary.tallies, counters.info_keys, self._reported),
            "episode_reward_last100": counters.reward_last100,
            **team_results(summary.tallies, counters.info_keys),
            **stat_results(summary.stats),
            "timestamp": time.time(),
            "time_this_iter_s": now - summary.first_second,
            "time_total_s": now,
            **_timer_results(summary, counters.steps - summary.first_step),
            **{f"learner/{name}": value for name, value in learner.items()},
            **self._curriculum.report(),
            **parameter_results(summary.tallies, self._numeric),
        }

    def reason_to_stop(self, row: Mapping[str, Any], was_done: bool, is_last: bool) -> str | None:
        """`was_done` is the row's `done` before callbacks. With `is_last`, all are at `max_steps`."""
        self._awaited.warn_of_missing(row)
        for written, key in self._rules.items():
            value, rule = row.get(key), self._settings.stop[written]
            if isinstance(value, int | float) and (
                value >= rule.threshold if rule.comparison == ">=" else value <= rule.threshold
            ):
                return f"stop rule {written} {rule.comparison} {rule.threshold:g}"
        if is_last:
            return "max_steps"
        return "a callback set done" if row.get("done") and not was_done else None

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
