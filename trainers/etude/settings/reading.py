"""Turning a file into a tree, within limits and with no schema: YAML here, JSON in `json_reading`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from etude.errors import SettingsError
from etude.settings import variables
from etude.settings.json_reading import read_json
from etude.settings.syntax import LOOKALIKES, PASTED, add_key, refuse_byte, say_pasted
from etude.settings.tree import (
    MAX_BYTES,
    TOO_DEEP,
    Budget,
    Place,
    Report,
    Text,
    Tree,
    is_blank,
    refuse,
    shorten,
    text_at,
)

_NULLS = {"null", "Null", "NULL", "~"}

_CHARACTERS_PER_NODE = 100  # so that aliases cannot multiply one long text without limit
_NEEDS_PARSING = ("[", "{", "'", '"', "\u2018", "\u201c")
_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_BETWEEN_NODES = (yaml.StreamStartEvent, yaml.StreamEndEvent, yaml.DocumentStartEvent, yaml.DocumentEndEvent)
_CORE = "tag:yaml.org,2002:"
_PLAIN_TAGS = {None, "!", *(_CORE + name for name in ("str", "int", "float", "bool", "null", "seq", "map"))}


@dataclass(frozen=True)
class Document:
    tree: Any
    anchor_holders: frozenset[str] = frozenset()  # top-level keys that hold an anchor which is in use


def read_file(path: Path, report: Report) -> Document:
    place = Place(str(path), path.parent)
    return read_bytes(
        file_bytes(path, place), place, report, Budget(), as_json=path.suffix.lower() == ".json"
    )


def file_bytes(path: Path, place: Place, name: str = "this file") -> bytes:
    """Enough of a file to tell that it is too large."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise SettingsError(place.say(f"Cannot read {name}: {reason}.")) from error


def read_bytes(
    data: bytes, place: Place, report: Report, budget: Budget, *, as_json: bool = False
) -> Document:
    if len(data) > MAX_BYTES:
        refuse(place, "The file is larger than 1 MiB, the limit for settings.")
    budget.bytes += len(data)
    if budget.bytes > MAX_BYTES:
        refuse(
            place, "With this file, the config and its bases are larger than 1 MiB, the limit for settings."
        )
    if as_json:
        return Document(read_json(data, place, report, budget))
    try:
        text = yaml.reader.Reader(data).prefix(len(data)).removesuffix("\0")
    except yaml.reader.ReaderError as error:
        if error.encoding != "unicode":
            refuse_byte(data, error.position, place)
        refuse(
            place,
            f"The character U+{error.character:04X} at position {error.position} is not allowed in YAML. "
            "Remove it, and save the file with the UTF-8 encoding.",
        )
    return _Composer(text, place, report, budget).document()


def read_yaml(text: str, place: Place, report: Report) -> Document:
    return _Composer(text, place, report, Budget()).document()


def read_value(text: str, place: Place, report: Report) -> Any:
    """A value that stands alone, as after `--set`. Only brackets, quotes and `!env` make it YAML."""
    if text.startswith((*_NEEDS_PARSING, f"{variables.TAG} ")):
        return read_yaml(text, place, report).tree
    return _bare(text, place)


def _bare(text: str, place: Place) -> Text | None:
    return None if text in _NULLS else text_at(text, place, bare=True)


def _syntax_error(error: yaml.MarkedYAMLError, text: str) -> tuple[int, str]:
    """The line, from 0, and the likely cause, where the parser names only the symptom."""
    marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
    if "nesting depth" in str(error.problem):  # the parser looks ahead, and can reach its own limit first
        return marks[0].line, TOO_DEEP
    lines = text.splitlines()
    for mark in marks:
        line = "".join(lines[mark.line : mark.line + 1]).split(" #")[0]
        if "\t" in line[: mark.column + 1]:
            return mark.line, "YAML cannot indent with a tab. Use spaces."
        if line.startswith("```"):
            return mark.line, "This is a Markdown code fence, pasted with the settings. Remove it."
        if odd := LOOKALIKES.search(line):
            return mark.line, say_pasted(odd[0])
        if line[mark.column - 1 : mark.column + 1] == "${":
            return mark.line, 'Inside brackets a variable needs quotes, as in !env "${NAME}".'
    context = f" {error.context} that starts on line {marks[-1].line + 1}" if len(marks) > 1 else ""
    return marks[0].line, (
        f"Not valid YAML at column {marks[0].column + 1}: {error.problem}{context}. "
        "Check the indentation, colons, brackets and quotes."
    )


class _Composer:
    """Builds the tree from the parser's events, so that a limit stops the work as soon as it is passed."""

    def __init__(self, text: str, place: Place, report: Report, budget: Budget, filled: bool = False) -> None:
        """A `filled` text is what `!env` gave. It has the line of that tag, and is not filled in again."""
        self.text, self.start, self.report, self.budget, self.filled = text, place, report, budget, filled
        self.events: Iterator[Any] = yaml.parse(text, _PARSER)
        self.anchors: dict[str, tuple[Any, int, int, Place]] = {}  # value, size, height, place
        self.holders: set[str] = set()
        self.deepest = 0

    def document(self) -> Document:
        try:
            return Document(self.root(), frozenset(self.holders))
        except yaml.MarkedYAMLError as error:
            line, message = _syntax_error(error, self.text)
            origin = f"!env gave '{shorten(self.text)}'. " if self.filled else ""
            refuse(self.on_line(self.start, line), origin + message)
        except (yaml.YAMLError, UnicodeError) as error:
            refuse(self.start, f"Not valid YAML: {' '.join(str(error).split())}.")

    def on_line(self, place: Place, index: int) -> Place:
        """A file's place on a line counted from 0. The value of a `--set` has no lines."""
        if self.filled or (place.path and not place.line):
            return place
        return Place(place.source, place.folder, index + 1, place.path)

    def root(self) -> Any:
        tree = None
        for event in self.events:
            if not isinstance(event, _BETWEEN_NODES):
                value = self.node(event, self.start)
                if not is_blank(value):
                    if tree is not None:
                        refuse(
                            self.on_line(self.start, event.start_mark.line),
                            "A second document starts here. Remove the '---'.",
                        )
                    tree = value
        return tree

    def count(self, nodes: int, depth: int, place: Place) -> None:
        self.deepest = max(self.deepest, depth)
        self.budget.spend(nodes, depth, place)

    def node(self, event: Any, place: Place) -> Any:
        place, depth = self.on_line(place, event.start_mark.line), len(place.path)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                refuse(
                    place, f"The alias *{event.anchor} needs an anchor &{event.anchor} that ends before it."
                )
            value, size, height, origin = self.anchors[event.anchor]
            self.count(size, depth + height, place)
            self.holders.update(map(str, origin.path[:1]))
            return value
        fills = event.tag == variables.TAG and isinstance(event, yaml.ScalarEvent) and not self.filled
        if event.tag not in _PLAIN_TAGS and not fills:
            self.report.error(place, _say_unsupported(event.tag))
        nodes_before, deepest_before, self.deepest = self.budget.nodes, self.deepest, 0
        if isinstance(event, yaml.ScalarEvent):
            self.count(1 + len(event.value) // _CHARACTERS_PER_NODE, depth, place)
            value = self.fill(event.value, place) if fills else self.scalar(event, place)
        else:
            self.count(1, depth + 1, place)
            value = self.mapping(place) if isinstance(event, yaml.MappingStartEvent) else self.sequence(place)
        if event.anchor:
            self.anchors[event.anchor] = value, self.budget.nodes - nodes_before, self.deepest - depth, place
        self.deepest = max(self.deepest, deepest_before)
        return value

    def scalar(self, event: Any, place: Place) -> Text | None:
        bare = event.tag != _CORE + "str" and (not event.style or event.tag is not None)
        if bare and (odd := PASTED.search(event.value)):
            refuse(place, say_pasted(odd[0]))
        if event.tag in _PLAIN_TAGS and not self.filled:
            variables.warn_if_untagged(event.value, place, self.report)
        return _bare(event.value, place) if bare else text_at(event.value, place)

    def fill(self, template: str, place: Place) -> Any:
        if odd := PASTED.search(template):
            refuse(place, say_pasted(odd[0]))
        pieces, length = [], 0
        for piece in variables.filled_in(template, place):
            self.count((length % _CHARACTERS_PER_NODE + len(piece)) // _CHARACTERS_PER_NODE, 0, place)
            pieces.append(piece)
            length += len(piece)
        text = "".join(pieces).strip()
        if not text.startswith(_NEEDS_PARSING):
            return _bare(text, place)
        inner = _Composer(text, place, self.report, self.budget, filled=True)
        value = inner.document().tree
        self.deepest = max(self.deepest, inner.deepest)
        return value

    def children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def sequence(self, place: Place) -> list[Any]:
        return [self.node(event, place.below(index)) for index, event in enumerate(self.children())]

    def mapping(self, place: Place) -> Tree:
        own: Tree = {}
        inherited: Tree = {}
        seen: dict[str, int] = {}
        previous = None
        for event in self.children():
            name = self.node(
                event, place.below("?") if isinstance(event, yaml.CollectionStartEvent) else place
            )
            if isinstance(name, dict | list):
                refuse(
                    self.on_line(place, event.start_mark.line),
                    "A key must be a name, not a list or a section.",
                )
            bare = name is None or name.bare
            name = getattr(event, "value", "null") if name is None else str(name)
            key = text_at(name, self.on_line(place, event.start_mark.line).below(name), bare=bare)
            value = self.node(next(self.events), key.place)
            if key == "<<" and key.bare:
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        refuse(key.place, "A merge key takes a section, or a list of them.")
                    inherited |= {name: item for name, item in source.items() if name not in inherited}
            elif is_blank(value) and isinstance(previous, Text) and _is_split_number(previous, key):
                message = (
                    f"'{previous},{key}' has a comma. Write a decimal point, and no thousands separator."
                )
                self.report.error(previous, message)
            else:
                add_key(own, seen, key, value, self.report)
            previous = value
        return {key: value for key, value in inherited.items() if key not in own} | own


def _say_unsupported(tag: str) -> str:
    if tag.lower().lstrip("!").removeprefix(_CORE) == "env":
        return 'Write this tag in the file, in lower case and before a single value, as in !env "${NAME}".'
    advice = "To build on another file, use 'extends'." if tag == "!include" else "Remove it."
    return f"The tag {tag.replace(_CORE, '!!')} is not supported. {advice}"


def _is_split_number(value: Text, key: Text) -> bool:
    """To YAML, `{gamma: 0,99}` is a gamma of 0 and a key named 99."""
    return value.place.line == key.place.line and bool(re.fullmatch(r"[-+]?\d+,\d[\de+-]*", f"{value},{key}"))
