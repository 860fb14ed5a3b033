"""A job's process. The job comes on standard input; only an error's message goes to standard output."""

import _thread
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Mapping
from types import FrameType
from typing import Any

from etude.errors import EtudeError
from etude.sweeps.jobs import Ending, Exit, Job
from etude.training.interrupts import Interrupted, Interrupter
from etude.training.launch import Monitor, launch

_PAUSED = "paused by the sweep for early stopping"
_WAKE = getattr(signal, "SIGURG", signal.SIGTERM)  # not SIGINT, which a background job ignores


class _Pausing(Monitor):
    def __init__(self, job: Job) -> None:
        self._job = job

    def result(self, row: Mapping[str, Any]) -> None:
        if self._job.pauses_at(row) and not row["done"]:
            raise Interrupted(_PAUSED)


def _listening() -> Interrupter:
    interrupter, main_thread = Interrupter(), threading.get_ident()

    def on_wake(number: int, frame: FrameType | None) -> None:
        if not interrupter.saving:
            interrupter.check()

    def wait_for_the_end_of_input() -> None:
        os.read(0, 1)
        interrupter.request = interrupter.request or Interrupted("the sweep stopped")
        if hasattr(signal, "pthread_kill"):  # unlike interrupt_main, this also ends a sleep
            signal.pthread_kill(main_thread, _WAKE)
        else:
            _thread.interrupt_main(_WAKE)

    signal.signal(_WAKE, on_wake)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1"):  # a terminal or scheduler tells every process
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda it, _: interrupter.interrupt(signal.Signals(it).name, 128 + it))
    threading.Thread(target=wait_for_the_end_of_input, daemon=True).start()
    return interrupter


def train(job: Job, interrupter: Interrupter) -> Ending:
    try:
        launch(job.settings, or_start=True, monitor=_Pausing(job), interrupter=interrupter)
    except BaseException as error:
        interrupter.saving = True
        if interrupter.request:  # which, inside an import, may come out as another exception
            return Ending(Exit.LOST, f"It was stopped by {interrupter.request.reason}.")
        if not isinstance(error, Interrupted):
            return Ending(
                Exit.FAILED, str(error) if isinstance(error, EtudeError) else traceback.format_exc()
            )
    interrupter.saving = True
    return Ending(Exit.DONE)


if __name__ == "__main__":
    messages = os.dup(1)
    os.dup2(2, 1)
    ending = train(pickle.load(sys.stdin.buffer), _listening())
    os.write(messages, ending.message.encode(errors="backslashreplace"))
    sys.exit(ending.exit)
