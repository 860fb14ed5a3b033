"""Which process, if any, is training a run.

The only portable way to test a lock is to take it. So each try, a trainer's or a reader's, is made while
holding the gate of the results folder, and nobody mistakes a reader's probe for a training run.
"""

import hashlib
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from etude.runs.folder import RunFolder

_GATE_TIMEOUT = 10  # seconds; the gate is held for microseconds, unless its holder is suspended


def _lock_file(results_dir: Path, run_id: str) -> Path:
    """The lock of a run id. It lies outside the run's folder, which `--force` moves."""
    digest = hashlib.sha256(run_id.encode(errors="surrogateescape")).hexdigest()[:32]
    return results_dir / ".locks" / f"{digest}.lock"


def _gate(lock: Path) -> BaseFileLock:
    return FileLock(lock.with_name("gate"), timeout=_GATE_TIMEOUT, poll_interval=0.002)


def _try(path: Path) -> BaseFileLock | None:
    lock = FileLock(path, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


def _is_held(path: Path) -> bool:
    if not path.exists():
        return False
    with _gate(path):
        lock = _try(path)
        if lock is not None:
            lock.release()
    return lock is None


def _possible_locks(folder: RunFolder) -> list[Path]:
    """`results/a/b` is the run `b` of `results/a`, or the run `a/b` of `results`, and so on."""
    path = folder.path.resolve()
    return [_lock_file(parent, path.relative_to(parent).as_posix()) for parent in path.parents]


def take_lock(results_dir: Path, run_id: str) -> BaseFileLock | None:
    """The run's lock, acquired; None if the run is in use, under this name or another."""
    path = _lock_file(results_dir, run_id)
    path.parent.mkdir(parents=True, exist_ok=True)
    with _gate(path):
        lock = _try(path)
    aliases = [other for other in _possible_locks(RunFolder(results_dir / run_id)) if other != path]
    if lock is not None and any(map(_is_held, aliases)):
        lock.release()
        return None
    return lock


def is_locked(folder: RunFolder) -> bool:
    """Whether a process is training this run. A lock that we may not test is taken to be held."""
    try:
        return any(map(_is_held, _possible_locks(folder)))
    except OSError:
        return True
