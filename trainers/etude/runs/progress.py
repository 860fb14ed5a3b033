"""progress.csv: the rows of result.json as a table."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from etude.runs.files import replacing
from etude.runs.rows import csv_line, read_rows

# A new column means writing every row again. After this many times, new columns wait for a checkpoint.
_PROMPT_WIDENINGS = 16


class ProgressTable:
    def __init__(self, path: Path, record: Path) -> None:
        self.name = path.name
        self._path = path
        self._record = record
        self._columns: dict[str, None] = {}  # in order of appearance
        self._widenings = 0

    def match(self) -> None:
        columns = {key: None for row in read_rows(self._record) for key in row}
        with replacing(self._path) as file:
            if columns:
                file.write(csv_line(columns))
            file.writelines(csv_line(map(row.get, columns)) for row in read_rows(self._record))
        self._columns = columns

    def append(self, row: Mapping[str, Any]) -> bool:
        fits = row.keys() <= self._columns.keys()
        if not self._path.exists() or (not fits and self._widenings < _PROMPT_WIDENINGS):
            self._widenings += 1
            self.match()
            return True
        with self._path.open("ab") as file:
            file.write(csv_line(map(row.get, self._columns)))
        return fits
