"""A job's process. The job comes on standard input; only an error's message goes to standard output."""

import os
import pickle
import sys
import threading
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from etude.errors import EtudeError
from etude.host.exiting import exiting_promptly
from etude.sweeps.jobs import Exit, Job, JobResult
from etude.training.callbacks import Callback
from etude.training.interrupts import Interrupted, Interrupter
from etude.training.launch import Monitor, launch
from etude.training.loop import Loop

_PAUSED = "paused by the sweep"


class _Pausing(Monitor):
    def __init__(self, job: Job, interrupter: Interrupter) -> None:
        self._job, self._interrupter = job, interrupter

    def started(self, loop: Loop) -> None:
        if self._job.paused_row():  # it was killed at its pause, after the checkpoint and before the status
            self._interrupter.request = self._interrupter.request or Interrupted(_PAUSED)

    def result(self, row: Mapping[str, Any]) -> None:
        if self._job.pauses_at(row):
            raise Interrupted(_PAUSED)


class _Labelling(Callback):
    def __init__(self, labels: Mapping[str, Any]) -> None:
        self._labels = labels

    def on_train_result(self, result: dict[str, Any]) -> None:
        result.update(self._labels)


def _listening(pipe: int) -> Interrupter:
    interrupter = Interrupter()

    def wait_for_the_end_of_input() -> None:
        os.read(pipe, 1)
        interrupter.request_from_thread(Interrupted("the sweep stopped"))

    interrupter.listen()  # a terminal or a scheduler signals every process
    threading.Thread(target=wait_for_the_end_of_input, daemon=True).start()
    return interrupter


def train(job: Job, interrupter: Interrupter) -> JobResult:
    try:
        launch(
            job.settings,
            invocation=job.invocation,
            or_start=True,
            callbacks=[_Labelling(job.labels)] if job.labels else [],
            monitor=_Pausing(job, interrupter),
            interrupter=interrupter,
        )
    except BaseException as error:
        interrupter.saving = True
        # Inside an import, a request may come out as another exception.
        if interrupter.request and interrupter.request.reason != _PAUSED:
            return JobResult(Exit.LOST, f"It was stopped by {interrupter.request.reason}.")
        if not isinstance(error, Interrupted):
            return JobResult(
                Exit.FAILED, str(error) if isinstance(error, EtudeError) else traceback.format_exc()
            )
    interrupter.saving = True
    return JobResult(Exit.DONE)


def main() -> None:
    # On Windows, whatever touches a pipe that a thread is reading waits: loading a DLL, or starting a worker.
    pipe, messages = os.dup(0), os.dup(1)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    with os.fdopen(pipe, "rb", closefd=False) as file:
        job = pickle.load(file)
    ending = train(job, _listening(pipe))
    os.write(messages, ending.message.encode(errors="backslashreplace"))
    sys.exit(ending.exit)


if __name__ == "__main__":
    with exiting_promptly():
        main()
