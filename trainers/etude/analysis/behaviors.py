"""Choosing among the behaviors of several runs, so that no value or curve mixes two behaviors' rows."""

import logging
from collections.abc import Sequence

from etude.analysis import metrics, objective
from etude.analysis.run import Run, of_behavior
from etude.errors import SettingsError
from etude.text.dotted import owner_and_key
from etude.text.messages import did_you_mean, printable

log = logging.getLogger(__name__)


def apart(run: Run) -> list[Run]:
    """The run as each of its behaviors has it, or the run itself if it has only one or one is chosen."""
    names = [] if run.behavior else run.behaviors
    return [of_behavior(run, name) for name in names] if names[1:] else [run]


def named(runs: Sequence[Run], behavior: str | None, metric: str | None) -> tuple[str | None, str | None]:
    """The behavior that is asked for, by name or as in `Runner/KEY`, and the metric's key in its rows."""
    if behavior is None and "/" not in (metric or ""):
        return None, metric
    names = list(dict.fromkeys(name for run in runs for name in run.behaviors))
    owner, key = owner_and_key(metric, names) if metric else (None, metric)
    if owner and metric and any(metrics.reports(run, metric) for run in runs):  # a key of that very name
        owner, key = None, metric
    if behavior is not None and behavior not in names:
        among = f" among {', '.join(names)}" if names else ""
        raise SettingsError(
            printable(f"There is no behavior {behavior!r}{among}.{did_you_mean(behavior, names)}")
        )
    return agreed(behavior, owner), key


def agreed(behavior: str | None, owner: str | None) -> str | None:
    """Of the one that is named by itself, and the one that is named in the metric."""
    if behavior and owner and behavior != owner:
        raise SettingsError(
            printable(f"The behavior is {behavior!r}, but the metric is of {owner!r}. Name one.")
        )
    return behavior or owner


def each(runs: Sequence[Run], behavior: str | None) -> list[Run]:
    """Every behavior of every run, or only this one of the runs that have it."""
    if behavior is None:
        return [part for run in runs for part in apart(run)]
    if lacking := [run for run in runs if behavior not in run.behaviors]:
        log.warning("Left out, with no behavior %s: %s", printable(behavior), metrics.some_ids(lacking))
    return [
        part for run in runs if run not in lacking for part in apart(run) if part.behavior in (None, behavior)
    ]


def only(runs: Sequence[Run], behavior: str | None) -> list[Run]:
    """One behavior of each run: this one, the one that their sweep ranks by, or the only one."""
    parts = each(runs, behavior)
    names = list(dict.fromkeys(part.behavior for part in parts if part.behavior))
    if not names[1:]:
        return parts
    swept = {objective.behavior_of_sweep(folder) for folder in {run.path.parent for run in runs}}
    if len(swept) == 1 and None not in swept:
        return each(runs, swept.pop())
    raise SettingsError(
        printable(
            f"The runs have several behaviors: {', '.join(names)}. Choose one with --behavior, "
            f"as in --metric {names[0]}/KEY, or with behavior= in Python."
        )
    )
