"""Runs or groups of runs side by side, as plain records."""

import logging
from collections.abc import Sequence
from typing import Any

from etude.analysis import metrics
from etude.analysis.behaviors import apart
from etude.analysis.differences import (
    Flat,
    differing_keys,
    flat_settings_of,
    side_by_side,
    with_lessons_folded,
)
from etude.analysis.groups import group_by_seed
from etude.analysis.ranking import rank
from etude.analysis.run import Run
from etude.errors import EtudeError
from etude.runs.folder import RunFolder
from etude.runs.status import Status

log = logging.getLogger(__name__)

Entry = dict[str, Any]


def steps_of(run: Run) -> int | None:
    """How far the run got. An interruption adds no row, and a kill leaves no status, so both are asked.

    The status counts all behaviors together, so one of several has got as far as its last row.
    """
    reported = metrics.score(run, "timesteps_total")
    if run.behavior:
        return int(reported.value) if reported else 0
    saved = Status.read(RunFolder(run.path))
    if saved and len(saved.behaviors) > 1:
        return max(saved.timesteps_total, sum(steps_of(part) or 0 for part in apart(run)))
    known = [*([saved.timesteps_total] if saved else []), *([int(reported.value)] if reported else [])]
    return max(known, default=None)


def list_runs(
    runs: Sequence[Run], metric: str, scope: str = "last", mode: str = "max", *, folded: bool = False
) -> list[Entry]:
    """With `folded`, a curriculum that only some runs have is named instead of spelt out."""
    values = _values(runs, metric, scope, mode)
    differences = _differences(runs, list(map(flat_settings_of, runs)), folded)
    return [
        {
            "id": run.id,
            **_named(run.behavior),
            "path": run.path,
            "status": run.status,
            "steps": steps_of(run),
            "metric": metric,
            "value": values.get(run),
            "settings": settings,
        }
        for run, settings in zip(runs, differences, strict=True)
    ]


def list_groups(
    runs: Sequence[Run], metric: str, scope: str = "last", mode: str = "max", *, folded: bool = False
) -> list[Entry]:
    """The groups of seeds, by behavior and then best mean first. `n` counts the runs that have a value."""
    from etude.analysis.estimates import estimate  # NumPy is slow to import

    values = _values(runs, metric, scope, mode)
    groups = group_by_seed(runs)
    entries: list[Entry] = []
    differences = _differences(
        [group.runs[0] for group in groups], [group.settings for group in groups], folded
    )
    for group, settings in zip(groups, differences, strict=True):
        found = [values[run] for run in group.runs if run in values]
        summary = estimate(found)._asdict() if found else {"n": 0, "mean": None, "low": None, "high": None}
        ids = [run.id for run in group.runs]
        entries.append(
            {"runs": ids, **_named(group.behavior), "metric": metric, **summary, "settings": settings}
        )
    sign = -1 if mode == "max" else 1
    return sorted(
        entries, key=lambda entry: (entry.get("behavior", ""), not entry["n"], sign * (entry["mean"] or 0))
    )


def _named(behavior: str | None) -> Entry:
    return {"behavior": behavior} if behavior else {}


def _values(runs: Sequence[Run], metric: str, scope: str, mode: str) -> dict[Run, float]:
    metrics.check_choices(scope, mode)
    try:
        return {score.run: score.value for score in rank(runs, metric, scope, mode)}
    except EtudeError as error:
        log.warning("%s", error)
        return {}


def _differences(runs: Sequence[Run], settings: Sequence[Flat], folded: bool) -> list[Flat]:
    settings = side_by_side(runs, with_lessons_folded(settings) if folded else settings)
    keys = differing_keys(settings)
    return [{key: flat[key] for key in keys if key in flat} for flat in settings]
