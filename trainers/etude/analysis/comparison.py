"""From many runs to a conclusion: a row of statistics for each environment and group of seeds."""

import logging
import os
import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from etude.analysis import aggregates, behaviors, lineup, metrics
from etude.analysis.curves import SECONDS, STEPS
from etude.analysis.finding import open_runs
from etude.analysis.likeness import objective_for
from etude.analysis.lineup import Entrant, Facet, runs_of
from etude.analysis.objective import Objective
from etude.analysis.ranking import scores_of
from etude.analysis.run import Run, keeping_settings, rows_of
from etude.errors import SettingsError
from etude.host.results_dir import default_results_dir
from etude.runs.rows import Row
from etude.text.messages import listed, printable

log = logging.getLogger(__name__)


def compare(
    *runs: str | os.PathLike[str] | Run,
    labels: Sequence[str] = (),
    baseline: str | None = None,
    threshold: float | Mapping[str, float] | None = None,
    metric: str | None = None,
    mode: str | None = None,
    scope: str = "last",
    behavior: str | None = None,
    results_dir: str | os.PathLike[str] | None = None,
) -> list[dict[str, Any]]:
    """The rows of `etude compare --json`, for runs, run ids, and folders of runs.

    `threshold` is one number for all environments, or maps their names to their own.
    """
    metrics.check_choices(scope, mode or "max")
    folder = os.fspath(default_results_dir() if results_dir is None else results_dir)
    named = [[it] if isinstance(it, Run) else open_runs(os.fspath(it), folder) for it in runs]
    behavior, metric = behaviors.named([run for own in named for run in own], behavior, metric)
    entrants = lineup.line_up(
        [behaviors.each(list(map(keeping_settings, own)), behavior) for own in named], labels
    )
    if threshold is not None and not isinstance(threshold, Mapping):
        threshold = {lineup.EVERYWHERE: threshold}
    thresholds = (threshold or {}).items()
    lineup.check_levels("threshold", thresholds, entrants)
    baselines = {} if baseline is None else _baselines(entrants, baseline)

    every = runs_of(entrants)
    objective = objective_for(every, metric, mode, by_environment=True)
    scores = {it.run: it for it in scores_of(every, objective.metric, scope, objective.mode)}
    log.info("Values are %s (%s, %s).", printable(objective.metric), objective.mode, scope)
    _warn(entrants, scores, objective.metric)

    def values_of(entrant: Entrant) -> list[float]:
        return [scores[run].value for run in entrant.group.runs if run in scores]

    has_behaviors = any(it.facet.behavior for it in entrants)
    rows = []
    for entrant in entrants:
        values, rival = values_of(entrant), baselines.get(entrant.facet, entrant)
        chance = None
        if values and rival is not entrant and (others := values_of(rival)):
            chance = aggregates.probability_of_improvement(values, others, objective.mode)
        low, high = aggregates.iqm_interval(values) or (None, None)
        level = next(reversed(lineup.levels_of(entrant.facet, thresholds)), None)
        rows.append(
            {
                "environment": entrant.facet.environment,
                **({"behavior": entrant.facet.behavior} if has_behaviors else {}),
                "label": entrant.label,
                "n": len(values),
                "mean": metrics.mean(values) if values else None,
                "iqm": aggregates.iqm(values) if values else None,
                "low": low,
                "high": high,
                **_to_threshold(entrant.group.runs, objective, level),
                "probability_of_improvement": chance,
            }
        )
    return rows


def _baselines(entrants: Sequence[Entrant], label: str) -> dict[Facet, Entrant]:
    chosen = [it for it in entrants if it.label == label]
    found = {it.facet: it for it in chosen}
    if not chosen:
        known = listed({it.label: None for it in entrants})
        raise SettingsError(printable(f"The baseline {label!r} is no group's label. The labels are {known}."))
    if len(found) < len(chosen):
        message = f"The baseline {label!r} is the label of several groups in one environment."
        raise SettingsError(printable(f"{message} Give each its own --label."))
    if lacking := {it.facet.title: None for it in entrants if it.facet not in found}:
        log.warning("There is no baseline %r in %s.", label, listed(lacking))
    return found


def _warn(entrants: Sequence[Entrant], scores: Mapping[Run, metrics.Score], metric: str) -> None:
    for own in lineup.by_facet(entrants).values():
        metrics.warn_of_mixed_lessons([scores[run] for run in runs_of(own) if run in scores], metric)
    if unfinished := [run for run in scores if run.status not in ("finished", "unknown")]:
        log.warning("These have not finished, and count as they stand: %s", metrics.some_ids(unfinished))
    fewest = aggregates.FEWEST_FOR_INTERVAL
    if few := {it.label: None for it in entrants if sum(run in scores for run in it.group.runs) < fewest}:
        log.warning("With fewer than three seeds, there is no interval for %s.", listed(few))


def _to_threshold(runs: Sequence[Run], objective: Objective, threshold: float | None) -> dict[str, Any]:
    """The medians are over the runs that reached it."""
    firsts = [] if threshold is None else [_first_at(run, objective, threshold) for run in runs]
    reached = [row for row in firsts if row]

    def median(key: str) -> float | None:
        known = [value for row in reached if (value := metrics.finite(row.get(key))) is not None]
        return statistics.median(known) if known else None

    return {
        "steps_to_threshold": median(STEPS),
        "seconds_to_threshold": median(SECONDS),
        "reached": None if threshold is None else len(reached),
    }


def _first_at(run: Run, objective: Objective, threshold: float) -> Row | None:
    sign = 1 if objective.mode == "max" else -1
    for row in rows_of(run):
        value = metrics.finite(row.get(objective.metric))
        if value is not None and sign * value >= sign * threshold:
            return row
    return None
