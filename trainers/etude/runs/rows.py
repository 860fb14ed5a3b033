"""Result rows as lines of JSON and of CSV."""

import csv
import io
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic_core import from_json

Row = dict[str, Any]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_CSV_WORDS = {"": None, "True": True, "False": False}
_BLOCK = 1 << 14  # bytes


def parse_row(line: bytes) -> Row | None:
    """The row on a line of result.json; None if the line is torn or damaged."""
    try:
        row = from_json(line, cache_strings="keys")  # three times as fast as `json`
    except ValueError:
        try:
            row = json.loads(line)  # which also takes a BOM, and the lone surrogates that it writes
        except (ValueError, RecursionError):
            return None
    return row if isinstance(row, dict) else None


def read_lines(path: Path) -> Iterator[bytes]:
    if path.is_file():
        with path.open("rb") as file:
            yield from file


def read_lines_backwards(path: Path) -> Iterator[bytes]:
    """The lines from last to first, reading no more of the file than is asked for."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        end, first = file.seek(0, os.SEEK_END), b""
        while end:
            start = file.seek(max(0, end - max(_BLOCK, len(first))))
            first, *whole = (file.read(end - start) + first).split(b"\n")
            yield from filter(None, reversed(whole))
            end = start
        yield first


def read_rows(path: Path) -> Iterator[Row]:
    """The whole rows of a result.json, which may be missing, torn or still growing."""
    return (row for row in map(parse_row, read_lines(path)) if row is not None)


def read_csv(path: Path) -> Iterator[Row]:
    """The whole rows of a progress.csv."""
    if not path.is_file():
        return
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        # A last line with no ending may stop in the middle of a number.
        lines = csv.reader(line for line in file if line.endswith(("\n", "\r")))
        header = next(lines, [])
        for cells in lines:
            if len(cells) == len(header):
                yield dict(zip(header, map(_value, cells), strict=True))


def csv_line(values: Iterable[object]) -> bytes:
    """One line of CSV, in which no text is a formula to a spreadsheet."""
    line = io.StringIO()
    csv.writer(line).writerow(map(_cell, values))
    return line.getvalue().encode(errors="backslashreplace")


def through_csv(text: str) -> object:
    """What `read_csv` makes of a text that was written. `007` comes back as a number."""
    return _value(str(_cell(text)))


def _cell(value: object) -> object:
    if isinstance(value, str) and value.lstrip(" \n").startswith(_FORMULA_STARTS):
        return f"'{value}"
    return json.dumps(value) if isinstance(value, list | dict) else value


def _value(cell: str) -> object:
    if cell in _CSV_WORDS:
        return _CSV_WORDS[cell]
    if "_" in cell:  # Python would read the trial id 12345_00000 as a number
        return cell
    try:
        return int(cell) if cell.lstrip("-").isdecimal() else float(cell)
    except ValueError:
        return cell


def row_owner(row: Mapping[str, Any], behaviors: Sequence[str]) -> str:
    """The behavior that a row is about. It is the first, if a callback has changed the row's `behavior`."""
    return name if (name := row.get("behavior", "")) in behaviors else behaviors[0]
