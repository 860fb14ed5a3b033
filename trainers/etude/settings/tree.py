"""Settings as they were written: dicts and lists whose keys and scalars remember where they stand.

Scalars stay text until the schema says what they are, so `007` can be a name and `1e6` a whole number.
"""

import numbers
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn

from etude.errors import SettingsError
from etude.text.messages import printable

MAX_BYTES = 2**20
MAX_DEPTH = 50
_MAX_NODES = 100_000
_MAX_MISTAKES = 100
TOO_DEEP = f"The settings are nested more than {MAX_DEPTH} deep."
_TOO_MANY = f"The settings expand to more than {_MAX_NODES:,} nodes."

Tree = dict[str, Any]
Steps = tuple[str | int, ...]
Remarks = Iterator[tuple[Steps, str]]  # each with the path of the key that it is about


@dataclass(frozen=True)
class Place:
    source: str = ""
    folder: Path = Path()  # what a relative path written here starts from
    line: int = 0
    path: Steps = ()
    strict: bool = False  # an override, which has no claim to the leniency that ML-Agents' files need

    def below(self, step: str | int) -> "Place":
        return Place(self.source, self.folder, self.line, (*self.path, step), self.strict)

    def say(self, message: str) -> str:
        """The message, led by as much of the file, line and key as is known."""
        where = f"{self.source}:{self.line}" if self.line else self.source
        key = ".".join(shorten(str(step)) for step in self.path)
        return printable(": ".join(part for part in (where, key, message) if part))


def refuse(place: Place, message: str) -> NoReturn:
    """For a mistake after which no more can be read. A `Report` gathers the others."""
    raise SettingsError(place.say(message))


@dataclass
class Budget:
    """What has been read so far. A config and its bases share one, so that the limits hold for them all."""

    bytes: int = 0
    nodes: int = 0

    def spend(self, nodes: int, depth: int, place: Place) -> None:
        self.nodes += nodes
        if self.nodes > _MAX_NODES or depth > MAX_DEPTH:
            refuse(replace(place, path=()), TOO_DEEP if depth > MAX_DEPTH else _TOO_MANY)


class Text(str):
    """A key or scalar as it was typed. Only a `bare` one, with no quotes, may turn out to be another type."""

    place = Place()
    bare = False


def text_at(value: str, place: Place, *, bare: bool = False) -> Text:
    text = Text(value)
    text.place, text.bare = place, bare
    return text


def renamed(key: str, name: str) -> str:
    """A new key that messages still trace to the one that was written."""
    return text_at(name, key.place) if isinstance(key, Text) else name


def shorten(text: str) -> str:
    return text if len(text) <= 80 else f"{text[:77]}..."


def is_blank(value: object) -> bool:
    """Whether nothing, or null, was written after the key."""
    return value is None or (isinstance(value, Text) and value.bare and not value)


def section(value: object) -> Tree:
    """The keys of what should be a section. If it is not one, the schema says so later."""
    return value if isinstance(value, dict) else {}


def merged(base: Any, over: Any) -> Any:
    """`over` on top of `base`, section by section. Neither changes, since aliases share their parts."""
    if isinstance(base, dict) and isinstance(over, dict):
        kept = {key: value for key, value in base.items() if key not in over}
        return kept | {key: merged(base.get(key), value) for key, value in over.items()}
    return base if isinstance(base, dict) and over is not None and is_blank(over) else over


def place_of(tree: Any, path: Iterable[str | int] = ()) -> Place | None:
    """Where `path` was written or, failing that, the nearest section around it."""
    place = _own_place(tree)
    for step in path:
        if isinstance(tree, dict) and step in tree:
            key = next(key for key in tree if key == step)
            tree = tree[step]
            place = _own_place(key) or _own_place(tree) or place
        elif isinstance(tree, list) and isinstance(step, int) and step < len(tree):
            tree = tree[step]
            place = _own_place(tree) or place
        else:
            break
    return place


def _own_place(node: object) -> Place | None:
    if isinstance(node, dict):
        first = next((key.place for key in node if isinstance(key, Text)), None)
        return first and replace(first, path=first.path[:-1])
    return node.place if isinstance(node, Text) else None


def from_python(data: object, place: Place, budget: Budget | None = None) -> Any:
    """Python values as a tree, held to the same limits as a file."""
    spend = (budget or Budget()).spend

    def convert(value: object, place: Place) -> Any:
        spend(1, len(place.path), place)
        if value is None or isinstance(value, bool | Text):
            return value
        if isinstance(value, str | os.PathLike):
            return text_at(os.fsdecode(value), place)
        if isinstance(value, numbers.Real):  # NumPy's numbers too
            return int(value) if isinstance(value, numbers.Integral) else float(value)
        if isinstance(value, list | tuple):
            return [convert(item, place.below(index)) for index, item in enumerate(value)]
        if isinstance(value, Mapping):
            return {name(key, place): convert(item, place.below(str(key))) for key, item in value.items()}
        kind = type(value).__name__
        refuse(place, f"A {kind} cannot be saved with the run. Use numbers, text, lists and dicts.")

    def name(key: object, place: Place) -> Text:
        if isinstance(key, Text):
            return key
        return text_at(str(key), place.below(str(key)), bare=not isinstance(key, str))

    return convert(data, place)


@dataclass
class Report:
    """What there is to say about some settings, gathered so that it is all said together, and once."""

    errors: dict[str, Place] = field(default_factory=dict)
    warnings: dict[str, Place] = field(default_factory=dict)
    without_effect: set[str] = field(default_factory=set)
    is_saved: bool = False  # they are a checkpoint's, and were accepted when it was written

    def error(self, where: object, message: str) -> None:
        """Record a mistake at a Place, or wherever a key, scalar or section was written."""
        _record(self.errors, where, message)
        if len(self.errors) >= _MAX_MISTAKES:
            self.raise_errors()

    def warn(self, where: object, message: str) -> None:
        _record(self.warnings, where, message)

    def raise_errors(self) -> None:
        lines = in_order(self.errors)
        if len(lines) > 1:
            count = f"The first {len(lines)}" if len(lines) >= _MAX_MISTAKES else len(lines)
            raise SettingsError("\n  ".join([f"{count} mistakes in the settings:", *lines]))
        if lines:
            raise SettingsError(lines[0])


def _record(messages: dict[str, Place], where: object, message: str) -> None:
    place = where if isinstance(where, Place) else _own_place(where) or Place()
    messages[place.say(message)] = place


def in_order(messages: dict[str, Place]) -> list[str]:
    return sorted(messages, key=lambda message: (messages[message].source, messages[message].line))
