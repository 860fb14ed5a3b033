"""The runs in a folder, and those that a command's RUN or DIR argument names."""

import os
from contextlib import suppress
from pathlib import Path

from etude.analysis.run import Run, is_readable_run, run_below
from etude.errors import RunStateError, SettingsError
from etude.runs.search import find_run, walk_runs
from etude.text.messages import printable


def runs_in(folder: Path) -> list[Run]:
    """Every run at or below a resolved folder."""
    runs = []
    for path in walk_runs(folder, is_readable_run):
        with suppress(RunStateError):  # `--force` moved it this very moment
            runs.append(run_below(folder, path))
    return runs


def existing_folder(path: str | os.PathLike[str]) -> Path:
    folder = Path(path).resolve()
    if not folder.is_dir():
        raise SettingsError(printable(f"There is no folder {folder} to look for runs in."))
    return folder


def find_folder(name: str | None, results_dir: str) -> Path:
    """What a DIR argument names: a folder, or the leading part of run ids."""
    if name is None:
        return existing_folder(results_dir)
    inside = Path(results_dir) / name
    return existing_folder(inside if not Path(name).is_dir() and inside.is_dir() else name)


def open_run(name: str, results_dir: str) -> Run:
    """The run that a RUN argument names."""
    return Run(find_run(name, results_dir, is_readable_run).path)


def open_runs(name: str, results_dir: str) -> list[Run]:
    """The run that a RUN argument names, or the runs in the folder that it names."""
    for place in (Path(name), Path(results_dir) / name):
        if name and place.is_dir() and (runs := runs_in(place.resolve())):
            # Two folders may hold the same ids, so each run is named from the results folder, or its own.
            root, above = Path(results_dir).resolve(), place.resolve().parent
            bases = [next((it for it in (root, above) if it in run.path.parents), None) for run in runs]
            return [run_below(base, run.path) if base else run for run, base in zip(runs, bases, strict=True)]
    return [open_run(name, results_dir)]  # raises, with the nearest ids
