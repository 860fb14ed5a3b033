"""Statistics of finished episodes, in memory that does not grow with their number."""

import math
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from etude.core.episode import EpisodeReport, TeamReport
from etude.core.info import number, numbers
from etude.core.measure_names import GROUP_REWARD, is_over_steps
from etude.core.measures import is_zero_if_absent, measured

EPISODE_KEYS = (
    "episodes_this_iter",
    *(f"episode_reward_{statistic}" for statistic in ("mean", "min", "max", "std")),
    "episode_len_mean",
)

MOST_KEYS = 1000  # in results, of each kind that an environment names

GROUP_KEY = f"{GROUP_REWARD}_mean"
OUTCOME_KEYS = {"win_rate": 1, "draw_rate": 0, "loss_rate": -1}


class RunningStats(NamedTuple):
    samples: int
    total: float
    squares: float  # of the distances from the mean
    low: float
    high: float
    zero_if_absent: bool = False  # whether an episode without a value counts as 0, as for a boolean

    @property
    def mean(self) -> float:
        return self.total / self.samples

    @classmethod
    def of(cls, values: list[float], zero_if_absent: bool | None = None) -> "RunningStats":
        if zero_if_absent is None:
            zero_if_absent = all(type(value) is bool for value in values)
        total = sum(values)
        gaps = [value - total / len(values) for value in values]
        ends = float(min(values)), float(max(values))
        return cls(len(values), total, sum(gap * gap for gap in gaps), *ends, zero_if_absent)

    def merged(self, other: "RunningStats") -> "RunningStats":
        samples, gap = self.samples + other.samples, other.mean - self.mean
        squares = self.squares + other.squares + gap * gap * self.samples * other.samples / samples
        ends = min(self.low, other.low), max(self.high, other.high)
        zero_if_absent = self.zero_if_absent and other.zero_if_absent
        return RunningStats(samples, self.total + other.total, squares, *ends, zero_if_absent)


Statistics = Mapping[str, RunningStats]


class Stat(NamedTuple):
    """A value that a Unity game has recorded."""

    name: str
    value: float
    aggregation: str  # mean, latest or sum


Stats = Mapping[str, tuple[float, int]]  # by name: the result is the first divided by the second


def with_stats(stats: Stats, recorded: Iterable[Stat]) -> Stats:
    """Values that are not finite are left out, and so are names beyond the limit."""
    after = dict(stats)
    for name, value, aggregation in recorded:
        if math.isfinite(value) and (name in after or len(after) < MOST_KEYS):
            total, count = (0.0, 0) if aggregation == "latest" else after.get(name, (0.0, 0))
            after[name] = total + value, count + 1 if aggregation == "mean" else 1
    return after


def stat_results(stats: Stats) -> dict[str, float]:
    return {f"stats/{name}": total / count for name, (total, count) in stats.items()}


def tally(reports: Iterable[EpisodeReport], measures: Iterable[str] = ()) -> Statistics:
    """Of reward, length, each numeric parameter and `info` key, and those of the measures that span steps."""
    values: dict[str, list[float]] = {}
    parameters: dict[str, list[Any]] = {}
    zero_if_absent = dict.fromkeys(filter(is_over_steps, measures), True)
    for report in reports:
        episode = report.episode
        values.setdefault("reward", []).append(episode.reward)
        values.setdefault("length", []).append(episode.length)
        for name, value in episode.parameters.items():
            parameters.setdefault(name, []).append(value)
        for key, one in numbers(episode.info).items() if episode.info else ():
            values.setdefault(f"info/{key}", []).append(one)
        for measure in zero_if_absent:
            if (value := number(measured(report, measure))) is not None:
                values.setdefault(measure, []).append(value)
                zero_if_absent[measure] &= is_zero_if_absent(report, measure)
    values |= {
        f"parameters/{name}": found for name, drawn in parameters.items() if (found := _elements(drawn))
    }
    return {key: RunningStats.of(each, zero_if_absent.get(key)) for key, each in values.items()}


def tally_teams(reports: Iterable[TeamReport]) -> Statistics:
    """Of the group reward, which is 0 for a team that was given none."""
    totals = [report.group_reward or 0.0 for report in reports]
    return {GROUP_REWARD: RunningStats.of(totals, False)} if totals else {}


def team_results(tallies: Statistics, seen: Container[str] = ()) -> dict[str, float | None]:
    """Nothing, unless a group reward is among the tallies or has been `seen`."""
    if GROUP_REWARD in tallies:
        return {GROUP_KEY: tallies[GROUP_REWARD].mean}
    return {GROUP_KEY: None} if GROUP_REWARD in seen else {}


def outcome_results(reports: Sequence[TeamReport]) -> dict[str, float | None]:
    """The shares of games won, drawn and lost."""
    outcomes = [report.outcome for report in reports]
    return {key: outcomes.count(it) / len(outcomes) if outcomes else None for key, it in OUTCOME_KEYS.items()}


def _elements(value: Any) -> list[float]:
    """A number, or those in nested lists, as an elementwise parameter has them."""
    if isinstance(value, list):
        if set(map(type, value)) == {float} and math.isfinite(sum(value)):
            return value
        return [one for item in value for one in _elements(item)]
    return [] if (one := number(value)) is None else [one]


def merged(tallies: Statistics, new: Statistics) -> Statistics:
    return {**tallies, **{key: tallies[key].merged(it) if key in tallies else it for key, it in new.items()}}


def episode_results(
    tallies: Statistics, seen: Mapping[str, bool] = {}, reported: Sequence[str] = ()
) -> dict[str, Any]:
    """The result keys that describe episodes: the usual ones, each `info/` key, and the reported measures.

    `seen` says which keys count as 0 in an episode that lacks them.
    """
    if "reward" not in tallies:
        return dict.fromkeys((*EPISODE_KEYS, *reported)) | {"episodes_this_iter": 0}
    reward, length = tallies["reward"], tallies["length"].mean
    deviation = math.sqrt(reward.squares / reward.samples)
    values = reward.samples, reward.mean, reward.low, reward.high, deviation, length
    means = {key: 0.0 for key, zero in seen.items() if zero} | {"episode_length": length}
    means |= {key: it.total / reward.samples if it.zero_if_absent else it.mean for key, it in tallies.items()}
    keys = [*reported, *(key for key in means if key.startswith("info/"))]
    return dict(zip(EPISODE_KEYS, values, strict=True)) | {key: means.get(key) for key in keys}


def parameter_results(tallies: Statistics, names: Iterable[str]) -> dict[str, float | None]:
    results: dict[str, float | None] = {}
    for key in (f"parameters/{name}" for name in names):
        it = tallies.get(key)
        values = (it.mean, it.low, it.high) if it else (None, None, None)
        results |= zip((f"{key}/mean", f"{key}/min", f"{key}/max"), values, strict=True)
    return results
