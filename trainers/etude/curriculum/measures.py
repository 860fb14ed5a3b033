"""The numbers by which lessons and adaptive ranges judge an episode."""

import math
from collections.abc import Mapping

from etude.core.episode import EpisodeReport
from etude.core.info import ABSENT, look_up, number
from etude.errors import TrainingError
from etude.settings.parameters import Adaptive, Parameter
from etude.text.messages import did_you_mean


def measure_of(report: EpisodeReport, measure: str, parameter: str) -> float:
    """One episode's `reward`, `episode_length`, `info/KEY` or `info_max/KEY`."""
    episode = report.episode
    if measure == "reward":
        return float(episode.reward)
    if measure == "episode_length":
        return float(episode.length)

    kind, _, key = measure.partition("/")
    found = look_up(report.info_max if kind == "info_max" else episode.info, key)
    where = f"environment_parameters.{parameter} measures {measure}, but environment {episode.env_index}"
    if found is ABSENT:
        when = "as a number at any step" if kind == "info_max" else "at the last step"
        keys = [str(known) for known in episode.info if known != key]
        raise TrainingError(
            f"{where} did not put {key!r} in `info` {when} of an episode."
            f"{did_you_mean(key, keys)} Report a number in every episode, also one that hits the time limit."
        )
    try:
        value = float(found if (one := number(found)) is None else one)
    except (TypeError, ValueError, OverflowError):
        value = math.nan
    if not math.isfinite(value):
        raise TrainingError(f"{where} reported {found!r} for it. Report one finite number or a boolean.")
    return value


def info_max_keys(parameters: Mapping[str, Parameter]) -> frozenset[str]:
    """The `info` keys whose highest value in an episode some lesson or range needs."""
    measures = (measure.partition("/") for measure in info_measures(parameters))
    return frozenset(key for kind, _, key in measures if kind == "info_max")


def info_measures(parameters: Mapping[str, Parameter]) -> list[str]:
    """The `info/KEY` and `info_max/KEY` by which some lesson or range judges."""
    judges = [
        judge
        for parameter in parameters.values()
        for lesson in parameter.curriculum
        for judge in (
            lesson.completion_criteria,
            lesson.value if isinstance(lesson.value, Adaptive) else None,
        )
    ]
    return sorted({judge.measure for judge in judges if judge and judge.measure.startswith("info")})
