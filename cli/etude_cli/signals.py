"""Turning signals, a closed output pipe and the time limit into a request to save and stop."""

import _thread
import os
import select
import signal
import threading
import time
from collections.abc import Sequence
from types import FrameType

from etude.training.interrupts import Interrupted, Interrupter
from etude_cli.console import CLOSED_PIPE

TIME_LIMIT = 75  # EX_TEMPFAIL: run the command again

_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1")
_WAKE = getattr(signal, "SIGURG", signal.SIGTERM)  # ignored by default, so a late one is harmless
_SAME_KEY_PRESS_SECONDS = 0.02  # `timeout` and some launchers pass on a signal that the whole group got


def watch(outputs: Sequence[int], time_limit: float | None) -> Interrupter:
    """Install handlers for the rest of this process. `outputs` are the descriptors whose reader may leave."""
    interrupter = Interrupter()
    first_ctrl_c: list[float] = []

    def on_signal(number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT:
            first_ctrl_c.append(time.monotonic())
            if first_ctrl_c[-1] - first_ctrl_c[0] > _SAME_KEY_PRESS_SECONDS:
                os._exit(128 + number)  # files only ever appear whole, so this damages nothing
        interrupter.interrupt(signal.Signals(number).name, 128 + number)

    def on_wake(number: int, frame: FrameType | None) -> None:
        if request := interrupter.request:
            interrupter.interrupt(request.reason, request.exit_status)

    def wait() -> None:
        closed = _wait_for_closing(outputs, time_limit)
        request = (
            Interrupted("a closed output pipe", CLOSED_PIPE)
            if closed
            else Interrupted("--time-limit", TIME_LIMIT)
        )
        interrupter.request = interrupter.request or request
        if hasattr(signal, "pthread_kill"):  # unlike interrupt_main, this also ends a sleep
            signal.pthread_kill(main_thread, _WAKE)
        else:
            _thread.interrupt_main(_WAKE)

    signal.signal(_WAKE, on_wake)
    for number in (getattr(signal, name) for name in _STOP_SIGNALS if hasattr(signal, name)):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, on_signal)
    main_thread = threading.get_ident()
    threading.Thread(target=wait, name="etude-watch", daemon=True).start()
    return interrupter


def _wait_for_closing(outputs: Sequence[int], seconds: float | None) -> bool:
    """Whether the reader of a pipe left before the time was up."""
    pipes = [descriptor for descriptor in outputs if not os.isatty(descriptor)]  # a terminal sends SIGHUP
    if not hasattr(select, "poll"):
        return threading.Event().wait(seconds)
    poll = select.poll()
    for descriptor in pipes:
        poll.register(descriptor, 0)  # errors and hang-ups are always reported
    deadline = time.monotonic() + (seconds or float("inf"))
    while (left := deadline - time.monotonic()) > 0:
        if poll.poll(1000 * min(left, 3600)):
            return True
    return False
