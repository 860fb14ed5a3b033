"""Writing files so that they appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from etude.errors import EtudeError

_PARTIAL = ".partial"


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` once the block has ended without an error."""
    # The name owes nothing to the target's: TensorBoard reads any file with "tfevents" in its name.
    partial = path.with_name(f".{os.urandom(6).hex()}{_PARTIAL}")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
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
        if partial.is_file():
            partial.unlink()


def sync_folder(path: Path) -> None:
    """Make a rename in this folder survive a power cut. Windows and some network file systems cannot."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
