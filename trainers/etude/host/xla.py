"""The variables that decide JAX's threads and devices. It reads them once, as it starts."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from etude.host.cores import usable_cores

REPEATABLE = "--xla_gpu_deterministic_ops"  # or kernels are chosen by timing, and sum in any order

_MULTIPLICATIONS_PER_THREAD = 12_000_000  # below this, handing work to a thread costs more than it saves


class Start(NamedTuple):
    threads: int
    device: str


own_start: Start | None = None  # None also if other code started JAX first


def threads_for(multiplications: int) -> int:
    return max(1, min(usable_cores(), multiplications // _MULTIPLICATIONS_PER_THREAD))


def has_started() -> bool:
    bridge = sys.modules.get("jax._src.xla_bridge")
    return bool(bridge and bridge.backends_are_initialized())


def prepare(device: str, threads: int) -> None:
    """Just before JAX starts."""
    global own_start
    own_start = Start(threads, device)
    os.environ["PJRT_NPROC"] = str(threads)  # XLA's own flags for threads have no effect
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # let runs share a GPU
    flags = os.environ.get("XLA_FLAGS", "")
    if device != "cpu" and REPEATABLE not in flags and not has_started():  # a restart keeps the first flags
        os.environ["XLA_FLAGS"] = f"{flags} {REPEATABLE}=true".lstrip()


@contextmanager
def in_case_jax_starts(device: str, threads: int) -> Iterator[None]:
    """An environment may start it, merely by being imported, before the run knows its own needs."""
    global own_start
    if has_started():
        yield
        return
    before = {name: os.environ.get(name) for name in ("PJRT_NPROC", "JAX_PLATFORMS")}
    prepare(device, threads)
    if device == "cpu":
        os.environ["JAX_PLATFORMS"] = "cpu"  # or JAX starts every backend that is installed
    try:
        yield
    finally:
        if has_started():
            del before["PJRT_NPROC"]
        else:
            own_start = None
        for name, value in before.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})
