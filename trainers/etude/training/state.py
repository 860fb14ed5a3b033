"""All that a run is at the end of an iteration. It is replaced whole and never changed."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from etude.core.episode import Episode
from etude.core.statistics import Statistics, Stats, merged
from etude.inference.saved import SavedBehavior
from etude.league.state import LeagueState
from etude.sampling.records import SamplerState

REWARD_WINDOW = 100  # episodes, in `episode_reward_last100`


class Counters(NamedTuple):
    steps: int = 0
    iterations: int = 0
    episodes: int = 0
    latest_rewards: Sequence[float] = ()
    info_keys: Mapping[str, bool] = MappingProxyType({})  # see `InfoKeys`

    def after(self, steps: int, episodes: Sequence[Episode], info_keys: Mapping[str, bool]) -> "Counters":
        rewards = self.latest_rewards
        if episodes:
            rewards = [*rewards, *(episode.reward for episode in episodes)][-REWARD_WINDOW:]
        return Counters(
            self.steps + steps, self.iterations + 1, self.episodes + len(episodes), rewards, info_keys
        )

    @property
    def reward_last100(self) -> float | None:
        return sum(self.latest_rewards) / len(self.latest_rewards) if self.latest_rewards else None


class Summary(NamedTuple):
    """What has happened since the previous result."""

    first_step: int = 0
    first_second: float = 0.0
    iterations: int = 0
    sample_seconds: float = 0.0
    learn_seconds: float = 0.0
    learning_iterations: int = 0  # those that made an update
    loss_sums: Mapping[str, float] = MappingProxyType({})
    tallies: Statistics = MappingProxyType({})
    stats: Stats = MappingProxyType({})  # a Unity game's
    pretraining: Mapping[str, float] = MappingProxyType({})  # the losses that it ended with

    @property
    def losses(self) -> dict[str, float]:
        means = {name: total / self.learning_iterations for name, total in self.loss_sums.items()}
        return {**self.pretraining, **means}

    def after(
        self, tallies: Statistics, losses: Mapping[str, float], sampling: float, learning: float
    ) -> "Summary":
        sums = self.loss_sums
        if losses and sums.keys() - losses.keys():  # as when cloning has ended: its mean stays as it is
            losses = {name: total / self.learning_iterations for name, total in sums.items()} | dict(losses)
        return Summary(
            self.first_step,
            self.first_second,
            self.iterations + 1,
            self.sample_seconds + sampling,
            self.learn_seconds + learning,
            self.learning_iterations + bool(losses),
            {name: sums.get(name, 0.0) + loss for name, loss in losses.items()} or sums,
            merged(self.tallies, tallies) if tallies else self.tallies,
            self.stats,
            self.pretraining,
        )


class Best(NamedTuple):
    """The best result so far. Its weights wait here for the next checkpoint, as most are soon beaten."""

    metric: str
    score: list[float]  # compared in order
    behaviors: Mapping[str, SavedBehavior]  # all of that moment, so that it can be played

    @property
    def steps(self) -> int:
        return sum(own.steps for own in self.behaviors.values())


class BehaviorState(NamedTuple):
    counters: Counters
    summary: Summary
    trainer: Any
    best: Best | None = None

    @property
    def is_reported(self) -> bool:
        """Whether a result covers its latest step."""
        return self.summary.first_step == self.counters.steps


def total_steps(behaviors: Mapping[str, BehaviorState]) -> int:
    return sum([own.counters.steps for own in behaviors.values()])


class RunState(NamedTuple):
    behaviors: Mapping[str, BehaviorState]
    sampler: SamplerState
    curriculum: Any
    callbacks: Mapping[str, Any]
    rows: int = 0  # results written
    finished: str | None = None  # why the run is over
    league: LeagueState | None = None

    @property
    def steps(self) -> int:
        """The run's, which name its checkpoints."""
        return total_steps(self.behaviors)

    @property
    def is_over(self) -> bool:
        """One behavior's result may end the run, and the others then still owe their last."""
        return self.finished is not None and all(own.is_reported for own in self.behaviors.values())

    def having(self, name: str, **changes: Any) -> "RunState":
        """With these fields of one behavior replaced."""
        return self._replace(behaviors={**self.behaviors, name: self.behaviors[name]._replace(**changes)})
