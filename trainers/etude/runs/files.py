"""Writing files so that they appear whole or not at all."""

import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import BinaryIO, TypeVar

from etude.errors import EtudeError

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_PARTIAL = ".partial"
_PAUSES = (0.01, 0.05, 0.2, 0.75, 2.0)  # seconds


def patiently(action: Callable[..., Result], *arguments: object) -> Result:
    """Try for a few seconds: Windows refuses to replace, rename or delete what another program is reading."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            return action(*arguments)
        time.sleep(pause)
    return action(*arguments)


@contextmanager
def if_permitted(purpose: str) -> Iterator[None]:
    """For work that a run can do without, and that it tries again later."""
    try:
        yield
    except PermissionError as error:
        log.warning("Cannot %s for now: %s. Close any program that has it open.", purpose, error)


def sync_file(file: BinaryIO) -> None:
    """Make what was written survive a power cut."""
    file.flush()
    os.fsync(file.fileno())
    if sys.platform == "darwin":  # where fsync leaves the data in the drive's own cache
        import fcntl

        with suppress(OSError):  # network file systems do not offer it
            fcntl.fcntl(file, fcntl.F_FULLFSYNC)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` once the block has ended without an error."""
    # The name owes nothing to the target's: TensorBoard reads any file with "tfevents" in its name.
    partial = path.with_name(f".{os.urandom(6).hex()}{_PARTIAL}")
    try:
        with partial.open("xb") as file:
            yield file
            sync_file(file)
        patiently(partial.replace, path)
    except BaseException:
        with suppress(OSError):
            partial.unlink()
        raise
    sync_folder(path.parent)


def write_whole(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


def write_output(path: Path, data: bytes) -> None:
    """Write a file that the user asked for, and any folder that it needs."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, data)
    except OSError as error:
        raise EtudeError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error


def remove_partial_files(folder: Path) -> None:
    """Remove what `replacing` left in a folder when its process was killed."""
    for partial in folder.glob(f".*{_PARTIAL}"):
        with suppress(OSError):
            partial.unlink()


def sync_folder(path: Path) -> None:
    """Make a rename in this folder survive a power cut. Windows and some network file systems cannot."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def unused(path: Path) -> Path:
    """This path or, if it is taken, the first free one of `path.2`, `path.3` and so on."""
    paths = chain([path], (path.with_name(f"{path.name}.{number}") for number in count(2)))
    return next(it for it in paths if not it.exists())
