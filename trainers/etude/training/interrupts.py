"""Asking a run to save and stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Interrupted(KeyboardInterrupt):
    """Like Ctrl-C, it passes through users' `except Exception`."""

    def __init__(self, reason: str = "SIGINT", exit_status: int = 128 + signal.SIGINT) -> None:
        super().__init__(reason)
        self.reason = reason
        self.exit_status = exit_status


class Interrupter:
    """Carries a request to stop from a signal handler to the loop.

    A run only ever saves its last whole state, so the request is raised at once, wherever the work stands.
    Long work also calls `check`, in case the request was deferred or something on the way swallowed it.
    """

    def __init__(self) -> None:
        self.request: Interrupted | None = None
        self.saving = False  # while true, a request waits for `check`, so that a save is left to finish
        self.resumable = threading.Event()  # set once the run has a checkpoint

    def interrupt(self, reason: str, exit_status: int) -> None:
        self.request = self.request or Interrupted(reason, exit_status)
        if not self.saving:
            self.check()

    def check(self) -> None:
        if self.request:
            self.saving = True  # a second signal must not strike on the way to the save
            raise self.request

    @contextmanager
    def deferring(self, deferred: bool = True) -> Iterator[None]:
        before, self.saving = self.saving, deferred
        try:
            yield
        finally:
            self.saving = before
