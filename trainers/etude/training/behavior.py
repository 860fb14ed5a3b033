"""One behavior's part in a run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from etude.core.episode import EpisodeReport
from etude.core.statistics import Statistics, with_stats
from etude.errors import TrainingError
from etude.inference.saved import SavedBehavior
from etude.learning.trainer import Trainer
from etude.sampling.records import Sample
from etude.settings.behavior import BehaviorSettings
from etude.training.reporting import Reporter, crossed
from etude.training.state import BehaviorState, RunState

_NO_TALLIES: Statistics = {}


@dataclass(frozen=True)
class BehaviorRun:
    name: str
    settings: BehaviorSettings
    trainer: Trainer[Any]
    reporter: Reporter
    env: str  # for messages
    digests: Mapping[str, str]  # of its demonstrations, by the section that uses them

    def learns(self, own: BehaviorState) -> bool:
        """Past its `max_steps`, and the update that was then under way, it only acts."""
        return own.counters.steps < self.settings.max_steps or self.trainer.has_backlog(own.trainer)

    def result_is_due(self, own: BehaviorState) -> bool:
        before, steps = own.summary.first_step, own.counters.steps
        return crossed(before, steps, self.settings.summary_freq) or (before < steps and not self.learns(own))

    def learn(
        self, own: BehaviorState, sample: Sample, started: Any, sampling: float, beginning: float
    ) -> tuple[BehaviorState, list[EpisodeReport], float]:
        """The next state, its episodes as the curriculum takes them, and the seconds that learning took.

        `started` is from the trainer's `begin`. The last two are the seconds of this iteration so far.
        """
        rollout, began = sample.rollouts[self.name], perf_counter()
        trainer, losses = self.trainer.learn(own.trainer, rollout, own.counters.steps, started)
        learning = perf_counter() - began

        reports = sample.episodes and [report for report in sample.episodes if report.behavior == self.name]
        episodes = [report.episode for report in reports] if reports else []
        seen, tallies = own.counters.info_keys, _NO_TALLIES
        if episodes:
            seen, tallies = self.reporter.info_keys.tally(seen, reports)
            reports = self.reporter.info_keys.completed(seen, reports)
        if sample.teams:
            teams = [report for report in sample.teams if report.behavior == self.name]
            seen, tallies = self.reporter.info_keys.with_teams(seen, tallies, teams)
        counters = own.counters.after(rollout.steps, episodes, seen)
        if not math.isfinite(sum(losses.values())):
            raise self._non_finite(losses, counters.steps, sample.state.logs[0].draw.values)
        summary = own.summary.after(tallies, losses, sampling, beginning + learning)
        if sample.stats:
            summary = summary._replace(stats=with_stats(summary.stats, sample.stats))
        return BehaviorState(counters, summary, trainer, own.best), reports, learning

    def episodes(self, own: BehaviorState, sample: Sample) -> list[EpisodeReport]:
        """As the curriculum takes them, once it only acts."""
        reports = [report for report in sample.episodes if report.behavior == self.name]
        return self.reporter.info_keys.completed(own.counters.info_keys, reports)

    def saved(self, own: BehaviorState) -> SavedBehavior:
        return SavedBehavior(own.counters.steps, self.trainer.actor, self.trainer.weights(own.trainer))

    def _non_finite(self, losses: Mapping[str, float], steps: int, drawn: Mapping[str, Any]) -> TrainingError:
        advice = "Try a lower learning_rate, normalize: true, or smaller rewards."
        if encoder := self.trainer.actor.torso.encoder:
            advice = f"Check that {encoder.title} is finite for all that it sees, or lower the learning_rate."
        return TrainingError(
            f"Learning on {self.env} gave a non-finite loss at step {steps}"
            f"{f', with parameters such as {drawn}' if drawn else ''}: {losses}. {advice}"
        )


def saved_behaviors(runs: Mapping[str, BehaviorRun], state: RunState) -> dict[str, SavedBehavior]:
    return {name: run.saved(state.behaviors[name]) for name, run in runs.items()}
