"""A run's results, one row at a time, whichever program wrote them."""

import csv
import logging
from collections.abc import Iterator
from pathlib import Path

from etude.analysis import tune
from etude.runs.folder import RunFolder
from etude.runs.rows import Row, parse_row, read_csv, read_lines, read_lines_backwards

log = logging.getLogger(__name__)


def read_results(path: Path, newest_first: bool = False) -> Iterator[Row]:
    """The rows in a run's folder. A line that is torn or damaged is skipped."""
    folder = RunFolder(path)
    try:
        rows = _stored_rows(folder, newest_first)
        yield from map(tune.translate, rows) if tune.is_trial(folder) else rows
    except (OSError, csv.Error) as error:
        log.warning("Cannot read the results of %s: %s", path, error)


def last_result(path: Path) -> Row:
    """Empty if there is none yet."""
    return next(read_results(path, newest_first=True), {})


def _stored_rows(folder: RunFolder, newest_first: bool) -> Iterator[Row]:
    lines = (read_lines_backwards if newest_first else read_lines)(folder.results)
    rows = filter(None, map(parse_row, lines))
    if first := next(rows, None):
        yield first
        yield from rows
    else:
        rows_of_csv = read_csv(folder.progress)
        yield from reversed(list(rows_of_csv)) if newest_first else rows_of_csv
