"""The runs in a folder, and which of them is best."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from etude.analysis import metrics
from etude.analysis.metrics import Score
from etude.analysis.run import Run, is_readable_run
from etude.errors import EtudeError, RunStateError, SettingsError
from etude.runs.search import find_run, walk_runs
from etude.text import printable

log = logging.getLogger(__name__)


class Analysis:
    """Every run at or below a folder, Etude's or Ray Tune's. The folder is searched afresh each time."""

    def __init__(self, path: str | os.PathLike[str] = "results") -> None:
        self.path = Path(path).resolve()
        if not self.path.is_dir():
            raise SettingsError(printable(f"There is no folder {self.path} to look for runs in."))

    def __repr__(self) -> str:
        return f"Analysis({str(self.path)!r})"

    @property
    def runs(self) -> list[Run]:
        runs = []
        for path in walk_runs(self.path, is_readable_run):
            with suppress(RunStateError):  # `--force` moved it this very moment
                runs.append(Run(path, None if path == self.path else path.relative_to(self.path).as_posix()))
        return runs

    def best(self, metric: str | None = None, mode: str = "max", scope: str = "last") -> Run | None:
        """The run with the best value; None, with a warning that says why, if no run has a finite one."""
        metrics.check_choices(scope, mode)
        runs = self.runs
        try:
            return rank(runs, metric or metrics.default_metric(runs), scope, mode)[0].run
        except EtudeError as error:
            log.warning("%s", error)
            return None


def rank(runs: Sequence[Run], metric: str, scope: str = "last", mode: str = "max") -> list[Score]:
    """The scores, best first; ties keep the runs' order. An error says why if there is no score at all."""
    found = {run: metrics.score(run, metric, scope, mode) for run in runs}
    scores = [score for score in found.values() if score is not None]
    if not scores:
        raise EtudeError(metrics.why_no_value(runs, metric) if runs else "There are no runs to compare.")
    metrics.warn_of_left_out([run for run, score in found.items() if score is None], metric)
    metrics.warn_of_mixed_lessons(scores, metric)
    return sorted(scores, key=lambda score: score.value, reverse=mode == "max")


def open_run(name: str, results_dir: str) -> Run:
    """The run that a RUN argument names."""
    return Run(find_run(name, results_dir, is_readable_run).path)


def open_folder(name: str | None, results_dir: str) -> Analysis:
    """The runs that a DIR argument names: a folder, or the leading part of run ids."""
    if name is None:
        return Analysis(results_dir)
    inside = Path(results_dir) / name
    return Analysis(inside if not Path(name).is_dir() and inside.is_dir() else name)


def open_runs(name: str, results_dir: str) -> list[Run]:
    """The run that a RUN argument names, or the runs in the folder that it names."""
    for place in (Path(name), Path(results_dir) / name):
        if name and place.is_dir() and (runs := Analysis(place).runs):
            # Two folders may hold the same ids, so each run is named from the results folder, or its own.
            root, above = Path(results_dir).resolve(), place.resolve().parent
            bases = [next((it for it in (root, above) if it in run.path.parents), None) for run in runs]
            return [
                Run(run.path, run.path.relative_to(base).as_posix()) if base else run
                for run, base in zip(runs, bases, strict=True)
            ]
    return [open_run(name, results_dir)]  # raises, with the nearest ids
