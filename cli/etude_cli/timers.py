"""timers.json as a table."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.table import Table
from rich.text import Text

from etude_cli import answers

_BAR_WIDTH = 20
_WORTH_A_ROW = 0.005  # of the whole; for time that no child accounts for


def timer_table(tree: Mapping[str, Any]) -> Table:
    """Where the time went, from a tree of `total`, `count`, `self` and `children`."""
    numeric = ("Seconds", "Calls", "Share")
    table = answers.table("Timer", *numeric, numeric=numeric)
    table.add_column(no_wrap=True, overflow="crop")
    whole = tree["total"]
    for depth, name, seconds, calls in _parts(tree, whole, 0):
        share = seconds / whole if whole else 0
        table.add_row(
            answers.plain("  " * depth + name),
            f"{seconds:,.2f}",
            "" if calls is None else f"{calls:,}",
            f"{share:.0%}",
            Text("━" * round(min(share, 1) * _BAR_WIDTH), style="cyan"),
            style="dim" if depth else None,
        )
    table.add_row("total", f"{whole:,.2f}", style="bold")
    return table


def _parts(node: Mapping[str, Any], whole: float, depth: int) -> Iterator[tuple[int, str, float, int | None]]:
    children = node.get("children") or {}
    for name, child in children.items():
        yield depth, name, child["total"], child["count"]
        yield from _parts(child, whole, depth + 1)
    if children and node["self"] > _WORTH_A_ROW * whole:
        yield depth, "(other)", node["self"], None
