"""A run's checkpoints: writing each whole, finding the newest sound one, and pruning."""

import filecmp
import logging
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from etude.errors import RunStateError
from etude.runs.archive import Damaged, check_archive, read_archive, write_archive
from etude.runs.files import if_permitted, patiently, sync_folder, unused
from etude.runs.folder import RunFolder
from etude.runs.migrations import migrated_policy, migrated_resume

log = logging.getLogger(__name__)

REMOVED = ".removed"  # begins the name of a folder that is being deleted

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
        patiently(path.rename, earlier)
    patiently(partial.rename, path)
    sync_folder(folder.checkpoints)
    if earlier.exists():
        _remove(folder, earlier)
    return path


def amend_checkpoint(folder: RunFolder, steps: int, entries: Mapping[str, Any]) -> None:
    """Replace some of what a resume reads, without writing the rest again. Once for each checkpoint."""
    with _drafting(folder) as partial:
        write_archive(partial, entries)
    sync_folder(patiently(partial.rename, folder.checkpoint(steps) / _AMENDED).parent)


def newest_resumable(folder: RunFolder) -> Checkpoint | None:
    """None if the run has no checkpoint at all. This only reads."""
    found = _replaced(folder) | {steps: folder.checkpoint(steps) for steps in folder.checkpoint_steps()}
    paths = [found[steps] for steps in sorted(found, reverse=True)]
    for path in paths:
        if (path / "resume").exists() or path == paths[0]:
            try:
                return read_checkpoint(path)
            except Damaged as damage:
                log.warning("%s. Trying the checkpoint before it.", damage)
    if paths:
        raise RunStateError(
            f"No checkpoint in {folder.checkpoints} can be resumed. --initialize-from starts a new run from "
            "the weights of one whose policy is whole."
        )
    return None


def read_policy(archive: Path) -> dict[str, Any]:
    """In today's format, as is all that is read here."""
    return migrated_policy(*read_archive(archive))


def read_checkpoint(path: Path) -> Checkpoint:
    policy, amended = read_policy(path / "policy"), path / _AMENDED
    resume = migrated_resume(*read_archive(path / "resume"), policy)
    return Checkpoint(path, policy, resume | (read_archive(amended)[1] if amended.exists() else {}))


def check_checkpoint(path: Path) -> None:
    """Raise what `read_checkpoint` would for a damaged one, without holding its replay in memory."""
    for archive in (path / "policy", path / "resume", *path.glob(_AMENDED)):
        check_archive(archive)


def go_back_to(folder: RunFolder, steps: int) -> None:
    """Make this the newest checkpoint. Later ones could not be read, but may yet be of use to someone."""
    for number, path in _replaced(folder).items():
        if not folder.checkpoint(number).exists():
            patiently(path.rename, folder.checkpoint(number))
        elif number > steps:
            move_aside(folder, path)
        else:
            _remove(folder, path)
    for number in folder.checkpoint_steps():
        if number > steps:
            move_aside(folder, folder.checkpoint(number))


def move_aside(folder: RunFolder, path: Path) -> None:
    aside = _place_aside(folder, path)
    patiently(path.rename, aside)
    log.warning("Moved %s to %s.", path, aside)


def copy_aside(folder: RunFolder, steps: int, resumable: bool) -> Path:
    """A copy of a checkpoint that nothing prunes or overwrites. Its files are hard links, if they can be."""
    path = folder.checkpoint(steps)
    parts = ["policy", "resume"] if resumable else ["policy"]
    for aside in folder.checkpoints_set_aside.glob(f"{steps}*"):
        if all(_is_copy(aside / part, path / part) for part in parts):
            return aside
    with _drafting(folder) as partial:
        for part in parts:
            shutil.copytree(path / part, partial / part, copy_function=_link)
    aside = patiently(partial.rename, _place_aside(folder, path))
    sync_folder(aside.parent)
    return aside


def set_aside(folder: RunFolder) -> list[Path]:
    """The checkpoints that have been moved or copied aside, newest first."""
    found = [path for path in folder.checkpoints_set_aside.glob("*") if path.stem.isdecimal()]
    return sorted(found, key=lambda path: (int(path.stem), path.suffix), reverse=True)


def rotated(rotation: Sequence[int], steps: int, keep: int, final: bool) -> list[int]:
    """The steps of the checkpoints to keep once there is one at `steps`; all, if `keep` is not positive.

    Step 0 stays only until there is another. Until the run is over, so does one to fall back on.
    """
    rotation = [*(earlier for earlier in rotation if 0 < earlier < steps), steps]
    return rotation[-max(keep, 1 if final else _RESUMABLE_KEPT) :] if keep > 0 else rotation


def prune(folder: RunFolder, rotation: Sequence[int], best: Iterable[int]) -> None:
    """Keep only these checkpoints and the best ones, and only the newest of them resumable."""
    kept = {*rotation, *best}
    for steps in folder.checkpoint_steps():
        path = folder.checkpoint(steps)
        if steps not in kept:
            _remove(folder, path)
        elif steps not in rotation[-_RESUMABLE_KEPT:] and (path / "resume").exists():
            _remove(folder, path / "resume")


@contextmanager
def _drafting(folder: RunFolder) -> Iterator[Path]:
    for earlier in folder.checkpoints.glob(".partial*"):
        shutil.rmtree(earlier, ignore_errors=True)
    partial = unused(folder.checkpoints / ".partial")
    try:
        yield partial
    except BaseException:
        shutil.rmtree(partial, ignore_errors=True)  # on a full disk, this frees room for the status file
        raise


def _place_aside(folder: RunFolder, path: Path) -> Path:
    folder.checkpoints_set_aside.mkdir(exist_ok=True)
    return unused(folder.checkpoints_set_aside / path.name.removeprefix(_REPLACED))


def _is_copy(copy: Path, archive: Path) -> bool:
    names = [path.name for path in archive.iterdir() if path.is_file()]
    return filecmp.cmpfiles(copy, archive, names)[0] == names


def _link(source: str, copy: str) -> None:
    try:
        os.link(source, copy)
    except OSError:  # FAT and some network file systems have no links
        shutil.copy2(source, copy)


def _replaced(folder: RunFolder) -> dict[int, Path]:
    paths = {path.name.removeprefix(_REPLACED): path for path in folder.checkpoints.glob(f"{_REPLACED}*")}
    return {int(steps): path for steps, path in paths.items() if steps.isdecimal()}


def _remove(folder: RunFolder, path: Path) -> None:
    """Out of sight first, so that a kill leaves no half of a checkpoint."""
    doomed = folder.checkpoints / REMOVED
    for earlier in folder.checkpoints.glob(f"{REMOVED}*"):
        shutil.rmtree(earlier, ignore_errors=True)
    with if_permitted(f"remove {path}"):
        shutil.rmtree(patiently(path.rename, unused(doomed)), ignore_errors=True)
