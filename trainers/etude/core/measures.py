"""The numbers by which an episode is judged or reported, such as `reward` and `info_sum/cost`."""

import math
from collections.abc import Iterable
from typing import Any

from etude.core.episode import EpisodeReport
from etude.core.info import ABSENT, look_up

OVER_STEPS = ("info_sum", "info_mean", "info_min", "info_max")
"""The kinds of measure that read every step's `info`, where `info/KEY` reads only the last."""


def is_over_steps(measure: str) -> bool:
    kind, _, key = measure.partition("/")
    return kind in OVER_STEPS and bool(key)


def watched_keys(measures: Iterable[str]) -> frozenset[str]:
    """The `info` keys that must be read at every step to give these measures."""
    return frozenset(measure.partition("/")[2] for measure in measures if is_over_steps(measure))


def measured(report: EpisodeReport, measure: str) -> Any:
    """One episode's value, or ABSENT. That of `info/KEY` is whatever the environment put there."""
    episode = report.episode
    kind, _, key = measure.partition("/")
    if kind == "info":
        return look_up(episode.info, key)
    if kind not in OVER_STEPS:
        return {"reward": episode.reward, "episode_length": episode.length}[measure]
    if (values := report.watched.get(key)) is None:
        return ABSENT
    if math.isnan(values.total):
        return math.nan
    steps = max(values.steps, episode.length) if values.boolean else values.steps  # the others were false
    low = values.low if steps == values.steps else 0.0
    return {"info_sum": values.total, "info_mean": values.total / steps, "info_min": low}.get(
        kind, values.high
    )


def is_zero_if_absent(report: EpisodeReport, measure: str) -> bool:
    """Judging by an episode that has this measure over steps: a sum is, and so is any of a boolean."""
    kind, _, key = measure.partition("/")
    return kind == "info_sum" or report.watched[key].boolean
