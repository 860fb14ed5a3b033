"""A tree of plain data and arrays, stored as a folder of JSON and safetensors files with checksums.

`state.json` holds the tree. What JSON cannot say is an object with one key that starts with `$`; an array
is `{"$array": name}`, and is stored under that name. Reading builds only the types that are listed here.
"""

import base64
import json
import math
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from etude.core.spaces import Array
from etude.errors import RunStateError
from etude.runs.files import sync_file, sync_folder

FORMAT_VERSION = 2

_BYTES_PER_FILE = 64 * 2**20  # safetensors holds a file in memory twice while it reads or writes it
_ARRAY_TYPES = {"bool", *(f"{kind}{bits}" for kind in ("int", "uint", "float") for bits in (8, 16, 32, 64))}
_REBUILD: dict[str, Callable[[Any], Any]] = {
    "$tuple": tuple,
    "$set": set,
    "$frozenset": frozenset,
    "$dict": dict,
    "$deque": lambda arguments: deque(*arguments),
    "$float": float,
    "$bytes": base64.b64decode,
    "$scalar": lambda array: array[()],
}


class Damaged(RunStateError):
    """An archive is incomplete, or does not match its checksums."""


class Unstorable(TypeError):
    """A tree holds something that an archive cannot."""


def check_storable(tree: Any) -> None:
    """Raise Unstorable if the tree holds anything that an archive cannot."""
    _encode(tree, "", {})


def write_archive(folder: Path, tree: Mapping[str, Any]) -> None:
    arrays: dict[str, Array] = {}
    state = json.dumps(_encode(tree, "", arrays), allow_nan=False).encode()
    folder.mkdir(parents=True)
    checksums = {"state.json": _write(folder / "state.json", state)}
    for number, batch in enumerate(_batches(arrays)):
        name = f"arrays-{number}.safetensors"
        checksums[name] = _write(folder / name, safetensors.numpy.save(batch))
    _write(
        folder / "manifest.json", json.dumps({"format_version": FORMAT_VERSION, "crc32": checksums}).encode()
    )
    sync_folder(folder)


def read_archive(folder: Path) -> tuple[int, dict[str, Any]]:
    """The format that it was written in, and its tree."""
    with _reading(folder):
        version, checksums = _manifest(folder)
        state = _read(folder / "state.json", checksums.pop("state.json"))
        arrays: dict[str, Array] = {}
        for name, checksum in checksums.items():
            arrays |= safetensors.numpy.load(_read(folder / Path(name).name, checksum))
        return version, json.loads(state, object_hook=lambda node: _decode(node, arrays))


def check_archive(folder: Path) -> None:
    """Raise Damaged unless every file matches its checksum. One file at a time is in memory."""
    with _reading(folder):
        _, checksums = _manifest(folder)
        for name in {"state.json", *checksums}:
            _read(folder / Path(name).name, checksums[name])


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise Damaged(f"{folder} is damaged: {error}") from error


def _manifest(folder: Path) -> tuple[int, dict[str, int]]:
    manifest = json.loads((folder / "manifest.json").read_bytes())
    if (version := manifest["format_version"]) > FORMAT_VERSION:
        raise RunStateError(
            f"{folder} has format {version}, from a newer Etude; this one reads up to format "
            f"{FORMAT_VERSION}. Upgrade Etude."
        )
    if version < 1:
        raise ValueError(f"there is no format {version}")
    return version, dict(manifest["crc32"])


def _write(path: Path, data: bytes) -> int:
    with path.open("wb") as file:
        file.write(data)
        sync_file(file)
    return zlib.crc32(data)


def _read(path: Path, checksum: int) -> bytes:
    data = path.read_bytes()
    if zlib.crc32(data) != checksum:
        raise ValueError(f"{path.name} does not match its checksum")
    return data


def _batches(arrays: Mapping[str, Array]) -> Iterator[dict[str, Array]]:
    batch: dict[str, Array] = {}
    size = 0
    for name, array in arrays.items():
        batch[name] = np.asarray(array, order="C")  # safetensors silently garbles any other layout
        size += array.nbytes
        if size >= _BYTES_PER_FILE:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch


def _encode(value: Any, path: str, arrays: dict[str, Array]) -> Any:
    def each(items: Any) -> list[Any]:
        return [_encode(item, f"{path}{number}/", arrays) for number, item in enumerate(items)]

    match value:
        case np.ndarray() if value.dtype.name in _ARRAY_TYPES:
            name = path.removesuffix("/")
            name += f"#{len(arrays)}" if name in arrays else ""  # keys may hold slashes themselves
            arrays[name] = value
            return {"$array": name}
        case np.number() | np.bool_():
            return {"$scalar": _encode(np.asarray(value), path, arrays)}
        case float() if not math.isfinite(value):
            return {"$float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case Mapping() if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _encode(item, f"{path}{key}/", arrays) for key, item in value.items()}
        case Mapping():
            return {"$dict": each(map(list, value.items()))}
        case list():
            return each(value)
        case tuple():
            return {"$tuple": each(value)}
        case set():
            return {"$set": each(value)}
        case frozenset():
            return {"$frozenset": each(value)}
        case deque():
            return {"$deque": [each(value), value.maxlen]}
        case bytes():
            return {"$bytes": base64.b64encode(value).decode()}
    raise Unstorable(
        f"a {type(value).__name__} cannot be saved (at '{path.removesuffix('/')}'). Use numbers, text, "
        "bytes, None, numeric NumPy arrays, and lists, tuples, sets, deques and dicts of them"
    )


def _decode(node: dict[str, Any], arrays: dict[str, Array]) -> Any:
    if "$array" in node:
        return arrays.pop(node["$array"])
    tag = next(iter(node), "")
    return _REBUILD[tag](node[tag]) if tag.startswith("$") else node
