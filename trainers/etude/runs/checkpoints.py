"""A run's checkpoints: writing each whole, finding the newest sound one, and pruning."""

import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from etude.errors import RunStateError
from etude.runs.archive import Damaged, read_archive, write_archive
from etude.runs.files import sync_folder
from etude.runs.folder import RunFolder

log = logging.getLogger(__name__)

_RESUMABLE_KEPT = 2  # the newest, and one to fall back on
_REPLACED = ".replaced-"  # a checkpoint has this name for an instant, when its step is saved again
_AMENDED = "resume/amended"  # entries that replace those of `resume/`


class Checkpoint(NamedTuple):
    path: Path
    policy: dict[str, Any]
    resume: dict[str, Any]


def write_checkpoint(
    folder: RunFolder, steps: int, policy: Mapping[str, Any], resume: Mapping[str, Any] | None
) -> Path:
    with _drafting(folder) as partial:
        write_archive(partial / "policy", policy)
        if resume is not None:
            write_archive(partial / "resume", resume)
        sync_folder(partial)
    path, earlier = folder.checkpoint(steps), folder.checkpoints / f"{_REPLACED}{steps}"
    if path.exists():
        shutil.rmtree(earlier, ignore_errors=True)
        path.rename(earlier)
    partial.rename(path)
    sync_folder(folder.checkpoints)
    if earlier.exists():
        _remove(folder, earlier)
    return path


def amend_checkpoint(folder: RunFolder, steps: int, entries: Mapping[str, Any]) -> None:
    """Replace some of what a resume reads, without writing the rest again. Once for each checkpoint."""
    with _drafting(folder) as partial:
        write_archive(partial, entries)
    sync_folder(partial.rename(folder.checkpoint(steps) / _AMENDED).parent)


def newest_resumable(folder: RunFolder) -> Checkpoint | None:
    """None if the run has no checkpoint at all. This only reads."""
    found = _replaced(folder) | {steps: folder.checkpoint(steps) for steps in folder.checkpoint_steps()}
    paths = [found[steps] for steps in sorted(found, reverse=True)]
    for path in paths:
        if (path / "resume").exists() or path == paths[0]:
            try:
                return Checkpoint(path, read_archive(path / "policy"), _read_resume(path))
            except Damaged as damage:
                log.warning("%s. Trying the checkpoint before it.", damage)
    if paths:
        raise RunStateError(
            f"No checkpoint in {folder.checkpoints} can be resumed. --initialize-from starts a new run from "
            "the weights of one whose policy is whole."
        )
    return None


def go_back_to(folder: RunFolder, steps: int) -> None:
    """Make this the newest checkpoint. Later ones could not be read, but may yet be of use to someone."""
    for number, path in _replaced(folder).items():
        if folder.checkpoint(number).exists():
            _remove(folder, path)
        else:
            path.rename(folder.checkpoint(number))
    for later in (folder.checkpoint(number) for number in folder.checkpoint_steps() if number > steps):
        aside = folder.checkpoints / "set-aside" / later.name
        aside.parent.mkdir(exist_ok=True)
        shutil.rmtree(aside, ignore_errors=True)
        later.rename(aside)
        log.warning("Moved %s to %s.", later, aside)


def rotated(rotation: Sequence[int], steps: int, keep: int, final: bool) -> list[int]:
    """The steps of the checkpoints to keep once there is one at `steps`; all, if `keep` is not positive.

    Step 0 stays only until there is another. Until the run is over, so does one to fall back on.
    """
    rotation = [*(earlier for earlier in rotation if 0 < earlier < steps), steps]
    return rotation[-max(keep, 1 if final else _RESUMABLE_KEPT) :] if keep > 0 else rotation


def prune(folder: RunFolder, rotation: Sequence[int], best: int | None) -> None:
    """Keep only these checkpoints and the best one, and only the newest of them resumable."""
    kept = {*rotation, best}
    for steps in folder.checkpoint_steps():
        path = folder.checkpoint(steps)
        if steps not in kept:
            _remove(folder, path)
        elif steps not in rotation[-_RESUMABLE_KEPT:] and (path / "resume").exists():
            _remove(folder, path / "resume")


@contextmanager
def _drafting(folder: RunFolder) -> Iterator[Path]:
    partial = folder.checkpoints / ".partial"
    shutil.rmtree(partial, ignore_errors=True)
    try:
        yield partial
    except BaseException:
        shutil.rmtree(partial, ignore_errors=True)  # on a full disk, this frees room for the status file
        raise


def _read_resume(path: Path) -> dict[str, Any]:
    amended = path / _AMENDED
    return read_archive(path / "resume") | (read_archive(amended) if amended.exists() else {})


def _replaced(folder: RunFolder) -> dict[int, Path]:
    return {int(path.name.removeprefix(_REPLACED)): path for path in folder.checkpoints.glob(f"{_REPLACED}*")}


def _remove(folder: RunFolder, path: Path) -> None:
    """Out of sight first, so that a kill leaves no half of a checkpoint."""
    doomed = folder.checkpoints / ".removed"
    shutil.rmtree(doomed, ignore_errors=True)
    shutil.rmtree(path.rename(doomed), ignore_errors=True)
