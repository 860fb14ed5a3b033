"""A worker process: it steps a group of environments when asked, and imports no JAX."""

import ctypes
import faulthandler
import math
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from etude.core.info import DEEPEST
from etude.core.spaces import Array
from etude.environments.backends import open_environments
from etude.environments.checks import Fault
from etude.environments.lanes import Buffers, Environments, EnvSpec, Tick
from etude.errors import EtudeError
from etude.host.signals import STOP_SIGNALS

_PR_SET_PDEATHSIG = 1  # see prctl(2)
_SECONDS_AWAKE = 0.002  # after a reply; the next command usually comes sooner


def shared_buffers(spec: EnvSpec, count: int, blocks: list[Any]) -> Buffers:
    """Buffers over these blocks of shared memory, which are created if the list is empty.

    The blocks have no name in the file system, so they vanish with the last process that holds them.
    """
    given = iter(list(blocks))

    def zeros(shape: tuple[int, ...], dtype: str) -> Array:
        block = next(given, None)
        if block is None:
            block = multiprocessing.RawArray("B", math.prod(shape) * np.dtype(dtype).itemsize)
            blocks.append(block)
        return np.frombuffer(block, dtype).reshape(shape)

    return spec.allocate(count, zeros)


def serve(
    spec: EnvSpec, count: int, blocks: list[Any], share: range, commands: Connection, stacks: Connection
) -> None:
    # A terminal or scheduler sends these to every process. The main one saves, and then ends its workers.
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: None)  # SIG_IGN would pass on to simulators
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])  # held back while this process started
    threading.Thread(target=_watch_parent, args=(stacks,), daemon=True).start()
    if sys.platform == "linux":  # that thread cannot run while compiled code is stuck holding Python's lock
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        # Without this, a waking worker takes the main process's core before that has woken the others.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    faulthandler.enable()  # a simulator that crashes shows where
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]  # and what it printed last
    threadpool_limits(1, "blas")
    buffers = {
        name: it.rows(spec.lanes(name, share)) for name, it in shared_buffers(spec, count, blocks).items()
    }
    try:
        environments = open_environments(spec, share, buffers)
    except EtudeError as error:
        commands.send(error)
        return
    try:
        commands.send({})
        while (command := _next(commands)) is not None:
            name, argument = command
            try:
                reply: object = (
                    environments.reset(argument) if name == "reset" else _step(environments, argument)
                )
            except (Fault, EtudeError) as error:
                reply = error
            commands.send(reply)
    except (EOFError, ConnectionError):
        pass  # the main process is gone
    finally:
        environments.close()


def _next(commands: Connection) -> Any:
    """Stay awake for a moment, since a core that has gone to sleep is slow to come back."""
    if sys.platform == "linux":
        until = time.perf_counter() + _SECONDS_AWAKE
        while not commands.poll() and time.perf_counter() < until:
            os.sched_yield()
    return commands.recv()


def _step(environments: Environments, only: Sequence[int] | None) -> Tick | None:
    """None, which is far quicker to send, if nothing ended."""
    tick = environments.step(only)
    if not (tick.ended or tick.over):
        return None
    return tick._replace(ended=[it._replace(info=fit_to_travel(it.info)) for it in tick.ended])


def fit_to_travel(
    info: dict[str, Any], dumps: Callable[[Any], bytes] = pickle.dumps, depth: int = DEEPEST
) -> dict[str, Any]:
    """Without the values that cannot be sent to another process."""
    kept = {}
    for key, value in info.items():
        try:
            dumps(value)
            kept[key] = value
        except Exception:  # an object may refuse with any error that it likes
            if isinstance(value, dict) and depth:
                kept[key] = fit_to_travel(value, dumps, depth - 1)
    return kept


def _watch_parent(stacks: Connection) -> None:
    """Tell the main process where this one is stuck when it asks, and exit as soon as it dies."""
    parent, main = multiprocessing.parent_process(), threading.main_thread().ident
    assert parent is not None and main is not None
    try:
        while parent.sentinel not in wait([parent.sentinel, stacks]):
            stacks.recv()
            stacks.send("".join(traceback.format_stack(sys._current_frames()[main])).rstrip())
    finally:
        os._exit(1)
