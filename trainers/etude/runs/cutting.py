"""Bringing result.json back to a checkpoint. Whatever that takes out of any result file is set aside."""

import csv
import json
import logging
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from etude.runs.files import replacing, sync_file, unused
from etude.runs.folder import RunFolder
from etude.runs.rows import Row, parse_row, read_csv, read_lines, read_rows, row_owner, through_csv

log = logging.getLogger(__name__)

_STEPS = "timesteps_total"
_IN_SOME_ROWS = ("evaluation/", "info/")  # where an empty cell means that the row lacks the key


def cut_back(
    folder: RunFolder,
    behaviors: Sequence[str],
    rows: int,
    is_later: Callable[[Row], bool],
    copies: Iterable[Path],
) -> int:
    """Keep the first `rows` rows, and return how many of them there are. `copies` also hold the rows.

    Counting is not enough: if a line is damaged or missing, a later row would move up into its place.
    """
    kept, cut = 0, []
    with replacing(folder.results) as file:
        for line in read_lines(folder.results):
            row = parse_row(line)
            if kept < rows and row is not None and not is_later(row):
                file.write(line.rstrip() + b"\n")
                kept += 1
            elif line.strip():
                cut.append(line.rstrip() + b"\n")
        if cut:
            with _aside(folder, "rows.jsonl").open("ab") as aside:
                aside.writelines(cut)
                sync_file(aside)
    if kept == rows:
        return kept
    for path in filter(Path.is_file, copies):
        # TensorBoard reads any file with "tfevents" in its name.
        shutil.copyfile(path, unused(_aside(folder, path.name.replace("tfevents.", ""))))
    recovered = _recover(folder, behaviors, rows - kept, is_later)
    log.warning(
        "%s holds only %d of the %d rows written before the checkpoint. %d were taken from %s, and what the "
        "result files held is in %s.",
        *(folder.results, kept, rows, recovered, folder.progress.name, folder.rows_set_aside),
    )
    return kept + recovered


def _recover(folder: RunFolder, behaviors: Sequence[str], most: int, is_later: Callable[[Row], bool]) -> int:
    """Add the rows that only progress.csv has."""
    rows = list(read_rows(folder.results))
    if any(_steps(row) is None for row in rows):  # a callback has taken away what rows are told apart by
        return 0
    known = {(row_owner(row, behaviors), _steps(row)) for row in rows}
    found: list[Row] = []
    with suppress(csv.Error):
        earlier = (row for row in _rows_of_table(folder, behaviors) if not is_later(row))
        for row in earlier:
            if len(found) < most and (row_owner(row, behaviors), _steps(row)) not in known:
                found.append(row)
    with replacing(folder.results) as file:
        for row in sorted([*rows, *found], key=lambda row: row[_STEPS]):
            file.write(f"{json.dumps(row)}\n".encode())
    return len(found)


def _rows_of_table(folder: RunFolder, behaviors: Sequence[str]) -> Iterator[Row]:
    """As result.json had them."""
    names = {through_csv(name): name for name in behaviors}
    for row in read_csv(folder.progress):
        if row.get("behavior") in names:
            row["behavior"] = names[row["behavior"]]
        if _steps(row) is not None:
            yield {key: it for key, it in row.items() if it is not None or not key.startswith(_IN_SOME_ROWS)}


def _steps(row: Row) -> float | None:
    steps = row.get(_STEPS)
    return steps if isinstance(steps, int | float) else None


def _aside(folder: RunFolder, name: str) -> Path:
    folder.rows_set_aside.mkdir(parents=True, exist_ok=True)
    return folder.rows_set_aside / name
