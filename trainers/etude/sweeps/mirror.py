"""Copying a run's folder while it is being written, so that the copy can always be resumed."""

import shutil
import zlib
from pathlib import Path
from typing import NamedTuple

from etude.runs.files import write_whole
from etude.runs.folder import RunFolder

_CHECKPOINTS = "checkpoints/"


class Changes(NamedTuple):
    written: dict[str, tuple[int, bytes]]  # by relative path: an offset, and what the file holds from there
    present: list[str]  # every file that the folder has


class _Sent(NamedTuple):
    stamp: tuple[int, ...]
    size: int
    checksum: int


class Source:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sent: dict[str, _Sent] = {}

    def changes(self) -> Changes | None:
        """Since the last call. None if a checkpoint was being written or pruned: ask again."""
        written, sent = {}, {}
        try:
            # Listed first, so that the results, which are listed next, hold every row that they count on.
            checkpoints = _stamps(self._folder / _CHECKPOINTS)
            stamps = _stamps(self._folder)
            for name, stamp in stamps.items():
                before = self._sent.get(name)
                if before and before.stamp == stamp:
                    sent[name] = before
                    continue
                data = (self._folder / name).read_bytes()
                offset = before.size if before and zlib.crc32(data[: before.size]) == before.checksum else 0
                written[name], sent[name] = (offset, data[offset:]), _Sent(stamp, len(data), zlib.crc32(data))
            if checkpoints != _stamps(self._folder / _CHECKPOINTS):
                return None
        except FileNotFoundError:
            return None
        self._sent = sent
        return Changes(written, list(stamps))


def apply(changes: Changes, folder: Path) -> None:
    """A new checkpoint appears whole and after its results. Only then is anything removed."""
    if not changes.present:
        return
    run, incoming = RunFolder(folder), folder / ".incoming"
    run.logs.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(incoming, ignore_errors=True)
    status = run.status.relative_to(folder).as_posix()
    for name in sorted(changes.written.keys() - {status}, key=lambda name: not name.startswith(_CHECKPOINTS)):
        is_new = name.startswith(_CHECKPOINTS) and not (run.checkpoints / name.split("/")[1]).exists()
        _write((incoming if is_new else folder) / name, *changes.written[name])
    for checkpoint in list(incoming.glob("checkpoints/*")):
        run.checkpoints.mkdir(exist_ok=True)
        checkpoint.rename(run.checkpoints / checkpoint.name)
    shutil.rmtree(incoming, ignore_errors=True)
    if status in changes.written:
        _write(run.status, *changes.written[status])
    if any(name.startswith(_CHECKPOINTS) for name in changes.present):
        for name in _stamps(folder).keys() - changes.present:
            (folder / name).unlink()
        for place in sorted(run.checkpoints.rglob("*"), reverse=True):
            if place.is_dir() and not any(place.iterdir()):
                place.rmdir()


def _write(path: Path, offset: int, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if offset:
        with path.open("r+b") as file:
            file.seek(offset)
            file.write(data)
    else:
        write_whole(path, data)


def _stamps(folder: Path) -> dict[str, tuple[int, ...]]:
    """What tells whether each file has changed. Hidden ones are still being written."""
    stamps: dict[str, tuple[int, ...]] = {}
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        if "/." not in f"/{name}" and path.is_file():
            stat = path.stat()
            stamps[name] = stat.st_ino, stat.st_size, stat.st_mtime_ns
    return stamps
