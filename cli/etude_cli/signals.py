"""Turning signals, a closed output pipe and the time limit into a request to save and stop."""

import os
import select
import signal
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from etude.training.interrupts import Interrupted, Interrupter
from etude_cli.console import CLOSED_PIPE

_TIME_LIMIT = 75  # EX_TEMPFAIL: run the command again

_SAME_KEY_PRESS_SECONDS = 0.05  # `timeout` and some launchers pass on a signal that the whole group got
_SECONDS_TO_FINISH_SETTING_UP = 30  # past the time limit, so that its exit status can promise a saved run
_SHOW_CURSOR = b"\x1b[?25h\n"


def watch(outputs: Sequence[int], time_limit: float | None) -> Interrupter:
    """Install handlers for the rest of this process. `outputs` are the descriptors whose reader may leave."""
    interrupter = Interrupter()

    def wait() -> None:
        if _wait_for_closing(outputs, time_limit):
            request = closed_pipe()
        else:
            interrupter.resumable.wait(_SECONDS_TO_FINISH_SETTING_UP)
            request = Interrupted("--time-limit", _TIME_LIMIT)
        interrupter.request_from_thread(request)

    arrivals, notifier = socket.socketpair()
    notifier.setblocking(False)
    signal.set_wakeup_fd(notifier.detach(), warn_on_full_buffer=False)
    threading.Thread(target=_exit_on_second_ctrl_c, args=(arrivals,), daemon=True).start()
    interrupter.listen()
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
