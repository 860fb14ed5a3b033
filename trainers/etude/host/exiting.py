"""Ending a process in which users' code has left threads or processes running.

Python would wait for them for ever, or crash as it is torn down under a daemon thread that is at work.
"""

import atexit
import gc
import io
import logging
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

log = logging.getLogger(__name__)

_SECONDS_TO_END = 5.0


@contextmanager
def exiting_promptly() -> Iterator[None]:
    """Wrap a whole program, up to its `sys.exit`. Where nothing is left running, this does nothing."""
    status: object = 0
    try:
        yield
    except BaseException as error:
        status = (error.code or 0) if isinstance(error, SystemExit) else 1
        raise
    finally:
        if _users_threads() or _users_processes():
            _watch_the_exit(status if isinstance(status, int) else 1)


def _watch_the_exit(status: int) -> None:
    """Python's own exit goes first, since it ends thread pools and the like in good order."""
    finishing = threading.Lock()

    def finish() -> None:
        with finishing:
            if _users_threads():
                atexit.unregister(finish)
                atexit._run_exitfuncs()
                _flush_files()
                os._exit(status)

    def stop_waiting() -> None:
        time.sleep(_SECONDS_TO_END)
        processes = _users_processes()
        if names := [it.name for it in _users_threads() if not it.daemon] + [it.name for it in processes]:
            log.warning(
                "Exiting without waiting any longer for %s. End threads and processes in your environment's "
                "close() or your callback's on_train_end().",
                ", ".join(names),
            )
        for process in processes:
            process.kill()
        finish()

    atexit.register(finish)
    threading.Thread(target=stop_waiting, daemon=True).start()


def _users_threads() -> list[threading.Thread]:
    return [it for it in threading.enumerate() if it is not threading.main_thread() and not _is_own(it)]


def _users_processes() -> list[Any]:
    """Every command ends here, and most have no reason to spend time on importing that module."""
    module = sys.modules.get("multiprocessing")
    return list(module.active_children()) if module else []


def _is_own(thread: threading.Thread) -> bool:
    scope = getattr(getattr(thread, "_target", None), "__globals__", {})
    return str(scope.get("__package__")).partition(".")[0] in ("etude", "etude_cli")


def _flush_files() -> None:
    """What the teardown would have done for files that nobody closed."""
    gc.collect()
    for it in gc.get_objects():
        with suppress(Exception):  # a file may be closed, and a proxy may raise when asked for its class
            if isinstance(it, io.IOBase) and it.writable():
                it.flush()
    if sys.platform != "win32":
        import ctypes

        ctypes.CDLL(None).fflush(None)
