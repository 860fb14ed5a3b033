"""Writing results. result.json is the record; progress.csv and the TensorBoard files are copies of it."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Protocol

from etude.runs.cutting import cut_back
from etude.runs.events import EventFiles
from etude.runs.files import if_permitted, patiently, remove_partial_files, sync_file
from etude.runs.folder import RunFolder
from etude.runs.progress import ProgressTable
from etude.runs.rows import Row


class _Copy(Protocol):
    name: str

    def match(self) -> None:
        """Hold the rows of result.json, and no others."""

    def append(self, row: Mapping[str, Any]) -> bool:
        """Add the row that result.json has just gained. Return False if some of it awaits `match`."""


class ResultWriter:
    """Appends each row to all three files, once they have been cut back to their first `keep_rows` rows."""

    def __init__(
        self,
        folder: RunFolder,
        behaviors: Sequence[str],
        keep_rows: int = 0,
        is_later: Callable[[Row], bool] = lambda row: False,
    ) -> None:
        events = [EventFiles(folder, name, behaviors) for name in behaviors]
        for place in (folder.path, folder.logs, *map(folder.events, behaviors)):
            remove_partial_files(place)
        paths = [path for files in events for path in files.paths()]
        self.rows = cut_back(folder, behaviors, keep_rows, is_later, [folder.progress, *paths])
        self._copies: list[_Copy] = [ProgressTable(folder.progress, folder.results), *events]
        self._refused = set(self._copies)  # another program had these open, so they lack rows
        self._incomplete: set[_Copy] = set()
        self._catch_up()
        self._record = patiently(lambda: folder.results.open("ab"))

    def write(self, row: Mapping[str, Any]) -> None:
        """Add a flat row, whose numbers are finite."""
        self._record.write(f"{json.dumps(dict(row), allow_nan=False)}\n".encode())
        self._record.flush()
        for copy in self._copies:
            if copy not in self._refused:
                self._refused.add(copy)
                with if_permitted(f"update {copy.name}"):
                    if not copy.append(row):
                        self._incomplete.add(copy)
                    self._refused.remove(copy)
        self.rows += 1

    def sync(self) -> None:
        """Put result.json on the disk, before a checkpoint counts on its rows."""
        sync_file(self._record)
        self._catch_up()

    def close(self) -> None:
        with suppress(OSError):  # each write is flushed, so this one has been raised already
            self._record.close()

    def _catch_up(self) -> None:
        for copy in self._copies:
            if copy in self._refused | self._incomplete:
                with if_permitted(f"update {copy.name}"):
                    copy.match()
                    self._refused.discard(copy)
                    self._incomplete.discard(copy)
