"""Statistics of finished episodes, in memory that does not grow with their number."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from etude.episode import Episode

EPISODE_KEYS = (
    "episodes_this_iter",
    *(f"episode_reward_{statistic}" for statistic in ("mean", "min", "max", "std")),
    "episode_len_mean",
)


class Tally(NamedTuple):
    samples: int
    total: float
    squares: float  # of the distances from the mean
    low: float
    high: float

    @property
    def mean(self) -> float:
        return self.total / self.samples

    @classmethod
    def of(cls, values: list[float]) -> "Tally":
        total = sum(values)
        gaps = [value - total / len(values) for value in values]
        return cls(len(values), total, sum(gap * gap for gap in gaps), min(values), max(values))

    def merged(self, other: "Tally") -> "Tally":
        samples, gap = self.samples + other.samples, other.mean - self.mean
        squares = self.squares + other.squares + gap * gap * self.samples * other.samples / samples
        return Tally(
            samples, self.total + other.total, squares, min(self.low, other.low), max(self.high, other.high)
        )


Tallies = Mapping[str, Tally]


def tally(tallies: Tallies, episodes: Iterable[Episode]) -> Tallies:
    """The tallies after these episodes: of reward, length, and each numeric parameter and `info` key."""
    values: dict[str, list[float]] = {}
    for episode in episodes:
        values.setdefault("reward", []).append(episode.reward)
        values.setdefault("length", []).append(episode.length)
        for prefix, entries in (("parameters/", episode.parameters), ("info/", episode.info)):
            for key, value in entries.items():
                if _is_number(value):
                    values.setdefault(f"{prefix}{key}", []).append(float(value))
    new = {key: Tally.of(numbers) for key, numbers in values.items()}
    return {**tallies, **{key: tallies[key].merged(it) if key in tallies else it for key, it in new.items()}}


def _is_number(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        value = value[()]
    return isinstance(value, int | float | np.integer | np.floating | np.bool_) and math.isfinite(value)


def episode_results(tallies: Tallies) -> dict[str, Any]:
    """The result keys that describe episodes, and the `info/` ones."""
    if "reward" not in tallies:
        return dict.fromkeys(EPISODE_KEYS) | {"episodes_this_iter": 0}
    reward = tallies["reward"]
    deviation = math.sqrt(reward.squares / reward.samples)
    values = reward.samples, reward.mean, reward.low, reward.high, deviation, tallies["length"].mean
    infos = {key: it.mean for key, it in tallies.items() if key.startswith("info/")}
    return dict(zip(EPISODE_KEYS, values, strict=True)) | infos


def parameter_results(tallies: Tallies, names: Iterable[str]) -> dict[str, float | None]:
    results: dict[str, float | None] = {}
    for key in (f"parameters/{name}" for name in names):
        it = tallies.get(key)
        values = (it.mean, it.low, it.high) if it else (None, None, None)
        results |= zip((f"{key}/mean", f"{key}/min", f"{key}/max"), values, strict=True)
    return results
