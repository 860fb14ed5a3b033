"""The `info` keys that a run has seen: which of them it reports, and which count as 0 when absent."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from etude.core.episode import EpisodeReport, StepValues, TeamReport
from etude.core.info import ABSENT, number, numbers
from etude.core.measure_names import GROUP_REWARD
from etude.core.measures import measured
from etude.core.statistics import MOST_KEYS, Statistics, tally, tally_teams
from etude.curriculum.measures import info_measures, judged_measures
from etude.settings import Settings
from etude.text.messages import did_you_mean

log = logging.getLogger(__name__)

Seen = Mapping[str, bool]  # for each key, such as `info/success`, whether an episode without it counts as 0


def measures_of(settings: Settings) -> list[str]:
    """Those that lessons and samplers judge by, and those that results report."""
    return [*judged_measures(settings.environment_parameters), *settings.reported]


class InfoKeys:
    """What has been seen is part of the run's state, so that a resume goes on with the same keys."""

    def __init__(self, settings: Settings) -> None:
        self._judged = info_measures(settings.environment_parameters)
        self._reported = settings.reported
        self._measures = [it for it in dict.fromkeys([*self._judged, *self._reported]) if "/" in it]
        self._named = {*settings.named_keys, *self._measures}
        self._needs_teams = GROUP_REWARD in measures_of(settings)
        self._warned: set[str] = set()

    def tally(self, seen: Seen, reports: Sequence[EpisodeReport]) -> tuple[Seen, Statistics]:
        """The keys seen after these episodes, and their tallies without the keys that have no room."""
        tallies = tally(reports, self._measures)
        keys, kept = dict(seen), dict(tallies)
        for key, it in tallies.items():
            if not key.startswith("info"):
                continue
            if key in keys or key in self._named or len(keys) < MOST_KEYS:
                keys[key] = keys.get(key, True) and it.zero_if_absent
            else:
                del kept[key]
                self._warn_once(
                    "",
                    f"The environment's `info` has had {MOST_KEYS:,} keys, so results leave out further "
                    f"ones, such as {key!r}. Keep what changes, such as an id, out of the keys.",
                )
        for measure in self._measures:
            self._check(measure, reports, is_known=measure in keys)
        return keys, kept

    def with_teams(
        self, seen: Seen, tallies: Statistics, teams: Sequence[TeamReport]
    ) -> tuple[Seen, Statistics]:
        """With the group reward of these games, once any team has had one."""
        if GROUP_REWARD in seen or any(report.group_reward is not None for report in teams):
            return {**seen, GROUP_REWARD: False}, {**tallies, **tally_teams(teams)}
        if teams and self._needs_teams:
            message = f"The settings measure {GROUP_REWARD}, but no agent's `info` has held that key yet."
            self._warn_once(GROUP_REWARD, message)
        return seen, tallies

    def completed(self, seen: Seen, reports: list[EpisodeReport]) -> list[EpisodeReport]:
        """The reports with False for each lesson's measure that they leave out, unless it needs a value."""
        for measure in self._judged:
            if seen.get(measure, True):
                reports = [_false_if_absent(report, measure) for report in reports]
        return reports

    def _check(self, measure: str, reports: Sequence[EpisodeReport], is_known: bool) -> None:
        values = [value for report in reports if (value := measured(report, measure)) is not ABSENT]
        if measure in self._reported and (odd := [value for value in values if number(value) is None]):
            message = f"An episode's {measure} was {odd[0]!r:.200}. Results leave out such episodes' values."
            self._warn_once(f"odd {measure}", message)
        elif reports and not is_known:
            hint = did_you_mean(measure.partition("/")[2], numbers(reports[0].episode.info))
            asks, counts = ("report lists", "is null")
            if measure in self._judged:
                asks, counts = ("environment_parameters measures", "counts as false")
            message = f"{asks} {measure}, but no episode has reported it yet. Until one does, it {counts}."
            self._warn_once(measure, message + hint)

    def _warn_once(self, subject: str, message: str) -> None:
        if subject not in self._warned:
            self._warned.add(subject)
            log.warning("%s", message)


def _false_if_absent(report: EpisodeReport, measure: str) -> EpisodeReport:
    if measured(report, measure) is not ABSENT:
        return report
    kind, _, key = measure.partition("/")
    if kind == "info":
        return report._replace(episode=replace(report.episode, info={**report.episode.info, key: False}))
    return report._replace(watched={**report.watched, key: StepValues(1, 0.0, 0.0, 0.0)})
