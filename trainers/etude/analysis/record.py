"""One run as a plain record, which `etude show --json` prints."""

import json
import logging
from typing import Any

from etude.analysis import behaviors, metrics
from etude.analysis.likeness import objective_for
from etude.analysis.listing import steps_of
from etude.analysis.run import Run, last_row
from etude.errors import EtudeError
from etude.runs.folder import RunFolder
from etude.runs.status import Status

log = logging.getLogger(__name__)


def shown_of(run: Run, behavior: str | None, metric: str | None) -> tuple[list[Run], str | None]:
    """The run as each behavior that is to be shown has it, and the metric's key, which one must have."""
    behavior, metric = behaviors.named([run], behavior, metric)
    parts = behaviors.each([run], behavior)
    if metric and not any(metrics.score(part, metric) for part in parts):
        raise EtudeError(metrics.why_no_value(parts, metric))
    return parts, metric


def record_of(run: Run, metric: str | None, behavior: str | None = None) -> dict[str, Any]:
    """With several behaviors, the keys that are one behavior's are null, and `behaviors` has each one's."""
    parts, metric = shown_of(run, behavior, metric)
    folder = RunFolder(run.path)
    saved = Status.read(folder)
    records = {part.behavior: _of_behavior(part, metric, saved) for part in parts}
    own = records[parts[0].behavior]
    if parts[1:]:
        own = dict.fromkeys(own) | {"steps": steps_of(run), "behaviors": records}
    elif parts[0].behavior:
        own = {"behavior": parts[0].behavior, **own}
    best, lessons = own.pop("best_checkpoint"), saved.lessons if saved else {}
    return {
        "id": run.id,
        "path": run.path,
        "status": run.status,
        "reason": saved and saved.reason,
        "resumed": run.resumed,
        "exact_resume": saved and saved.exact_resume,
        **own,
        "lessons": {name: {"lesson_num": it.lesson_num, "name": it.name} for name, it in lessons.items()},
        "checkpoints": run.checkpoints,
        "best_checkpoint": best,
        "timers": timers_of(folder),
        "settings": run.settings,
    }


def _of_behavior(run: Run, metric: str | None, saved: Status | None) -> dict[str, Any]:
    metric, mode = objective_for([run], metric)
    last, peak = metrics.score(run, metric), metrics.score(run, metric, "all", mode)
    kept = saved.behaviors if saved else {}
    best = next((own.best_checkpoint for name, own in kept.items() if run.behavior in (None, name)), None)
    return {
        "steps": steps_of(run),
        "metric": metric,
        "mode": mode,
        "value": last and last.value,
        "peak": peak and peak.value,
        "result": last_row(run),
        "best_checkpoint": None if best is None else RunFolder(run.path).checkpoint(best),
    }


def timers_of(folder: RunFolder) -> Any:
    """The contents of timers.json, or None."""
    try:
        return json.loads(folder.timers.read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        log.warning("Cannot read %s: %s", folder.timers, error)
        return None
