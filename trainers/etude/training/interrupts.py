"""Asking a run to save and stop."""

import _thread
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from etude.host.signals import STOP_SIGNALS

_WAKE = getattr(signal, "SIGURG", signal.SIGTERM)  # ignored by default, so a late one is harmless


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

    def listen(self) -> None:
        """Install signal handlers for the rest of the process. Only a program may, never `etude.learn`."""
        signal.signal(_WAKE, lambda *_: self._check_unless_saving())
        for number in STOP_SIGNALS:
            if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
                signal.signal(number, lambda it, _: self.interrupt(signal.Signals(it).name, 128 + it))

    def request_from_thread(self, request: Interrupted) -> None:
        """Have the main thread raise the request. Call `listen` first."""
        self.request = self.request or request
        if hasattr(signal, "pthread_kill"):  # unlike interrupt_main, this also ends a sleep
            signal.pthread_kill(threading.main_thread().ident or 0, _WAKE)
        else:
            _thread.interrupt_main(_WAKE)

    def interrupt(self, reason: str, exit_status: int) -> None:
        self.request = self.request or Interrupted(reason, exit_status)
        self._check_unless_saving()

    def _check_unless_saving(self) -> None:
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
