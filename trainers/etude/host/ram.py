"""How much memory there is, and how this process uses it."""

import ctypes
import gc
import itertools
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from etude.host.cgroups import memory_limits

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # see mallopt(3)
_YOUNG_OBJECTS = 20_000  # between two collections; an iteration may end thousands of episodes
_earlier_runs = itertools.count()  # in this process


def memory_bytes() -> int:
    """The most that this process may use: the machine's, unless its job or container has less."""
    limits = [psutil.virtual_memory().total, *memory_limits()]
    if sys.platform != "win32":
        import resource

        limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    return min(it for it in limits if it >= 0)  # Linux's RLIM_INFINITY is -1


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
    """Spare the collector its walks over all that the libraries made when they were imported.

    That also keeps it from ever reaching an earlier run's replay and compiled code, so those are freed first.
    """
    if next(_earlier_runs):
        gc.collect()
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()
