"""A run's checkpoints: writing each whole, finding the newest sound one, and pruning."""

import logging
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from etude.errors import RunStateError
from etude.runs.archive import Damaged, read_archive, write_archive
from etude.runs.files import sync_folder
from etude.runs.folder import RunFolder

log = logging.getLogger(__name__)

_RESUMABLE_KEPT = 2  # the newest, and one to fall back on


class Checkpoint(NamedTuple):
    path: Path
    policy: dict[str, Any]
    resume: dict[str, Any]


def write_checkpoint(
    folder: RunFolder, steps: int, policy: Mapping[str, Any], resume: Mapping[str, Any] | None
) -> Path:
    path, partial = folder.checkpoint(steps), folder.checkpoints / ".partial"
    shutil.rmtree(partial, ignore_errors=True)
    try:
        write_archive(partial / "policy", policy)
        if resume is not None:
            write_archive(partial / "resume", resume)
        sync_folder(partial)
    except BaseException:
        shutil.rmtree(partial, ignore_errors=True)  # on a full disk, this frees room for the status file
        raise
    earlier = path.with_name(f".replaced-{steps}")
    if path.exists():
        shutil.rmtree(earlier, ignore_errors=True)
        path.rename(earlier)
    partial.rename(path)
    sync_folder(folder.checkpoints)
    shutil.rmtree(earlier, ignore_errors=True)
    return path


def newest_resumable(folder: RunFolder) -> Checkpoint | None:
    """None if the run has no checkpoint at all."""
    for earlier in folder.checkpoints.glob(".replaced-*"):  # killed between `write_checkpoint`'s two renames
        if not (path := earlier.with_name(earlier.name.removeprefix(".replaced-"))).exists():
            earlier.rename(path)
    paths = [folder.checkpoint(steps) for steps in reversed(folder.checkpoint_steps())]
    for path in paths:
        if (path / "resume").exists() or path == paths[0]:
            try:
                return Checkpoint(path, read_archive(path / "policy"), read_archive(path / "resume"))
            except Damaged as damage:
                log.warning("%s. Trying the checkpoint before it.", damage)
    if paths:
        raise RunStateError(
            f"No checkpoint in {folder.checkpoints} can be resumed. --initialize-from starts a new run from "
            "the weights of one whose policy is whole."
        )
    return None


def prune(folder: RunFolder, keep: int, best: int | None) -> None:
    """Keep the newest `keep` checkpoints (all, if it is not positive) and, apart from them, the best."""
    steps = folder.checkpoint_steps()
    regular = [step for step in steps if step and (step != best or _is_resumable(folder, step))]
    kept = {
        *(regular[-keep:] if keep > 0 else regular),
        best,
        steps[-1],
    }  # step 0 only until there is another
    resumable = [step for step in steps if step in kept and _is_resumable(folder, step)]
    for step in steps:
        if step not in kept:
            _remove(folder, folder.checkpoint(step))
        elif step in resumable[:-_RESUMABLE_KEPT]:
            _remove(folder, folder.checkpoint(step) / "resume")


def discard_newer(folder: RunFolder, steps: int) -> None:
    for step in folder.checkpoint_steps():
        if step > steps:
            _remove(folder, folder.checkpoint(step))


def _is_resumable(folder: RunFolder, steps: int) -> bool:
    return (folder.checkpoint(steps) / "resume").exists()


def _remove(folder: RunFolder, path: Path) -> None:
    """Out of sight first, so that a kill leaves no half of a checkpoint."""
    doomed = folder.checkpoints / ".removed"
    shutil.rmtree(doomed, ignore_errors=True)
    shutil.rmtree(path.rename(doomed), ignore_errors=True)
