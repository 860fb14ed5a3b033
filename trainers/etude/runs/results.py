"""Writing results. result.json is the record; progress.csv and the TensorBoard file are made from it."""

import json
import logging
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from etude.runs import events
from etude.runs.files import remove_partial_files, replacing
from etude.runs.folder import RunFolder
from etude.runs.rows import csv_line, parse_row, read_lines, read_rows

log = logging.getLogger(__name__)


class ResultWriter:
    """Appends each row to all three files, once they have been cut back to their first `keep_rows` rows."""

    def __init__(self, folder: RunFolder, behavior: str, keep_rows: int = 0) -> None:
        self.rows = 0
        self._folder = folder
        self._columns: dict[str, None] = {}  # in order of appearance
        self._open: dict[Path, BinaryIO] = {}
        self._events = folder.events(behavior) / f"events.out.tfevents.{int(time.time())}.etude"
        self._events.parent.mkdir(parents=True, exist_ok=True)
        for place in (folder.path, folder.logs, self._events.parent):
            remove_partial_files(place)
        self._cut_results(keep_rows)
        self._rebuild_progress()
        self._rebuild_events()

    def write(self, row: Mapping[str, Any]) -> None:
        """Add a flat row, whose numbers are finite."""
        event = events.row_event(row)
        self._append(self._folder.results, f"{json.dumps(dict(row), allow_nan=False)}\n".encode())
        if row.keys() <= self._columns.keys():
            self._append(self._folder.progress, csv_line(map(row.get, self._columns)))
        else:
            self._columns |= dict.fromkeys(row)
            self._rebuild_progress()
        self._append(self._events, event)
        self.rows += 1

    def sync(self) -> None:
        """Put result.json on the disk, before a checkpoint counts on its rows."""
        if file := self._open.get(self._folder.results):
            os.fsync(file.fileno())

    def close(self) -> None:
        while self._open:
            with suppress(OSError):  # each write is flushed, so this one has been raised already
                self._open.popitem()[1].close()

    def _append(self, path: Path, data: bytes) -> None:
        if path not in self._open:
            self._open[path] = path.open("ab")
        self._open[path].write(data)
        self._open[path].flush()

    def _cut_results(self, keep_rows: int) -> None:
        with replacing(self._folder.results) as file:
            for line in read_lines(self._folder.results):
                if self.rows < keep_rows and (row := parse_row(line)) is not None:
                    file.write(line.rstrip() + b"\n")
                    self._columns |= dict.fromkeys(row)
                    self.rows += 1
        if self.rows < keep_rows:
            log.warning(
                "%s holds only %d of the %d rows written before the checkpoint. The others stay missing.",
                self._folder.results,
                self.rows,
                keep_rows,
            )

    def _rebuild_progress(self) -> None:
        if stale := self._open.pop(self._folder.progress, None):
            stale.close()
        with replacing(self._folder.progress) as file:
            if self._columns:
                file.write(csv_line(self._columns))
            file.writelines(csv_line(map(row.get, self._columns)) for row in read_rows(self._folder.results))

    def _rebuild_events(self) -> None:
        with replacing(self._events) as file:
            file.write(events.file_header())
            file.writelines(map(events.row_event, read_rows(self._folder.results)))
        for path in self._events.parent.glob("events.out.tfevents.*.etude"):
            if path != self._events:
                path.unlink()
