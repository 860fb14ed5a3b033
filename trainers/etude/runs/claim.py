"""Taking a run id for one process, without ever costing an earlier run."""

import logging
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePath
from typing import Self

from etude.errors import RunStateError, SettingsError, TrainingError
from etude.runs.files import sync_folder
from etude.runs.folder import RunFolder, is_sweep, suits_windows
from etude.runs.locks import InUse, forget_lock, locking
from etude.runs.owners import Ownership
from etude.runs.trash import move_to_trash, thin_out
from etude.text.messages import printable

log = logging.getLogger(__name__)

_LONGEST_PART = 255  # bytes


class Claim:
    """A run id in a results folder. Inside `with`, no other process or thread can hold it."""

    def __init__(self, results_dir: Path, run_id: str) -> None:
        self.results_dir = Path(results_dir).resolve()
        if problem := _problem(run_id):
            raise SettingsError(f"The run id '{printable(run_id)}' {problem}.")
        self.run_id = PurePath(run_id).as_posix()
        self.folder = RunFolder(self.results_dir / self.run_id)
        self._held = ExitStack()
        self._ownership: Ownership | None = None
        self._identity: os.stat_result | None = None  # of the folder, once it is there
        self._trashed: Path | None = None  # the run that it replaces, until that is final
        self._is_provisional = self._is_made = False
        with self._reporting("read"):
            self._refuse_a_place_inside_a_run()

    def __enter__(self) -> Self:
        self.hold()
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    @contextmanager
    def if_it_exists(self) -> Iterator[None]:
        """Hold an existing run at once. A new id waits for `hold`, so that a failed start creates nothing."""
        try:
            if self.exists():
                self.hold()
            yield
        finally:
            self.release()

    def hold(self) -> None:
        if self._ownership:
            return
        try:
            with self._reporting("write to"):
                self._ownership = self._held.enter_context(locking(self.results_dir, self.run_id))
                self._remember_folder()
        except InUse as holder:
            raise RunStateError(
                f"The run '{self.run_id}' is in use: {holder} is training in {self.folder.path}. "
                "Stop it first, or choose another --run-id."
            ) from None

    def release(self) -> None:
        self._ownership = self._identity = None
        self._held.close()

    def is_lost(self) -> bool:
        """Whether the claimed folder has gone from its path, or another process has taken it over."""
        try:
            is_there = self._identity is None or os.path.samestat(self._identity, self.folder.path.stat())
            return not (is_there and self._ownership and self._ownership.holds())
        except (FileNotFoundError, NotADirectoryError):
            return True

    def confirm(self) -> None:
        """Call this before each write."""
        if self.is_lost():
            raise TrainingError(
                f"{self.folder.path} was moved, removed or taken over while this process was using it, so "
                "nothing more is written there. If it was moved, resume it in its new place."
            )

    def exists(self) -> bool:
        """Whether a run is there. Anything else that is in the way is refused."""
        path, way_out = self.folder.path, "Move it, or choose another --run-id."
        with self._reporting("read"):
            for place in [*reversed(self._parents()[:-1]), path]:
                if place.is_symlink():
                    raise RunStateError(f"{place} is a link, and no run is written through one. {way_out}")
                if place.exists() and not place.is_dir():
                    raise RunStateError(f"{place} is a file, not a folder. {way_out}")
            if self.folder.is_run():
                return True
            if is_sweep(path):
                raise RunStateError(
                    f"{path} is a sweep, not a run. Use `etude sweep` on it, or choose another --run-id."
                )
            if path.exists() and any(path.iterdir()):
                raise RunStateError(
                    f"{path} is neither empty nor a run, so not even --force replaces it. {way_out}"
                )
        return False

    def trash(self) -> None:
        """Move the run that is there, if any, out of the way."""
        if self.exists():
            with self._reporting("move"):
                self.confirm()
                self._trashed = move_to_trash(self.results_dir, self.run_id)
            self._identity = None
        if not self._is_provisional:
            self.keep()

    @contextmanager
    def provisionally(self) -> Iterator[None]:
        """Unless `keep` is called inside, what `trash` and `create` have done there is undone."""
        self._is_provisional, self._is_made, is_first = True, False, not self.results_dir.exists()
        try:
            yield
        finally:
            if self._is_provisional:
                with self._reporting("put back"):
                    self._undo(is_first)

    def keep(self) -> None:
        self._is_provisional, place, self._trashed = False, self._trashed, None
        if place:
            with self._reporting("move"):
                thin_out(place.parent)
            log.warning("Moved the earlier run '%s' to %s", self.run_id, place)

    def _undo(self, is_first: bool) -> None:
        if self._is_made and not self.is_lost():
            shutil.rmtree(self.folder.path)
        if self._trashed:
            self._trashed.rename(self.folder.path)
        for folder in (self._trashed or self.folder.path).parents:
            if self.results_dir in folder.parents:
                with suppress(OSError):  # it holds something
                    folder.rmdir()
        if is_first:
            self.release()
            with suppress(OSError):
                forget_lock(self.results_dir, self.run_id)
                self.results_dir.rmdir()

    def create(self) -> None:
        with self._reporting("create"):
            self.confirm()
            self._refuse_a_place_inside_a_run()  # one may have started since the id was checked
            self._is_made = True
            self._make_folder()
            self._remember_folder()
        sync_folder(self.folder.path.parent)

    def _make_folder(self) -> None:
        self.folder.logs.mkdir(parents=True, exist_ok=True)

    def _remember_folder(self) -> None:
        if self._identity is None and self.folder.path.exists():
            self._identity = self.folder.path.stat()
            with suppress(OSError):  # while it is open, no new folder gets its number; Windows reuses none
                self._held.callback(os.close, os.open(self.folder.path, os.O_RDONLY))

    def _parents(self) -> list[Path]:
        """From the folder that holds the run up to the results folder."""
        return [self.results_dir / parent for parent in PurePath(self.run_id).parents]

    def _refuse_a_place_inside_a_run(self) -> None:
        for parent in self._parents():
            if RunFolder(parent).is_run():
                raise SettingsError(
                    f"The run id '{self.run_id}' would lie inside the run {parent}. "
                    "Choose another --run-id or --results-dir."
                )

    @contextmanager
    def _reporting(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise TrainingError(
                f"Cannot {action} {self.folder.path}: {error}. Fix that, or choose another --results-dir."
            ) from error


def _problem(run_id: str) -> str | None:
    path = PurePath(run_id)
    if path.anchor:
        return "is an absolute path. Give the folder with --results-dir, and a name with --run-id"
    if not path.parts or not run_id.strip():
        return "is empty. Give a name, such as 'first' or 'tuning/first'"
    if any(part.startswith(".") for part in path.parts):
        return "has a part that starts with a dot. To put the run elsewhere, use --results-dir"
    if printable(run_id) != run_id:
        return "holds a control character. Choose a name without one"
    if RunFolder(Path()).logs.name in path.parts:
        return "uses the name that marks a folder as a run. Choose another"
    if sys.platform == "win32" and not all(map(suits_windows, path.parts)):
        return "is not a name that Windows allows for a folder. Choose another"
    if any(len(os.fsencode(part)) > _LONGEST_PART for part in path.parts):
        return f"has a part of more than {_LONGEST_PART} bytes. Choose a shorter name"
    return None
