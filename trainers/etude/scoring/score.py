"""How one player did on one combination of parameters, and how far that can be trusted."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from etude.analysis.estimates import Estimate, half_width
from etude.core.episode import EpisodeReport, TeamReport
from etude.core.info import number
from etude.core.measure_names import GROUP_REWARD, OVER_STEPS
from etude.core.measures import measured
from etude.core.spaces import Array
from etude.core.statistics import (
    EPISODE_KEYS,
    GROUP_KEY,
    OUTCOME_KEYS,
    Statistics,
    Stats,
    episode_results,
    outcome_results,
    stat_results,
    tally,
    tally_teams,
    team_results,
)
from etude.errors import SettingsError
from etude.inference.players import NamedPlayer
from etude.text.messages import did_you_mean

REWARD, LENGTH = "episode_reward_mean", "episode_len_mean"
TEAM_KEYS = (GROUP_KEY, *OUTCOME_KEYS)

_KEYS = {
    "reward": REWARD,
    "episode_reward_last100": REWARD,
    "episode_length": LENGTH,
    GROUP_REWARD: GROUP_KEY,
}
_MEASURES = {REWARD: "reward", LENGTH: "episode_length"}
_NAMED_KINDS = ("info", *OVER_STEPS, "stats")  # the environment names their keys


def result_key(metric: str) -> str:
    """The key under which an evaluation gives this result key or measure."""
    key = metric.removeprefix("evaluation/")
    return _KEYS.get(key, key)


def check_metric(metric: str) -> None:
    plain, (kind, _, key) = (*EPISODE_KEYS[1:], *TEAM_KEYS), result_key(metric).partition("/")
    if not ((kind in _NAMED_KINDS and key) or result_key(metric) in plain):
        hint = did_you_mean(metric, [*plain, *(f"{it}/{key or kind}" for it in _NAMED_KINDS)])
        known = ", ".join([*plain, *(f"{it}/KEY" for it in _NAMED_KINDS)])
        raise SettingsError(f"--metric: {metric!r} is not one of {known}.{hint}")


@dataclass(frozen=True)
class Score:
    player: NamedPlayer
    parameters: Mapping[str, Any]  # one value for each name in the grid
    first_seed: int
    games: Sequence[Sequence[EpisodeReport]]  # for each seed, the episode of each agent
    reported: Sequence[str]
    teams: Sequence[Sequence[TeamReport]]  # for each seed, the report of each team that is scored
    has_opponent: bool
    behavior: str | None  # where there are several
    stats: Stats

    @cached_property
    def tallies(self) -> Statistics:
        tallies = tally((report for game in self.games for report in game), self.reported)
        is_given = any(report.group_reward is not None for report in self._team_reports)
        return {**tallies, **tally_teams(self._team_reports if is_given else ())}

    @property
    def _team_reports(self) -> list[TeamReport]:
        return [report for game in self.teams for report in game]

    def results(self, zeros: Iterable[str]) -> dict[str, Any]:
        """With the keys of an evaluation in a run's results. `zeros` count as 0 if no episode has them."""
        results = episode_results(self.tallies, dict.fromkeys(zeros, True), self.reported)
        outcomes = outcome_results(self._team_reports) if self.has_opponent else {}
        return results | team_results(self.tallies) | outcomes | stat_results(self.stats)

    def estimate(self, key: str, zeros: Sequence[str] = ()) -> Estimate | None:
        mean = self.results(zeros).get(key)
        return None if mean is None else _around(mean, self._shares(key, mean, zeros))

    def difference(self, other: "Score", key: str, zeros: Sequence[str] = ()) -> Estimate | None:
        """Its mean less the other's. Pairing by seed takes out the luck that the two had in common."""
        own, others = self.results(zeros).get(key), other.results(zeros).get(key)
        if own is None or others is None:
            return None
        shares, other_shares = self._shares(key, own, zeros), other._shares(key, others, zeros)
        if min(len(shares), len(other_shares)) < 2:
            return _around(own - others, {})
        seeds = sorted(shares.keys() | other_shares.keys())
        return _around(own - others, {it: shares.get(it, 0) - other_shares.get(it, 0) for it in seeds})

    def _shares(self, key: str, mean: float, zeros: Sequence[str]) -> dict[int, float]:
        """How far each game that has a value moves the mean; nothing for a key that is no mean of games.

        The agents of a game share its luck, so the game is the unit, however many agents it has.
        """
        measure = _MEASURES.get(key, key)
        if measure in EPISODE_KEYS or measure.startswith("stats/"):
            return {}
        is_zero = self.tallies[key].zero_if_absent if key in self.tallies else key in zeros
        gaps: dict[int, Array] = {}
        for index, values in enumerate(self._values(measure)):
            if counted := [value or 0.0 for value in values if is_zero or value is not None]:
                gaps[index] = np.subtract(counted, mean)
        episodes = sum(map(len, gaps.values()))
        return {index: float(own.sum()) / episodes for index, own in gaps.items()}

    def _values(self, measure: str) -> list[list[float | None]]:
        """In each game, that of each episode or team."""
        if measure in OUTCOME_KEYS:
            return [[outcome_results([it])[measure] for it in game] for game in self.teams]
        if measure == GROUP_KEY:
            return [[it.group_reward or 0.0 for it in game] for game in self.teams]
        return [[number(measured(it, measure)) for it in game] for game in self.games]


def zero_if_absent(scores: Iterable[Score]) -> list[str]:
    """The keys, such as `info/success`, that count as 0 where they are missing, in all that have them."""
    is_zero: dict[str, bool] = {}
    for key, stats in (item for score in scores for item in score.tallies.items()):
        is_zero[key] = is_zero.get(key, True) and stats.zero_if_absent
    return [key for key in is_zero if is_zero[key] and key.startswith("info")]


def has_metric(scores: Iterable[Score], metric: str) -> bool:
    return any(score.results(()).get(metric) is not None for score in scores)


def unknown_metric(scores: Iterable[Score], metric: str) -> SettingsError:
    if metric == GROUP_KEY:
        return SettingsError(f"--metric: No team was given a {GROUP_REWARD!r} in its info.")
    kind, _, key = metric.partition("/")
    if kind == "stats":
        hint = did_you_mean(metric, sorted({it for score in scores for it in stat_results(score.stats)}))
        return SettingsError(f"--metric: No Unity game recorded the statistic {key!r}.{hint}")
    known = {it.removeprefix("info/") for score in scores for it in score.tallies if it.startswith("info/")}
    hint = did_you_mean(metric, [f"{kind}/{it}" for it in sorted(known)])
    where = "last " if kind == "info" else ""
    return SettingsError(f"--metric: No episode had a number under {key!r} in its {where}info.{hint}")


def _around(mean: float, shares: Mapping[int, float]) -> Estimate:
    """With one episode to a game, this is Student's interval of the episodes' values."""
    if (count := len(shares)) < 2:
        return Estimate(count, mean, None, None)
    half = count * float(half_width(list(shares.values())))
    return Estimate(count, mean, mean - half, mean + half)
