"""Freeing space in a results folder: its trash, and the checkpoints that finished runs can do without."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from etude.errors import RunStateError
from etude.runs.checkpoints import REMOVED, check_checkpoint
from etude.runs.files import patiently, unused
from etude.runs.folder import RunFolder, is_sweep
from etude.runs.locks import InUse, is_locked, locking
from etude.runs.search import walk_runs
from etude.runs.status import Status
from etude.runs.trash import ENTRY, TRASH, is_trashed

log = logging.getLogger(__name__)


class Removal(NamedTuple):
    path: Path
    freed: int  # bytes


class Pruning:
    """One pass over a folder. Without `delete` it makes the same decisions, and changes nothing."""

    def __init__(self, delete: bool) -> None:
        self.failures = 0
        self._delete = delete
        self._links_left: dict[tuple[int, int], int] = {}  # of the files that have several names

    def of(self, folder: Path) -> Iterator[Removal]:
        """What goes at or below a resolved folder, each as soon as it has gone."""
        try:
            if TRASH in folder.parts and (is_trashed(folder) or _is_half_removed(folder)):
                yield from self._trashed(folder)
            elif RunFolder(folder).is_run():
                yield from self._run(RunFolder(folder))
            else:
                for child in _real_folders(folder):
                    if child.name == TRASH or TRASH in folder.parts or not child.name.startswith("."):
                        yield from self.of(child)
        except InUse:
            log.info("Left %s as it is, because it is in use.", folder)
        except RunStateError as error:
            log.warning("Left %s as it is, because its last checkpoint cannot be resumed. %s", folder, error)
        except OSError as error:
            self.failures += 1
            log.warning("Cannot prune %s: %s.", folder, error)

    def _trashed(self, entry: Path) -> Iterator[Removal]:
        for run in {entry, *walk_runs(entry)}:  # one can be resumed where it lies
            _refuse_if_in_use(run)
        removal = self._remove(entry)
        if self._delete:
            _remove_empty_shelves(entry.parent)
        yield removal

    def _run(self, run: RunFolder) -> Iterator[Removal]:
        if not (status := Status.read(run)) or not _spare_checkpoints(run, status):
            return
        _refuse_if_in_use(run.path)
        with locking(*_place(run, status)) if self._delete else nullcontext():
            status = Status.read(run)  # again, now that nobody can resume it
            if not status or not (spare := _spare_checkpoints(run, status)):
                return
            check_checkpoint(run.checkpoint(status.timesteps_total))
            if self._delete:
                _without(status, spare).write(run)  # first, so that it never names one that is missing
            removals = [self._remove(path) for path in spare]
        yield from removals

    def _remove(self, path: Path) -> Removal:
        removal = Removal(path, self._freed_by(path))
        if self._delete:
            # Out of sight first, so that a kill leaves no half of anything. The next pass finishes it.
            shutil.rmtree(patiently(path.rename, unused(path.with_name(f"{REMOVED}-{path.name}"))))
        return removal

    def _freed_by(self, path: Path) -> int:
        """A file with hard links, as copies that are set aside have, is freed only with its last name."""
        freed = 0
        for folder, _, names in os.walk(path):
            for stat in (Path(folder, name).lstat() for name in names):
                file = stat.st_dev, stat.st_ino
                if left := self._links_left.pop(file, stat.st_nlink or 1) - 1:
                    self._links_left[file] = left
                else:
                    freed += stat.st_size
        return freed


def _real_folders(folder: Path) -> list[Path]:
    """Those directly inside that no link or junction leads to. One that we may not read holds none."""
    try:
        return sorted(it for it in folder.iterdir() if it.is_dir() and it.resolve() == it)
    except (FileNotFoundError, PermissionError):
        return []


def _is_half_removed(entry: Path) -> bool:
    return entry.name.startswith(REMOVED) and bool(ENTRY.search(entry.name))


def _spare_checkpoints(run: RunFolder, status: Status) -> list[Path]:
    if status.status != "finished" or run.logs.is_symlink():
        return []
    best = {behavior.best_checkpoint for behavior in status.behaviors.values()}
    earlier = [steps for steps in run.checkpoint_steps() if steps < status.timesteps_total]
    real = _real_folders(run.checkpoints)
    spare = [path for steps in earlier if steps not in best and (path := run.checkpoint(steps)) in real]
    return [path for path in real if path.name.startswith(REMOVED)] + spare


def _without(status: Status, removed: list[Path]) -> Status:
    names = {path.name for path in removed}
    behaviors = {
        name: replace(own, checkpoints=[steps for steps in own.checkpoints if str(steps) not in names])
        for name, own in status.behaviors.items()
    }
    return replace(status, behaviors=behaviors)


def _refuse_if_in_use(path: Path) -> None:
    """A sweep that is running uses its finished trials too."""
    sweeps = [parent for parent in path.parents if is_sweep(parent)]
    if any(is_locked(RunFolder(it)) for it in (path, *sweeps)):
        raise InUse()


def _place(run: RunFolder, status: Status) -> tuple[Path, str]:
    """The results folder and the id to lock it under. Any pair works, but its own adds no folder of locks."""
    if status.run_id and run.path.as_posix().endswith(f"/{status.run_id}"):
        return run.path.parents[status.run_id.count("/")], status.run_id
    return run.path.parent, run.path.name


def _remove_empty_shelves(shelf: Path) -> None:
    while TRASH in shelf.parts and not any(shelf.iterdir()):
        shelf.rmdir()
        shelf = shelf.parent
