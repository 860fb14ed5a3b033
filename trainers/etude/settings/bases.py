"""Reading a config together with the files that it `extends`."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from etude.settings.reading import Document, file_bytes, read_bytes
from etude.settings.tree import (
    MAX_DEPTH,
    Budget,
    Place,
    Report,
    Text,
    Tree,
    from_python,
    is_blank,
    place_of,
    refuse,
)
from etude.settings.typed_file import TypedFile
from etude.settings.values import described, expected
from etude.text.messages import did_you_mean

EXTENDS = "extends"
_MAX_FILES = 100

Config = str | os.PathLike[str] | bytes | Mapping[str, Any] | None
Adjustment = Callable[[Path, Tree], Tree]


class Layer(NamedTuple):
    """One file's own keys."""

    document: Document
    place: Place
    file: TypedFile | None  # None for a dict


def read_layers(config: Config, report: Report, adjust: Adjustment | None = None) -> list[Layer]:
    """The config, after its bases. A file that several others extend comes once, before the first of them."""
    reader = _Reader(report, adjust)
    if config is None or isinstance(config, Mapping):
        reader.add(Layer(Document(from_python(config or {}, Place(), reader.budget)), Place(), None), {})
    elif isinstance(config, bytes):
        reader.add(reader.parse(config, Place("<stdin>"), None), {})
    else:
        path, place = Path(config), Place(os.fspath(config), Path(config).parent)
        layer = reader.parse(file_bytes(path, place), place, path)
        reader.add(layer, {os.path.realpath(path): place.source})
    return reader.layers


class _Reader:
    def __init__(self, report: Report, adjust: Adjustment | None) -> None:
        self.layers: list[Layer] = []
        self.budget = Budget()
        self._report, self._adjust = report, adjust
        self._seen: set[str] = set()

    def parse(self, data: bytes, place: Place, path: Path | None) -> Layer:
        as_json = path is not None and path.suffix.lower() == ".json"
        document = read_bytes(data, place, self._report, self.budget, as_json=as_json)
        if document.tree is None:
            refuse(place, "There are no settings in it. `etude init ENV` writes some.")
        if not isinstance(document.tree, dict):
            refuse(place, f"Expected keys such as 'behaviors:', not {described(document.tree)}.")
        if path and self._adjust:
            document = replace(document, tree=self._adjust(path, document.tree))
        lasting = Path(os.path.normpath(path.absolute())) if path and path.is_file() else None  # not a pipe
        return Layer(document, place, TypedFile(lasting, data))

    def add(self, layer: Layer, chain: Mapping[str, str]) -> None:
        """`chain` has the name of each file that led here, by its real path."""
        tree = layer.document.tree
        for written in _bases(tree, layer.place):
            self._add_base(written, chain)
        own = {key: value for key, value in tree.items() if key != EXTENDS}
        self.layers.append(layer._replace(document=replace(layer.document, tree=own)))

    def _add_base(self, written: Text, chain: Mapping[str, str]) -> None:
        here = written.place
        path = Path(os.path.normpath(here.folder / os.path.expanduser(written)))  # noqa: PTH111  may raise
        if not os.path.isfile(path):  # noqa: PTH113  Path.is_file raises on a long name
            refuse(here, _why_no_file(path, written))
        if (real := os.path.realpath(path)) in chain:
            circle = [*list(chain.values())[list(chain).index(real) :], str(path)]
            refuse(here, f"The files extend each other in a cycle: {' -> '.join(circle)}. Remove one link.")
        if real in self._seen:
            return
        self._seen.add(real)
        if len(chain) >= MAX_DEPTH:
            refuse(here, f"The bases are nested more than {MAX_DEPTH} deep.")
        if len(self._seen) > _MAX_FILES:
            refuse(here, f"The config has more than {_MAX_FILES} bases.")
        layer = self.parse(file_bytes(path, here, str(path)), Place(str(path), path.parent), path)
        self.add(layer, {**chain, real: str(path)})


def _bases(tree: Tree, start: Place) -> list[Text]:
    for key, value in tree.items():
        if key != EXTENDS and key.lower() in ("extend", EXTENDS) and not isinstance(value, dict):
            refuse(place_of(tree, [key]) or start, f"Unknown key. Did you mean '{EXTENDS}'?")
    value = tree.get(EXTENDS)
    paths: list[Any] = value if isinstance(value, list) else [] if is_blank(value) else [value]
    for index, path in enumerate(paths):
        if not (isinstance(path, Text) and path):
            refuse(place_of(tree, [EXTENDS, index]) or start, str(expected("a file's path", path)))
    return paths


def _why_no_file(path: Path, written: str) -> str:
    if os.path.exists(path):  # noqa: PTH110
        return f"{path} is not a file. Name a config."
    if "\\" in written and os.sep != "\\":
        return f"There is no file {path}. Write / between folders, which works on every system."
    if "," in written:
        return f"There is no file {path}. For several, write a list: [first.yaml, second.yaml]."
    hint = " A base's path starts from the folder of the file that names it."
    with suppress(OSError, ValueError):
        hint = did_you_mean(path.name, (it.name for it in path.parent.iterdir())) or hint
    return f"There is no file {path}.{hint}"
