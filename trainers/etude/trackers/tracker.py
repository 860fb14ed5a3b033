"""What the trackers share: one tracked run for each run, every row in order, and no fault that ends it.

`result.json` is the record. Whenever a tracker may be behind it, it is sent the rows that it lacks.
"""

import importlib
import json
import logging
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar

from etude.analysis.results import read_results
from etude.analysis.run import Run
from etude.errors import missing_extra
from etude.runs.files import write_whole
from etude.runs.folder import RunFolder
from etude.runs.rows import row_owner
from etude.training.callbacks import Callback

log = logging.getLogger(__name__)

RETRY_SECONDS = 600  # a try at a server that is down can hold training up for minutes

_RETRIED = "Training goes on, and a later try sends what it missed."
_GIVEN_UP = "The run's own files hold every result."


class Tracker(Callback, ABC):
    package: ClassVar[str]  # the name of its extra too

    def __init__(self) -> None:
        self.check_installed()
        self._run: Run | None = None

    @classmethod
    def check_installed(cls) -> None:
        with suppress(ImportError):
            if importlib.import_module(cls.package).__file__:  # which a folder of its logs has not
                return
        raise missing_extra(cls.package, f"etude.trackers:{cls.__name__}")

    @abstractmethod
    def _open(self, run: Run, identity: str, settings: dict[str, Any]) -> int:
        """Start or continue the tracked run of this identity, and return the last step that it holds."""

    @abstractmethod
    def _log(self, values: dict[str, Any], step: int) -> None: ...

    @abstractmethod
    def _close(self, run: Run) -> None: ...

    def on_train_start(self, run: Run) -> None:
        self._run, self._is_open = run, False
        self._failed_at: float | None = None
        self._catch_up(run)

    def on_result_logged(self, result: Mapping[str, Any]) -> None:
        assert self._run is not None
        if self._failed_at is None:
            with self._surviving():
                self._send(result)
        elif time.monotonic() - self._failed_at >= RETRY_SECONDS:
            self._catch_up(self._run)

    def on_train_end(self, run: Run) -> None:
        if self._run is None:  # it was stopped before its first iteration
            return
        if self._failed_at is not None and run.status == "finished":  # or a resume will see to it
            self._catch_up(run, _GIVEN_UP)
        if self._is_open:
            with self._surviving(_GIVEN_UP):
                self._close(run)
        self._run = None

    def _catch_up(self, run: Run, outlook: str = _RETRIED) -> None:
        with self._surviving(outlook):
            settings = run.settings
            if not self._is_open:
                self._sent = self._open(run, self._identity(run), _without_trackers(settings))
                self._is_open = True
            self._steps = dict.fromkeys(run.behaviors or settings["behaviors"], 0)
            for row in read_results(run.path):
                self._send(row)
            self._failed_at = None

    def _send(self, row: Mapping[str, Any]) -> None:
        """At the run's step, the sum of its behaviors'. After a kill, the tracker is ahead for a while."""
        behavior = row_owner(row, list(self._steps))
        self._steps[behavior] = row["timesteps_total"]
        if (step := sum(self._steps.values())) > self._sent:
            prefix = f"{behavior}/" if len(self._steps) > 1 else ""
            self._log({prefix + key: value for key, value in row.items() if value is not None}, step)
            self._sent = step

    def _identity(self, run: Run) -> str:
        """Kept in the folder and not in a checkpoint, since a kill may come before the next of those."""
        if not self._note_file(run).exists():
            self._write_note(run, {"id": uuid.uuid4().hex})
        return str(self._read_note(run)["id"])

    def _note_file(self, run: Run) -> Path:
        return RunFolder(run.path).logs / f"{self.package}.json"

    def _read_note(self, run: Run) -> dict[str, Any]:
        return dict(json.loads(self._note_file(run).read_bytes()))

    def _write_note(self, run: Run, note: dict[str, Any]) -> None:
        write_whole(self._note_file(run), json.dumps(note).encode())

    @contextmanager
    def _surviving(self, outlook: str = _RETRIED) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._failed_at = time.monotonic()
            cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
            log.warning("The %s tracker failed: %s. %s", type(self).__name__, cause, outlook)


def _without_trackers(settings: dict[str, Any]) -> dict[str, Any]:
    """Their own arguments may hold a server's password."""
    others = [it for it in settings.get("callbacks", []) if f"{__package__}:" not in str(it)]
    return settings | {"callbacks": others}
