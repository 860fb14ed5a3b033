"""A job trains one trial, to its end or to its next pause, in a process of its own."""

import logging
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from etude.analysis.metrics import finite
from etude.analysis.results import read_results
from etude.runs.folder import RunFolder
from etude.runs.rows import Row, row_owner
from etude.settings import Settings
from etude.sweeps import gpus
from etude.training.provenance import Invocation

log = logging.getLogger(__name__)

_LAST_WORDS = 2000  # bytes of a crashed process's output
_SECONDS_TO_OBEY = 30  # for a process that was asked to stop, and is saving nothing


class Job(NamedTuple):
    settings: Settings
    cores: int
    metric: str  # a key of rows
    pause: int | None  # in the behavior's steps
    gpu: str | None = None  # the only one that it may see
    invocation: Invocation | None = None  # the sweep's
    behavior: str | None = None  # whose rows count, where there are several
    labels: Mapping[str, Any] = {}  # added to each row

    @property
    def folder(self) -> RunFolder:
        start = self.settings.checkpoint_settings
        return RunFolder(Path(start.results_dir, start.run_id))

    def pauses_at(self, row: Mapping[str, Any]) -> bool:
        """Whether a result is at or past the pause, has a value to be judged by, and is not the last."""
        if self.behavior and row_owner(row, list(self.settings.trained)) != self.behavior:
            return False
        past = self.pause is not None and row.get("timesteps_total", 0) >= self.pause
        return past and finite(row.get(self.metric)) is not None and not row.get("done")

    def paused_row(self) -> Row | None:
        return next(filter(self.pauses_at, read_results(self.folder.path)), None)


class Exit(IntEnum):
    DONE = 0
    FAILED = 70  # with an error, which it would meet again at once
    LOST = 75  # stopped, killed or crashed; it can go on from its checkpoint


class JobResult(NamedTuple):
    exit: Exit
    message: str = ""


class Running(Protocol):
    def poll(self) -> JobResult | None:
        """How the job ended, once it has and its files are in place."""

    def stop(self) -> None:
        """Ask it to save and end."""


class Executor(NamedTuple):
    """Where jobs run."""

    start: Callable[[Job], Running]
    jobs: int
    cores: int  # for each
    gpus: tuple[str, ...] = ()  # to deal out


class JobProcess:
    """A `Running` job on this machine. It stops when its input closes, and so never outlives this process."""

    def __init__(
        self, job: Job, variables: Mapping[str, str] = {}, working_folder: Path | None = None
    ) -> None:
        self._folder = job.folder
        self._saved_bytes, self._deadline = -1, 0.0
        self._error, self._output = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
        share = dict.fromkeys(("ETUDE_MAX_THREADS", "OMP_NUM_THREADS"), str(job.cores))
        dealt = {gpus.VARIABLE: job.gpu} if job.gpu else {}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "etude.sweeps.trial"],  # -P: users' files must hide no library
            stdin=subprocess.PIPE,
            stdout=self._error,
            stderr=self._output,
            cwd=working_folder,
            env={**share, **os.environ, **dealt, **variables},
        )
        assert self._process.stdin is not None
        self._input = self._process.stdin
        with suppress(OSError):  # `poll` reports the death
            pickle.dump(job, self._input)
            self._input.flush()

    def stop(self) -> None:
        with suppress(OSError):
            self._input.close()

    def poll(self) -> JobResult | None:
        status = self._process.poll()
        if status is None:
            if self._input.closed:
                self._kill_if_stuck()
            return None
        self.stop()
        with self._error, self._output:
            self._error.seek(0)
            self._output.seek(0)
            error, output = self._error.read().decode(errors="replace"), self._output.read()
        if output:
            with suppress(OSError), (self._folder.logs / "output.log").open("ab") as file:
                file.write(output)
        if status == Exit.DONE or (status in list(Exit) and error):  # a full disk takes the message
            return JobResult(Exit(status), error)
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return JobResult(
            Exit.LOST, f"Its process {how}.\n{output[-_LAST_WORDS:].decode(errors='replace')}".strip()
        )

    def _kill_if_stuck(self) -> None:
        """A save may take any time, but a process that is stuck in compiled code would never begin one."""
        size = 0
        with suppress(OSError):  # a checkpoint was renamed meanwhile
            size = sum(path.stat().st_size for path in self._folder.checkpoints.rglob("*"))
        if size != self._saved_bytes:
            self._saved_bytes, self._deadline = size, time.monotonic() + _SECONDS_TO_OBEY
        elif time.monotonic() > self._deadline:
            log.warning("%s does not stop, and is killed. It keeps its last checkpoint.", self._folder.path)
            self._deadline = float("inf")
            self._process.kill()
