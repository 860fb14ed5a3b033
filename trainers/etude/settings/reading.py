"""Turning a YAML or JSON file into a tree, within limits. Nothing here knows the schema."""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import yaml

from etude.errors import SettingsError
from etude.settings.tree import (
    MAX_DEPTH,
    MAX_NODES,
    TOO_DEEP,
    TOO_MANY,
    Place,
    Report,
    Text,
    Tree,
    is_blank,
    text_at,
)

MAX_BYTES = 2**20
NULLS = {"null", "Null", "NULL", "~"}

_CHARACTERS_PER_NODE = 100  # so that aliases cannot multiply one long text without limit
_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_BETWEEN_NODES = (yaml.StreamStartEvent, yaml.StreamEndEvent, yaml.DocumentStartEvent, yaml.DocumentEndEvent)
_CORE = "tag:yaml.org,2002:"
_PLAIN_TAGS = {None, "!", *(_CORE + name for name in ("str", "int", "float", "bool", "null", "seq", "map"))}
_SMART_QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb"
_LOOKALIKES = re.compile(f"[{_SMART_QUOTES}\u00a0\u200b\u3000\uff1a\u2013\u2014]")
_PASTED = re.compile(f"^[{_SMART_QUOTES}\u00a0\u200b\u3000]|(?<=:)\u00a0|[\u00a0\u200b\u3000]$")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"(\s*:)?')


@dataclass(frozen=True)
class Document:
    tree: Any
    anchor_holders: frozenset[str] = frozenset()  # top-level keys that hold an anchor which is in use


def read_file(path: Path, report: Report) -> Document:
    place = Place(str(path), path.parent)
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise SettingsError(place.say(f"Cannot read this file: {reason}.")) from error
    return read_bytes(data, place, report, as_json=path.suffix.lower() == ".json")


def read_bytes(data: bytes, place: Place, report: Report, *, as_json: bool = False) -> Document:
    if len(data) > MAX_BYTES:
        _refuse(place, "The file is larger than 1 MiB, the limit for settings.")
    if as_json:
        return Document(_read_json(data, place, report))
    try:
        text = yaml.reader.Reader(data).prefix(len(data)).removesuffix("\0")
    except yaml.reader.ReaderError as error:
        if error.encoding != "unicode":
            _refuse_byte(data, error.position, place)
        _refuse(
            place,
            f"The character U+{error.character:04X} at position {error.position} is not allowed in YAML. "
            "Remove it, and save the file with the UTF-8 encoding.",
        )
    return read_yaml(text, place, report)


def read_yaml(text: str, place: Place, report: Report) -> Document:
    try:
        return _Composer(yaml.parse(text, _PARSER), place, report).document()
    except yaml.MarkedYAMLError as error:
        line, message = _syntax_error(error, text)
        _refuse(_on_line(place, line), message)
    except (yaml.YAMLError, UnicodeError) as error:
        _refuse(place, f"Not valid YAML: {' '.join(str(error).split())}.")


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
        if odd := _LOOKALIKES.search(line):
            return mark.line, _pasted(odd[0])
    context = f" {error.context} that starts on line {marks[-1].line + 1}" if len(marks) > 1 else ""
    return marks[0].line, (
        f"Not valid YAML at column {marks[0].column + 1}: {error.problem}{context}. "
        "Check the indentation, colons, brackets and quotes."
    )


def _on_line(place: Place, index: int) -> Place:
    """A file's place on a line counted from 0. The value of a `--set` has no lines."""
    return (
        place if place.path and not place.line else Place(place.source, place.folder, index + 1, place.path)
    )


def _refuse(place: Place, message: str) -> NoReturn:
    raise SettingsError(place.say(message))


def _refuse_byte(data: bytes, position: int, place: Place) -> NoReturn:
    _refuse(
        replace(place, line=data.count(b"\n", 0, position) + 1),
        f"The byte at position {position} cannot be decoded. Save the file with the UTF-8 encoding.",
    )


def _pasted(character: str) -> str:
    if character in _SMART_QUOTES:
        return f'{character} is a "smart" (curly) quote. Type a straight quote instead, or none.'
    name = unicodedata.name(character).lower()
    return f"This line has a pasted {name} (U+{ord(character):04X}). Type it again with plain characters."


def _add(mapping: Tree, seen: dict[str, int], key: Text, value: object, report: Report) -> None:
    if key in seen:
        lines = f", on line {seen[key]} and on line {key.place.line}" if seen[key] else ""
        report.error(key, f"Duplicate key: it is given twice{lines}. Keep one.")
    else:
        seen[key] = key.place.line
        mapping[key] = value


class _Composer:
    """Builds the tree from the parser's events, so that a limit stops the work as soon as it is passed."""

    def __init__(self, events: Iterator[Any], place: Place, report: Report) -> None:
        self.events, self.start, self.report = events, place, report
        self.anchors: dict[str, tuple[Any, int, int, Place]] = {}  # value, size, height, place
        self.holders: set[str] = set()
        self.nodes = 0
        self.deepest = 0

    def document(self) -> Document:
        tree = None
        for event in self.events:
            if not isinstance(event, _BETWEEN_NODES):
                value = self.node(event, self.start)
                if not is_blank(value):
                    if tree is not None:
                        _refuse(
                            _on_line(self.start, event.start_mark.line),
                            "A second document starts here. Remove the '---'.",
                        )
                    tree = value
        return Document(tree, frozenset(self.holders))

    def count(self, nodes: int, depth: int, place: Place) -> None:
        self.nodes += nodes
        self.deepest = max(self.deepest, depth)
        if self.nodes > MAX_NODES or depth > MAX_DEPTH:
            _refuse(replace(place, path=()), TOO_DEEP if depth > MAX_DEPTH else TOO_MANY)

    def node(self, event: Any, place: Place) -> Any:
        place, depth = _on_line(place, event.start_mark.line), len(place.path)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                _refuse(
                    place, f"The alias *{event.anchor} needs an anchor &{event.anchor} that ends before it."
                )
            value, size, height, origin = self.anchors[event.anchor]
            self.count(size, depth + height, place)
            self.holders.update(map(str, origin.path[:1]))
            return value
        if event.tag not in _PLAIN_TAGS:
            self.report.error(place, f"The tag {event.tag.replace(_CORE, '!!')} is not supported. Remove it.")
        nodes_before, deepest_before, self.deepest = self.nodes, self.deepest, 0
        if isinstance(event, yaml.ScalarEvent):
            self.count(1 + len(event.value) // _CHARACTERS_PER_NODE, depth, place)
            value = self.scalar(event, place)
        else:
            self.count(1, depth + 1, place)
            value = self.mapping(place) if isinstance(event, yaml.MappingStartEvent) else self.sequence(place)
        if event.anchor:
            self.anchors[event.anchor] = value, self.nodes - nodes_before, self.deepest - depth, place
        self.deepest = max(self.deepest, deepest_before)
        return value

    def scalar(self, event: Any, place: Place) -> Text | None:
        bare = event.tag != _CORE + "str" and (not event.style or event.tag is not None)
        if bare and (odd := _PASTED.search(event.value)):
            _refuse(place, _pasted(odd[0]))
        return None if bare and event.value in NULLS else text_at(event.value, place, bare=bare)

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
                _refuse(
                    _on_line(place, event.start_mark.line), "A key must be a name, not a list or a section."
                )
            bare = name is None or name.bare
            name = getattr(event, "value", "null") if name is None else str(name)
            key = text_at(name, _on_line(place, event.start_mark.line).below(name), bare=bare)
            value = self.node(next(self.events), key.place)
            if key == "<<" and key.bare:
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        _refuse(key.place, "A merge key takes a section, or a list of them.")
                    inherited |= {name: item for name, item in source.items() if name not in inherited}
            elif is_blank(value) and isinstance(previous, Text) and _is_split_number(previous, key):
                message = (
                    f"'{previous},{key}' has a comma. Write a decimal point, and no thousands separator."
                )
                self.report.error(previous, message)
            else:
                _add(own, seen, key, value, self.report)
            previous = value
        return {key: value for key, value in inherited.items() if key not in own} | own


def _is_split_number(value: Text, key: Text) -> bool:
    """To YAML, `{gamma: 0,99}` is a gamma of 0 and a key named 99."""
    return value.place.line == key.place.line and bool(re.fullmatch(r"[-+]?\d+,\d[\de+-]*", f"{value},{key}"))


def _read_json(data: bytes, start: Place, report: Report) -> Any:
    def number(digits: str) -> Text:
        return text_at(digits, start, bare=True)

    try:
        text = data.decode(json.detect_encoding(data))
        parsed = json.loads(text, object_pairs_hook=tuple, parse_int=number, parse_float=number)
    except UnicodeDecodeError as error:
        _refuse_byte(data, error.start, start)
    except json.JSONDecodeError as error:
        odd = _LOOKALIKES.match(error.doc, error.pos)
        message = f"Not valid JSON at column {error.colno}: {error.msg}."
        message = _pasted(odd[0]) if odd else f"{message} JSON allows no comments, fences or trailing commas."
        _refuse(replace(start, line=error.lineno), message)
    except RecursionError:
        _refuse(start, TOO_DEEP)
    key_lines = _json_key_lines(text)
    nodes = 0

    def convert(value: Any, place: Place) -> Any:
        nonlocal nodes
        nodes += 1
        if nodes > MAX_NODES or len(place.path) > MAX_DEPTH:
            _refuse(replace(place, path=()), TOO_MANY if nodes > MAX_NODES else TOO_DEEP)
        if isinstance(value, list):
            return [convert(item, place.below(index)) for index, item in enumerate(value)]
        if isinstance(value, tuple):
            mapping: Tree = {}
            seen: dict[str, int] = {}
            for name, item in value:
                key = text_at(name, replace(place, line=next(key_lines)).below(name))
                _add(mapping, seen, key, convert(item, key.place), report)
            return mapping
        return text_at(value, place, bare=isinstance(value, Text)) if isinstance(value, str) else value

    return convert(parsed, start)


def _json_key_lines(text: str) -> Iterator[int]:
    """The line of each key of valid JSON, in order. The `json` module does not keep them."""
    line, position = 1, 0
    for string in _JSON_STRING.finditer(text):
        if string[1]:
            line += text.count("\n", position, string.start())
            position = string.start()
            yield line
