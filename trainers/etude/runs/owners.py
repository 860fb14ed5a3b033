"""A file that names the process that holds a run, for file systems whose locks do not reach every machine.

Its holder touches it every few seconds. On the same machine, the process itself can be looked up instead.
"""

import json
import logging
import os
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import psutil

from etude.runs.files import patiently

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 2.0
STALE_SECONDS = 30.0


class Owner(NamedTuple):
    host: str = "an unknown host"
    namespace: int = 0  # of process ids: containers may share a host's name
    process: int = 0
    started: float = 0.0
    heartbeat: float = 0.0

    @classmethod
    def read(cls, path: Path) -> Self | None:
        try:
            with path.open("rb") as file:  # opening makes NFS refresh the time that it has cached
                text, heartbeat = file.read(), os.fstat(file.fileno()).st_mtime
        except (FileNotFoundError, NotADirectoryError):
            return None
        try:
            saved = json.loads(text)
            owner = cls(saved["host"], saved["namespace"], saved["process"], saved["started"], heartbeat)
            # A file that was moved or copied with its folder names a process that does not write there.
            is_in_place = Path(saved["file"]).exists() and path.samefile(saved["file"])
            return owner if is_in_place or not owner.is_local() else None
        except FileNotFoundError:  # it was released this very moment
            return None
        except (ValueError, KeyError, TypeError):  # it is being written, or the disk was full
            return cls(heartbeat=heartbeat)

    def is_local(self) -> bool:
        return (self.host, self.namespace) == (socket.gethostname(), _namespace())

    def is_running(self) -> bool | None:
        """None if only its heartbeat can tell."""
        if self.is_local():
            try:
                process = psutil.Process(self.process)
                if process.status() == psutil.STATUS_ZOMBIE:
                    return False
                if process.create_time() == self.started:
                    return True
            except psutil.NoSuchProcess:
                return False
            except psutil.AccessDenied:
                pass
        return None if time.time() - self.heartbeat < STALE_SECONDS else False


def living_owner(path: Path) -> Owner | None:
    """If the owner cannot be looked up, wait for its next heartbeat, or until that is long overdue."""
    first = owner = Owner.read(path)
    deadline = time.monotonic() + STALE_SECONDS  # as the file's clock may be ahead of ours
    if first and first.is_running() is None:
        log.info("Waiting up to %g s to see whether %s is still training.", STALE_SECONDS, first.host)
    while owner and owner == first and owner.is_running() is None:
        if time.monotonic() > deadline:
            return None
        time.sleep(HEARTBEAT_SECONDS / 10)
        owner = Owner.read(path)
    return owner if owner and owner.is_running() is not False else None


class Ownership:
    """This process's owner file. Making one raises FileExistsError if another is there."""

    def __init__(self, path: Path) -> None:
        process = psutil.Process()
        record = {
            "host": socket.gethostname(),
            "namespace": _namespace(),
            "process": process.pid,
            "started": process.create_time(),
            "file": str(path),
            "token": os.urandom(8).hex(),
        }
        self._path, self._text = path, json.dumps(record).encode()
        self._write()
        self._released = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        self._heart.start()

    def holds(self) -> bool:
        """Whether no other process has taken over. A file that was merely deleted is written again."""
        if not self._path.exists():
            with suppress(FileExistsError):
                self._write()
        return self._is_ours()

    def release(self) -> None:
        self._released.set()
        self._heart.join()
        with suppress(OSError):
            if self._is_ours():
                patiently(self._path.unlink)

    def _is_ours(self) -> bool:
        return self._path.read_bytes() == self._text

    def _write(self) -> None:
        self._path.parent.mkdir(exist_ok=True)
        with self._path.open("xb", buffering=0) as file:
            try:
                file.write(self._text)
            except OSError:
                self._path.unlink()
                raise

    def _beat(self) -> None:
        while not self._released.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):
                if self._is_ours():
                    os.utime(self._path)


def _namespace() -> int:
    link = Path("/proc/self/ns/pid")
    return link.stat().st_ino if link.exists() else 0
