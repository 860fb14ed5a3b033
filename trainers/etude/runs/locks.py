"""Which process, if any, is training a run: the one that has its lock, or that its owner file names.

The only portable way to test a lock is to take it. So each try, a trainer's or a reader's, is made while
holding the gate of the results folder, and nobody mistakes a reader's probe for a training run.
"""

import errno
import hashlib
import shutil
import unicodedata
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from etude.runs.files import patiently
from etude.runs.folder import RunFolder
from etude.runs.owners import Owner, Ownership, living_owner

_LOCKS = ".locks"
_GATE = "gate"
_GATE_TIMEOUT = 10  # seconds; the gate is held for microseconds, unless its holder is suspended
_NO_LOCKS_HERE = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP)


class InUse(Exception):
    """Says who holds a run."""

    def __init__(self, lock: Path | None = None) -> None:
        file = lock and _owner_file(lock)
        owner = file and Owner.read(file)
        where = f" ({owner.process} on {owner.host}, as {file} says)" if owner else ""
        super().__init__(f"another process{where}")


@contextmanager
def locking(results_dir: Path, run_id: str) -> Iterator[Ownership]:
    """Hold a run, or raise InUse if it is held under this name or another."""
    (results_dir / _LOCKS).mkdir(parents=True, exist_ok=True)
    path = _lock_file(results_dir, run_id)
    with ExitStack() as held:
        with _gate(path):
            is_free = _try(path, held)
        if not is_free or living_owner(_owner_file(path)):
            raise InUse(path)
        patiently(_owner_file(path).unlink, True)
        try:
            ownership = Ownership(_owner_file(path))
        except FileExistsError:
            raise InUse(path) from None
        held.callback(ownership.release)
        for alias in _possible_locks(RunFolder(results_dir / run_id)):
            if alias != path and (_is_held(alias) or living_owner(_owner_file(alias))):
                raise InUse(alias)
        yield ownership


def forget_lock(results_dir: Path, run_id: str) -> None:
    """Remove the folder of locks, if it has only ever served this one, which is no longer held."""
    path = _lock_file(results_dir, run_id)
    if {file.name for file in path.parent.iterdir()} <= {path.name, _GATE}:
        shutil.rmtree(path.parent)


def is_locked(folder: RunFolder) -> bool:
    """Whether a process is training this run. A lock that we may not test is taken to be held."""
    try:
        paths = _possible_locks(folder)
        owners = filter(None, (Owner.read(_owner_file(path)) for path in paths))
        return any(map(_is_held, paths)) or any(owner.is_running() is not False for owner in owners)
    except OSError:
        return True


def _lock_file(results_dir: Path, run_id: str) -> Path:
    """The lock of a run id. It lies outside the run's folder, which `--force` moves."""
    if (results_dir / _LOCKS.upper()).exists():  # the file system ignores case
        run_id = unicodedata.normalize("NFC", run_id).casefold()
    digest = hashlib.sha256(run_id.encode(errors="surrogateescape")).hexdigest()[:32]
    return results_dir / _LOCKS / f"{digest}.lock"


def _owner_file(lock: Path) -> Path:
    return lock.with_suffix(".owner")


def _possible_locks(folder: RunFolder) -> list[Path]:
    """`results/a/b` is the run `b` of `results/a`, or the run `a/b` of `results`, and so on."""
    path = folder.path.resolve()
    return [_lock_file(parent, path.relative_to(parent).as_posix()) for parent in path.parents]


@contextmanager
def _locked(path: Path, timeout: float) -> Iterator[None]:
    # filelock's own fallback is a marker file, which outlives a killed process.
    lock = FileLock(path, thread_local=False, fallback_to_soft=False)
    try:
        lock.acquire(timeout, poll_interval=0.002)
    except OSError as error:
        if error.errno not in _NO_LOCKS_HERE:
            raise
    try:
        yield
    finally:
        lock.release()


def _gate(lock: Path) -> AbstractContextManager[None]:
    return _locked(lock.with_name(_GATE), _GATE_TIMEOUT)


def _try(path: Path, held: ExitStack) -> bool:
    try:
        held.enter_context(_locked(path, 0))
    except Timeout:
        return False
    return True


def _is_held(path: Path) -> bool:
    if not path.exists():
        return False
    with _gate(path), ExitStack() as held:
        return not _try(path, held)
