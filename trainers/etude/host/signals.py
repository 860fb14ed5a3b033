"""The signals that stop a run, and putting them off during work that must not be left half done."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

STOP_SIGNALS = tuple(
    it for it in signal.Signals if it.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGBREAK")
)


@contextmanager
def holding_signals() -> Iterator[None]:
    """Signals are handled when the block ends. Only the main thread runs handlers, so others need no care."""
    arrived: list[int] = []
    try:
        with ExitStack() as restoring:
            if threading.current_thread() is threading.main_thread():
                for number in signal.valid_signals():
                    if callable(handler := signal.getsignal(number)):
                        restoring.callback(signal.signal, number, handler)
                        signal.signal(number, lambda it, _: arrived.append(it))
            yield
    finally:
        for held in arrived:
            if callable(handler := signal.getsignal(held)):
                handler(held, None)  # not raise_signal, which would count as a second Ctrl-C
