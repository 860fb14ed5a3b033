"""The numbers by which an episode is judged or reported, such as `reward` and `info_sum/cost`."""

import math
from typing import Any

from etude.core.episode import EpisodeReport
from etude.core.info import ABSENT, look_up
from etude.core.measure_names import OVER_STEPS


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
