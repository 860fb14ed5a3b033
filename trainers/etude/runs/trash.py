"""Where `--force` puts the run that it replaces: `DIR/.trash/<run id>/<number>_<date>`."""

import re
import shutil
import time
from pathlib import Path

from etude.runs.files import patiently, sync_folder
from etude.runs.folder import RunFolder, is_sweep
from etude.runs.search import walk_runs
from etude.runs.status import Status

TRASH = ".trash"
ENTRY = re.compile(r"\d+_\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d")

_ML_AGENTS_CHECKPOINT = re.compile(r".*-(\d+)\.(?:pt|onnx)")
_NEWEST_KEPT = 2


def move_to_trash(results_dir: Path, run_id: str) -> Path:
    """Move a run or a sweep, and say where to."""
    shelf = results_dir / TRASH / run_id
    shelf.mkdir(parents=True, exist_ok=True)
    # The number gives the order, since clocks go back and a second holds many runs.
    place = shelf / f"{max(_numbered(shelf).values(), default=0) + 1}_{time.strftime('%Y-%m-%d_%H-%M-%S')}"
    patiently((results_dir / run_id).rename, place)
    sync_folder(shelf)
    return place


def thin_out(shelf: Path) -> None:
    """Of the runs that one id has in the trash, keep the newest two and the longest."""
    numbers = _numbered(shelf)
    newest_first = sorted(numbers, key=numbers.__getitem__, reverse=True)
    longest = max(newest_first, key=lambda path: sum(_steps(RunFolder(run)) for run in walk_runs(path)))
    for path in newest_first[_NEWEST_KEPT:]:
        if path != longest:
            shutil.rmtree(path, ignore_errors=True)


def is_trashed(path: Path) -> bool:
    """Whether this folder of a trash is one that `move_to_trash` put there."""
    is_ours = RunFolder(path).is_run() or is_sweep(path)
    return is_ours and bool(ENTRY.fullmatch(path.name))


def _numbered(shelf: Path) -> dict[Path, int]:
    return {path: int(path.name.partition("_")[0]) for path in shelf.iterdir() if is_trashed(path)}


def _steps(folder: RunFolder) -> int:
    status = Status.read(folder)
    matches = (_ML_AGENTS_CHECKPOINT.fullmatch(path.name) for path in folder.path.glob("*/*-*.*"))
    theirs = [int(match[1]) for match in matches if match]
    return max([status.timesteps_total if status else 0, *folder.checkpoint_steps(), *theirs])
