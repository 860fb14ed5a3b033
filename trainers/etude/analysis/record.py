"""One run as a plain record, which `etude show --json` prints."""

import json
import logging
from typing import Any

from etude.analysis import metrics
from etude.analysis.comparing import compare
from etude.analysis.listing import steps_of
from etude.analysis.results import last_result
from etude.analysis.run import Run
from etude.errors import EtudeError
from etude.runs.folder import RunFolder
from etude.runs.status import Status

log = logging.getLogger(__name__)


def record_of(run: Run, metric: str | None) -> dict[str, Any]:
    if metric and not metrics.score(run, metric):
        raise EtudeError(metrics.why_no_value([run], metric))
    metric, mode = compare([run], metric)
    last, peak = metrics.score(run, metric), metrics.score(run, metric, "all", mode)
    folder = RunFolder(run.path)
    saved = Status.read(folder)
    best = next((own.best_checkpoint for own in saved.behaviors.values()), None) if saved else None
    lessons = saved.lessons if saved else {}
    return {
        "id": run.id,
        "path": run.path,
        "status": run.status,
        "reason": saved and saved.reason,
        "resumed": run.resumed,
        "exact_resume": saved and saved.exact_resume,
        "steps": steps_of(run),
        "metric": metric,
        "mode": mode,
        "value": last and last.value,
        "peak": peak and peak.value,
        "result": last_result(run.path),
        "lessons": {name: {"lesson_num": it.lesson_num, "name": it.name} for name, it in lessons.items()},
        "checkpoints": run.checkpoints,
        "best_checkpoint": None if best is None else folder.checkpoint(best),
        "timers": timers_of(folder),
        "settings": run.settings,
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
