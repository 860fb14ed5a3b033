"""The table of `etude compare`, for a terminal or a document."""

import math
from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len
from rich.text import Text

from etude.runs.rows import csv_line
from etude.text.markup import latex_table, markdown_table
from etude.text.messages import printable

Rows = Sequence[dict[str, Any]]

_NAMES = {"environment": "Environment", "behavior": "Behavior", "label": "Label"}


def table(rows: Rows, baseline: str | None) -> Text:
    """A row is one line. In a narrow terminal, rich's tables would fold the labels to a few letters."""
    cells, labels = _cells(rows, baseline)
    cells = [list(map(printable, row)) for row in cells]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, column: int) -> str:
        room = " " * (widths[column] - cell_len(cell))
        return cell + room if column < labels else room + cell

    heading, *body = ("  ".join(map(padded, row, range(len(row)))) for row in cells)
    return Text.assemble((heading, "bold"), *(f"\n{line}" for line in body))


def document(rows: Rows, baseline: str | None, form: str | None) -> bytes:
    """CSV is for programs, and has every key and digit."""
    if form == "csv":
        return b"".join(map(csv_line, [rows[0], *(row.values() for row in rows)]))
    return (latex_table if form == "latex" else markdown_table)(*_cells(rows, baseline)).encode()


def _cells(rows: Rows, baseline: str | None) -> tuple[list[list[str]], int]:
    """The headings and the rows, in the columns that have something to say; and how many hold names."""
    names = [key for key in _NAMES if key == "label" or any(row.get(key) for row in rows)]
    has_threshold = any(row["reached"] is not None for row in rows)
    longest = max(row["seconds_to_threshold"] or 0 for row in rows)
    sizes: dict[object, float] = {}
    for row in rows:
        facet = row["environment"], row.get("behavior")
        sizes[facet] = max(sizes.get(facet, 0), abs(row["mean"] or 0))

    def columns(row: dict[str, Any]) -> dict[str, str]:
        form = _four_digits(sizes[row["environment"], row.get("behavior")])
        cells = {_NAMES[key]: row[key] or "" for key in names} | {"n": str(row["n"])}
        cells |= {"Mean": _cell(row["mean"], form), "IQM": _cell(row["iqm"], form)}
        ends = "-" if row["low"] is None else f"{row['low']:{form}} to {row['high']:{form}}"
        cells["95% bootstrap"] = ends
        if has_threshold:
            cells["Reached"] = _cell(row["reached"], "")
            cells["Steps"] = _cell(row["steps_to_threshold"], ",.0f")
            cells["Seconds"] = _cell(row["seconds_to_threshold"], ",.0f" if longest >= 100 else ".2f")
        if baseline is not None:
            chance = _cell(row["probability_of_improvement"], ".2f")
            cells["P(better)"] = "baseline" if row["label"] == baseline else chance
        return cells

    body = list(map(columns, rows))
    return [list(body[0]), *(list(cells.values()) for cells in body)], len(names)


def _four_digits(size: float) -> str:
    """One format for numbers up to this size, so that their points line up."""
    power = math.floor(math.log10(size or 1))
    return f"z,.{max(0, 3 - power)}f" if -5 < power < 9 else ".3e"


def _cell(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)
