"""Turning signals, a closed output pipe and the time limit into a request to save and stop."""

import _thread
import os
import select
import signal
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from types import FrameType

from etude.training.interrupts import Interrupted, Interrupter
from etude_cli.console import CLOSED_PIPE

TIME_LIMIT = 75  # EX_TEMPFAIL: run the command again

_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1")
_WAKE = getattr(signal, "SIGURG", signal.SIGTERM)  # ignored by default, so a late one is harmless
_SAME_KEY_PRESS_SECONDS = 0.05  # `timeout` and some launchers pass on a signal that the whole group got
_SECONDS_TO_FINISH_SETTING_UP = 30  # past the time limit, so that its exit status can promise a saved run
_SHOW_CURSOR = b"\x1b[?25h\n"


def watch(outputs: Sequence[int], time_limit: float | None) -> Interrupter:
    """Install handlers for the rest of this process. `outputs` are the descriptors whose reader may leave."""
    interrupter, main_thread = Interrupter(), threading.get_ident()

    def on_signal(number: int, frame: FrameType | None) -> None:
        interrupter.interrupt(signal.Signals(number).name, 128 + number)

    def on_wake(number: int, frame: FrameType | None) -> None:
        if not interrupter.saving:
            interrupter.check()

    def wait() -> None:
        if _wait_for_closing(outputs, time_limit):
            request = closed_pipe()
        else:
            interrupter.resumable.wait(_SECONDS_TO_FINISH_SETTING_UP)
            request = Interrupted("--time-limit", TIME_LIMIT)
        interrupter.request = interrupter.request or request
        if hasattr(signal, "pthread_kill"):  # unlike interrupt_main, this also ends a sleep
            signal.pthread_kill(main_thread, _WAKE)
        else:
            _thread.interrupt_main(_WAKE)

    arrivals, notifier = socket.socketpair()
    notifier.setblocking(False)
    signal.set_wakeup_fd(notifier.detach(), warn_on_full_buffer=False)
    threading.Thread(target=_exit_on_second_ctrl_c, args=(arrivals,), daemon=True).start()
    signal.signal(_WAKE, on_wake)
    for number in (getattr(signal, name) for name in _STOP_SIGNALS if hasattr(signal, name)):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, on_signal)
    threading.Thread(target=wait, daemon=True).start()
    return interrupter


def closed_pipe() -> Interrupted:
    return Interrupted("a closed output pipe", CLOSED_PIPE)


def _exit_on_second_ctrl_c(arrivals: socket.socket) -> None:
    """Not in the handler, which Python cannot run while the main thread is in a compiler or a simulator."""
    first = None
    while numbers := arrivals.recv(64):
        if signal.SIGINT in numbers:
            first = first or time.monotonic()
            if time.monotonic() - first > _SAME_KEY_PRESS_SECONDS:
                with suppress(OSError):
                    if os.isatty(2):
                        os.write(2, _SHOW_CURSOR)  # the live panel hides it
                os._exit(128 + signal.SIGINT)  # files only ever appear whole, so this damages nothing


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
