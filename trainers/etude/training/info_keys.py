"""The `info` keys that a run has seen: which of them it reports, and which are booleans."""

import logging
from collections.abc import Mapping
from dataclasses import replace

from etude.core.episode import EpisodeReport
from etude.core.info import ABSENT, look_up
from etude.core.statistics import Statistics
from etude.curriculum.measures import info_measures
from etude.settings import Settings
from etude.text.messages import did_you_mean

log = logging.getLogger(__name__)

MOST_KEYS = 1000

Seen = Mapping[str, bool]  # for each key, such as `info/is_success`, whether it has only held booleans


class InfoKeys:
    """What has been seen is part of the run's state, so that a resume goes on with the same keys."""

    def __init__(self, settings: Settings) -> None:
        self._measures = info_measures(settings.environment_parameters)
        named = [*settings.stop, *self._measures]
        named += [settings.evaluation.metric] if settings.evaluation else []
        named += [settings.sweep.metric] if settings.sweep and settings.sweep.metric else []
        self._named = {key.removeprefix("evaluation/") for key in named}
        self._warned: set[str] = set()

    def admit(self, seen: Seen, tallies: Statistics) -> tuple[Seen, Statistics]:
        """The keys seen after these tallies, and the tallies without the keys for which there is no room."""
        keys, kept = dict(seen), dict(tallies)
        for key, it in tallies.items():
            if not key.startswith("info/"):
                continue
            if key in keys or key in self._named or len(keys) < MOST_KEYS:
                keys[key] = keys.get(key, True) and it.boolean
            else:
                del kept[key]
                self._warn_once(
                    "",
                    f"The environment's `info` has had {MOST_KEYS:,} keys, so results leave out further "
                    f"ones, such as {key!r}. Keep what changes, such as an id, out of the keys.",
                )
        return keys, kept

    def completed(self, seen: Seen, reports: list[EpisodeReport]) -> tuple[Seen, list[EpisodeReport]]:
        """The reports with False for each measure that they leave out, unless it is known to be a number."""
        for measure in self._measures:
            kind, _, key = measure.partition("/")
            if kind == "info_max" and (values := [it.info_max[key] for it in reports if key in it.info_max]):
                seen = {**seen, measure: seen.get(measure, True) and all(type(it) is bool for it in values)}
            if measure not in seen and reports:
                hint = did_you_mean(key, map(str, reports[0].episode.info))
                self._warn_once(
                    measure,
                    f"environment_parameters measures {measure}, but no episode has reported it yet. "
                    f"Until one does, it counts as false.{hint}",
                )
            if seen.get(measure, True):
                reports = [_false_if_absent(report, kind, key) for report in reports]
        return seen, reports

    def _warn_once(self, subject: str, message: str) -> None:
        if subject not in self._warned:
            self._warned.add(subject)
            log.warning("%s", message)


def _false_if_absent(report: EpisodeReport, kind: str, key: str) -> EpisodeReport:
    if kind == "info_max":
        return report._replace(info_max={key: False, **report.info_max})
    if look_up(report.episode.info, key) is not ABSENT:
        return report
    return report._replace(episode=replace(report.episode, info={**report.episode.info, key: False}))
