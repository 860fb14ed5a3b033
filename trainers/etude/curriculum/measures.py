"""The numbers by which lessons and samplers judge an episode."""

import math
from collections.abc import Mapping

from etude.core.episode import Report, TeamReport
from etude.core.info import ABSENT, number
from etude.core.measure_names import ELO, GROUP_REWARD, OF_TEAMS
from etude.core.measures import measured
from etude.errors import TrainingError
from etude.settings.parameters import Parameter
from etude.settings.samplers import Adaptive, Prioritized
from etude.text.messages import did_you_mean


def has_measure(report: Report, measure: str) -> bool:
    """Whether it is the kind of report that this measure is taken from."""
    if isinstance(report, TeamReport):
        return measure == GROUP_REWARD or (measure == ELO and report.elo is not None)
    return measure not in OF_TEAMS


def measure_of(report: Report, measure: str, parameter: str) -> float:
    """One episode's value, which must be a finite number."""
    if isinstance(report, TeamReport):
        return (report.elo if measure == ELO else report.group_reward) or 0.0
    episode, found = report.episode, measured(report, measure)
    kind, _, key = measure.partition("/")
    where = f"environment_parameters.{parameter} measures {measure}, but environment {episode.env_index}"
    if found is ABSENT:
        when = "at the last step" if kind == "info" else "as a number at any step"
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


def info_measures(parameters: Mapping[str, Parameter]) -> list[str]:
    return [measure for measure in judged_measures(parameters) if measure.startswith("info")]


def judged_measures(parameters: Mapping[str, Parameter]) -> list[str]:
    """Those by which some lesson or sampler judges."""
    judges = [
        judge
        for parameter in parameters.values()
        for lesson in parameter.curriculum
        for judge in (
            lesson.completion_criteria,
            lesson.regression_criteria,
            lesson.value if isinstance(lesson.value, Adaptive | Prioritized) else None,
        )
    ]
    return sorted({judge.measure for judge in judges if judge})
