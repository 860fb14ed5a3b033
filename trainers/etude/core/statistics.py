"""Statistics of finished episodes, in memory that does not grow with their number."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from etude.core.episode import Episode
from etude.core.info import number, numbers

EPISODE_KEYS = (
    "episodes_this_iter",
    *(f"episode_reward_{statistic}" for statistic in ("mean", "min", "max", "std")),
    "episode_len_mean",
)


class RunningStats(NamedTuple):
    samples: int
    total: float
    squares: float  # of the distances from the mean
    low: float
    high: float
    boolean: bool = False  # whether all values were, so that an episode without one counts as false

    @property
    def mean(self) -> float:
        return self.total / self.samples

    @classmethod
    def of(cls, values: list[float]) -> "RunningStats":
        total, boolean = sum(values), all(type(value) is bool for value in values)
        gaps = [value - total / len(values) for value in values]
        ends = float(min(values)), float(max(values))
        return cls(len(values), total, sum(gap * gap for gap in gaps), *ends, boolean)

    def merged(self, other: "RunningStats") -> "RunningStats":
        samples, gap = self.samples + other.samples, other.mean - self.mean
        squares = self.squares + other.squares + gap * gap * self.samples * other.samples / samples
        ends = min(self.low, other.low), max(self.high, other.high)
        return RunningStats(samples, self.total + other.total, squares, *ends, self.boolean and other.boolean)


Statistics = Mapping[str, RunningStats]


def tally(tallies: Statistics, episodes: Iterable[Episode]) -> Statistics:
    """The tallies after these episodes: of reward, length, and each numeric parameter and `info` key."""
    values: dict[str, list[float]] = {}
    for episode in episodes:
        values.setdefault("reward", []).append(episode.reward)
        values.setdefault("length", []).append(episode.length)
        for name, value in episode.parameters.items():
            if (one := number(value)) is not None:
                values.setdefault(f"parameters/{name}", []).append(one)
        for key, one in numbers(episode.info).items():
            values.setdefault(f"info/{key}", []).append(one)
    return merged(tallies, {key: RunningStats.of(each) for key, each in values.items()})


def merged(tallies: Statistics, new: Statistics) -> Statistics:
    return {**tallies, **{key: tallies[key].merged(it) if key in tallies else it for key, it in new.items()}}


def episode_results(tallies: Statistics, seen: Mapping[str, bool] = {}) -> dict[str, Any]:
    """The result keys that describe episodes, and the `info/` ones. `seen` says which keys are booleans."""
    if "reward" not in tallies:
        return dict.fromkeys(EPISODE_KEYS) | {"episodes_this_iter": 0}
    reward = tallies["reward"]
    deviation = math.sqrt(reward.squares / reward.samples)
    values = reward.samples, reward.mean, reward.low, reward.high, deviation, tallies["length"].mean
    infos = {key: 0.0 for key, boolean in seen.items() if boolean and key.startswith("info/")}
    for key, it in tallies.items():
        if key.startswith("info/"):
            infos[key] = it.total / reward.samples if it.boolean else it.mean
    return dict(zip(EPISODE_KEYS, values, strict=True)) | infos


def parameter_results(tallies: Statistics, names: Iterable[str]) -> dict[str, float | None]:
    results: dict[str, float | None] = {}
    for key in (f"parameters/{name}" for name in names):
        it = tallies.get(key)
        values = (it.mean, it.low, it.high) if it else (None, None, None)
        results |= zip((f"{key}/mean", f"{key}/min", f"{key}/max"), values, strict=True)
    return results
