"""Holding signals back while JAX compiles.

JAX compiles on a thread of its own, and runs signal handlers while it waits. A handler that raises, as
Ctrl-C's does, leaves that thread at work on memory that is then freed, and the process crashes.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from jax import monitoring

from etude.host.signals import holding_signals

_COMPILING = "/jax/core/compile/backend_compile_duration"  # reported as it begins and as it ends


@contextmanager
def finishing_compilations() -> Iterator[None]:
    """A signal that comes during a compilation is handled when that ends."""
    held = ExitStack()

    def concerns_us(event: str) -> bool:
        return event == _COMPILING and threading.current_thread() is threading.main_thread()

    def hold(event: str, value: float, **details: str | int) -> None:
        if concerns_us(event):
            held.enter_context(holding_signals())

    def release(event: str, duration_secs: float, **details: str | int) -> None:
        if concerns_us(event):
            held.close()

    monitoring.register_scalar_listener(hold)
    monitoring.register_event_duration_secs_listener(release)
    try:
        yield
    finally:
        monitoring.unregister_scalar_listener(hold)
        monitoring.unregister_event_duration_listener(release)
