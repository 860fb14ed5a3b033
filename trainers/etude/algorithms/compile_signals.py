"""Holding signals back while JAX compiles.

JAX compiles on a thread of its own, and runs signal handlers while it waits. A handler that raises, as
Ctrl-C's does, leaves that thread at work on memory that is then freed, and the process crashes.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from jax import monitoring

_COMPILING = "/jax/core/compile/backend_compile_duration"  # reported as it begins and as it ends


@contextmanager
def finishing_compilations() -> Iterator[None]:
    """A signal that comes during a compilation is handled when that ends."""
    handlers: dict[int, Callable[[int, FrameType | None], object]] = {}
    arrived: list[int] = []

    def concerns_us(event: str) -> bool:
        return event == _COMPILING and threading.current_thread() is threading.main_thread()

    def hold(event: str, value: float, **details: str | int) -> None:
        if concerns_us(event):
            for number in signal.valid_signals():
                if callable(handler := signal.getsignal(number)):
                    handlers[number] = handler
                    signal.signal(number, lambda it, _: arrived.append(it))

    def release(event: str, duration_secs: float, **details: str | int) -> None:
        if concerns_us(event):
            while handlers:
                signal.signal(*handlers.popitem())
            while arrived:
                # Not raise_signal, which those who count Ctrl-Cs would take for another.
                if callable(handler := signal.getsignal(number := arrived.pop(0))):
                    handler(number, None)

    monitoring.register_scalar_listener(hold)
    monitoring.register_event_duration_secs_listener(release)
    try:
        yield
    finally:
        monitoring.unregister_scalar_listener(hold)
        monitoring.unregister_event_duration_listener(release)
        release(_COMPILING, 0)  # in case a signal struck inside `hold`
