"""What this machine offers, and how this process uses its memory."""

import ctypes
import gc
import os
import platform
import signal
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

STOP_SIGNALS = tuple(it for it in signal.Signals if it.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1"))
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # see mallopt(3)


def usable_cores() -> int:
    """The cores that this process may run on, which on a cluster are fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory_bytes() -> int:
    return psutil.virtual_memory().total


def resident_bytes() -> int:
    """The memory that this process holds now."""
    return psutil.Process().memory_info().rss


def keep_freed_memory() -> None:
    """Each compiled call frees megabytes, which glibc would return to the system and then fault in again."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)  # the most that it allows


@contextmanager
def collecting_only_new_garbage() -> Iterator[None]:
    """Spare the collector its walks over all that the libraries made when they were imported."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
