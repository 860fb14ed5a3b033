"""Printing a command's answer: tables for people, JSON for programs."""

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from etude.text.messages import printable


def is_terminal() -> bool:
    return sys.stdout.isatty()


def has_colour() -> bool:
    console = Console()
    return console.color_system is not None and not console.no_color


def width() -> int:
    return Console().width


def screen(stderr: bool = False) -> Console:
    """A console on which users' text stays text."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def show(*parts: RenderableType, wrap: bool = True, stderr: bool = False) -> None:
    """Without `wrap`, each row of a table is one line, however long."""
    console = screen(stderr)
    if not wrap:
        console.width = 1_000_000
    with console.capture() as captured:  # rich would answer a closed pipe with its own exit status
        for part in parts:
            console.print(part)
    lines = "\n".join(line.rstrip() for line in captured.get().splitlines())
    text = lines.encode(console.encoding, errors="replace").decode(console.encoding)
    click.echo(text, err=stderr, color=True)


def spaced(parts: Iterable[RenderableType | None]) -> list[RenderableType]:
    """Those that there are, with a blank line between each and the next."""
    return [it for part in parts if part is not None for it in ("", part)][1:]


def show_json(answer: dict[str, Any]) -> None:
    """One line of strict JSON. Settings may hold infinities and dates, which become text."""
    strict = json.loads(json.dumps(answer, default=str, skipkeys=True), parse_constant=str)
    click.echo(json.dumps(strict))


def show_path(path: Path) -> None:
    """A program gets the path's exact bytes, a terminal nothing that it would obey."""
    click.echo(printable(str(path)) if is_terminal() else os.fsencode(path))


def plain(value: object, style: str = "") -> Text:
    return Text(printable(str(value)), style=style)


def table(*columns: str, numeric: tuple[str, ...] = ()) -> Table:
    result = Table(box=None, pad_edge=False, header_style="bold")
    for name in columns:
        is_number = name in numeric
        result.add_column(name, justify="right" if is_number else "left", no_wrap=is_number, overflow="fold")
    return result


def status(name: str) -> Text:
    colours = {
        "running": "cyan",
        "finished": "green",
        "interrupted": "yellow",
        "failed": "red",
        "killed": "red",
    }
    return Text(name, style=colours.get(name, "dim"))
