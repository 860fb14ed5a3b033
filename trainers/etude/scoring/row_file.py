"""A .csv or .jsonl file of any length, which appears whole or not at all."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

from etude.errors import EtudeError
from etude.runs.files import replacing
from etude.runs.rows import Row, csv_line
from etude.scoring.places import nearest_folder

FORMATS = (".csv", ".jsonl")


class RowFile:
    """Rows wait in a nameless file beside it, since a CSV's header must hold keys that come late."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._keys: dict[str, None] = {}
        with self._writing():
            self._spool = TemporaryFile(dir=nearest_folder(path))  # noqa: SIM115  see `close`

    def add(self, row: Row) -> None:
        self._keys |= dict.fromkeys(row)
        with self._writing():
            self._spool.write(f"{json.dumps(row)}\n".encode())

    def save(self) -> None:
        with self._writing():
            self._spool.seek(0)
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(self.path) as file:
                if self.path.suffix.lower() == ".jsonl":
                    shutil.copyfileobj(self._spool, file)
                else:
                    file.write(csv_line(self._keys))
                    file.writelines(csv_line(map(json.loads(line).get, self._keys)) for line in self._spool)

    def close(self) -> None:
        with suppress(OSError):  # a full disk, which `add` or `save` has reported
            self._spool.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise EtudeError(f"Cannot write {self.path}: {error.strerror}. Choose another place.") from error
