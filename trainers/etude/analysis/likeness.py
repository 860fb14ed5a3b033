"""Setting runs side by side: by what they are compared, and whether they are alike enough for that."""

import functools
import logging
from collections.abc import Mapping, Sequence
from typing import Any

from etude.analysis import metrics, objective
from etude.analysis.differences import describe, flat_settings_of, own_setting
from etude.analysis.objective import Objective
from etude.analysis.run import Run, last_row
from etude.analysis.tasks import Task, task_of
from etude.text.messages import printable

log = logging.getLogger(__name__)


def objective_for(
    runs: Sequence[Run], metric: str | None = None, mode: str | None = None, *, by_environment: bool = False
) -> Objective:
    """The objective for these runs, after a warning for each way in which they are not like for like.

    With `by_environment`, the caller keeps environments apart, so only the runs of each need be alike.
    """
    started = [run for run in runs if last_row(run)] or runs
    of_sweep = functools.cache(objective.of_sweep)
    preferences: dict[str, list[Objective]] = {}
    trained: dict[Run, Task] = {}
    evaluated: dict[Run, Task] = {}
    fine_tuned: dict[Run, bool] = {}
    for run in started:
        settings = run.settings  # slow to read, and large to keep
        own = of_sweep(run.path.parent) + objective.of_evaluation(settings)
        preferences[run.id if run.id not in preferences else str(run.path)] = own
        if settings:
            trained[run], evaluated[run] = task_of(settings, False), task_of(settings, True)
            fine_tuned[run] = bool(own_setting(run, flat_settings_of(run, settings), "init_path"))

    def is_reported(key: str) -> bool:
        """A run that has yet to be evaluated can wait, but one that finished without never will be."""
        lacking = [run for run in started if not metrics.reports(run, key)]
        is_a_sweeps = any(it.metric == key for run in lacking for it in of_sweep(run.path.parent))
        return len(lacking) < len(started) and (
            is_a_sweeps or all(run.status != "finished" for run in lacking)
        )

    chosen = objective.choose(
        preferences,
        metric,
        mode,
        is_reported=is_reported,
        fallback=lambda: metrics.default_metric(runs),
    )
    is_evaluation = chosen.metric.startswith("evaluation/")
    tasks = evaluated if is_evaluation else trained
    if _differences(tasks) or len(set(fine_tuned.values())) > 1:  # or no more rows need be read
        tasks = {run: task for run, task in tasks.items() if metrics.reports(run, chosen.metric)}
        rivals: dict[str, dict[Run, Task]] = {}
        for run, task in tasks.items():
            rivals.setdefault(str(task.get("env")) if by_environment else "", {})[run] = task
        for among in rivals.values():
            _warn_of_tasks(among, chosen.metric, is_evaluation)
        if 0 < len(tuned := [run for run in tasks if fine_tuned[run]]) < len(tasks):
            message = "Some runs began with trained weights, which their steps do not count: %s."
            log.warning(message, metrics.some_ids(tuned))
    return chosen


def _differences(tasks: Mapping[Run, Task]) -> dict[str, Run]:
    """For each key in which the tasks differ, a run that is unlike the first."""
    first: dict[str, Any] = next(iter(tasks.values()), {})
    found: dict[str, Run] = {}
    for run, task in tasks.items():
        found |= {key: run for key in first | task if key not in found and task.get(key) != first.get(key)}
    return found


def _warn_of_tasks(tasks: Mapping[Run, Task], metric: str, is_evaluation: bool) -> None:
    found = _differences(tasks)
    if not found:
        return
    if "env" in found:
        found, what, advice = {"env": found["env"]}, "environments", "`etude compare` keeps them apart."
    elif is_evaluation:
        what, advice = "tasks", "Give the runs one `evaluation` section, or use `etude eval --set`."
    else:
        what, advice = "tasks", "An `evaluation` section can score every run on the same task."

    def value(run: Run, key: str) -> str:
        return f"{''.join(describe(tasks[run], {key: ''})).removeprefix('=') or 'unset'} in {run.id}"

    first = next(iter(tasks))
    examples = [f"{key} is {value(first, key)} and {value(run, key)}" for key, run in found.items()]
    more = f"; and {len(examples) - 3} more" if len(examples) > 3 else ""
    log.warning(
        "These values of %s come from different %s, so they may not be comparable: %s. %s",
        *(printable(metric), what, printable("; ".join(examples[:3]) + more), advice),
    )
