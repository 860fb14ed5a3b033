"""The limits that a container or a scheduler sets on this process, through Linux's control groups."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_MEMBERSHIPS, _MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def core_quotas() -> list[float]:
    """Each quota of CPU time, in cores."""
    found = [*_read("", "cpu.max"), *_read("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return [quota / period for quota, period in found]


def memory_limits() -> list[int]:
    return [limit for (limit,) in (*_read("", "memory.max"), *_read("memory", "memory.limit_in_bytes"))]


def _read(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for each group that has a limit. No limit is written `max` or -1."""
    for folder in _groups(controller):
        with suppress(OSError):
            words = [word for name in names for word in (folder / name).read_text().split()]
            if words and all(word.isdigit() for word in words):
                yield [int(word) for word in words]


def _groups(controller: str) -> Iterator[Path]:
    """This process's group and those above it. Version 2 has one tree, whose controller has no name.

    A container may see its own group at the top of the tree, and none of the path that leads there.
    """
    with suppress(OSError):
        for line in _MEMBERSHIPS.read_text(errors="surrogateescape").splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                group = PurePosixPath(path.lstrip("/"))
                yield from (_MOUNT / controller / it for it in (group, *group.parents))
