"""Finding a project's files again after it was moved or copied together with its results.

Saved settings hold absolute paths, and beside them is stored where the run's folder then was. The project is
the folder that held both the run and its code. It has moved if that code lies as it did from the run.
"""

import json
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import Any, NamedTuple

from etude.runs.files import write_whole
from etude.runs.folder import LOCATION, RunFolder, is_sweep

log = logging.getLogger(__name__)

HOME_VARIABLE = "ETUDE_RUN_FOLDER"  # where a run belongs that trains in a temporary folder on a Ray node


class Move(NamedTuple):
    old: PurePath
    new: Path

    def applied(self, data: Any) -> Any:
        """Plain data, with each path or `file.py:Name` that the new folder holds pointing there."""
        if isinstance(data, Mapping):
            return {key: self.applied(value) for key, value in data.items()}
        if isinstance(data, list):
            return [self.applied(item) for item in data]
        if not isinstance(data, str):
            return data
        path, name = _split(data)
        found = self.find(type(self.old)(path))
        return f"{found}{name}" if found else data

    def find(self, path: PurePath) -> Path | None:
        if not path.is_relative_to(self.old):
            return None
        moved = self.new.joinpath(*path.relative_to(self.old).parts)
        return moved if os.path.exists(moved) else None  # noqa: PTH110  Path.exists raises on a long name


def record_location(file: Path, folder: Path) -> None:
    write_whole(file, f"{json.dumps({'folder': str(folder)})}\n".encode())


def enclosing(path: Path) -> Path | None:
    """The folder of the run or the sweep that a file lies in."""
    parents = path.resolve().parents
    return next((it for it in parents if RunFolder(it).is_run() or is_sweep(it)), None)


def recorded_location(folder: Path) -> str | None:
    """Where a run or a sweep was when the settings in its folder were written."""
    file = folder / LOCATION if is_sweep(folder) else RunFolder(folder).location
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(json.loads(file.read_bytes())["folder"])
    return None


def followed(settings: Any, was: str | None, folder: Path, say: bool = True) -> Any:
    """Plain settings, saved when `folder` was at `was`, with the paths that their project has now."""
    flavour = _flavour(was)
    texts = list(_texts(settings))
    folders = [flavour(text) for key, text in texts if key == "import_paths"]
    files = [file for key, text in texts for file in _files_named(key, text, folders, flavour)]
    move = _move(files, folders[-1] if folders else None, was, folder)  # the last was the working folder
    if move and say:
        _announce(move)
    return move.applied(settings) if move else settings


@cache  # all the runs of a project have made the same move
def _announce(move: Move) -> None:
    log.info("The project was in %s, and is now in %s. Its files there are used.", move.old, move.new)


def followed_config(path: Path, settings: Any) -> Any:
    """The settings of a config file. One that a run or a sweep saved follows its project."""
    folder = enclosing(path)
    return followed(settings, recorded_location(folder), folder) if folder else settings


def followed_files(files: Sequence[str], working_folder: str, was: str, folder: Path) -> dict[str, Path]:
    """Where each of these files now is, which were listed when `folder` was at `was`."""
    flavour = _flavour(was)
    move = _move([flavour(file) for file in files], flavour(working_folder), was, folder)
    return {file: (move and move.find(flavour(file))) or Path(file) for file in files}


def _flavour(path: str | None) -> type[PurePath]:
    return PureWindowsPath if path and PureWindowsPath(path).drive else PurePosixPath


def _move(files: Sequence[PurePath], working: PurePath | None, was: str | None, folder: Path) -> Move | None:
    flavour = _flavour(was)
    if was and was != str(folder):
        moves = [Move(*pair) for pair in zip(flavour(was).parents, folder.parents, strict=False)]
        for move in reversed(moves):  # the outermost, as code may lie at several depths
            own = [file for file in files if _meet(file, flavour(was)) == move.old]
            if move.old != flavour(move.new) and any(map(move.find, own)):
                return move
    # Through a link, results can stay where they are while the project moves.
    if working and not os.path.exists(working) and _reaches(Path.cwd(), folder):  # noqa: PTH110
        move = Move(working, Path.cwd())
        return move if any(map(move.find, files)) else None
    return None


def _texts(data: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Each text in plain data, with the key that it stands under."""
    if isinstance(data, Mapping):
        for inner, value in data.items():
            yield from _texts(value, inner)
    elif isinstance(data, list):
        for item in data:
            yield from _texts(item, key)
    elif isinstance(data, str):
        yield key, data


def _files_named(key: str, text: str, folders: list[Any], flavour: type[PurePath]) -> Iterator[PurePath]:
    """The places where the code or the checkpoint that a setting names may have been."""
    path, name = _split(text)
    module, colon, _ = text.partition(":")
    if (
        name
        or key in ("init_path", "policy", "opponent", "demo_path")
        or (key == "env" and flavour(text).is_absolute())
    ):
        yield from (folder / path for folder in (flavour(), *folders))  # a swept one may be relative
    elif colon and (top := module.partition(".")[0]).isidentifier():
        yield from (folder / name for folder in folders for name in (top, f"{top}.py"))


def _split(text: str) -> tuple[str, str]:
    source, colon, name = text.rpartition(":")
    return (source, colon + name) if source.endswith(".py") else (text, "")


def _meet(first: PurePath, second: PurePath) -> PurePath | None:
    return next((parent for parent in first.parents if second.is_relative_to(parent)), None)


def _reaches(project: Path, folder: Path) -> bool:
    links = (child.resolve() for child in project.iterdir() if child.is_symlink())
    return folder.is_relative_to(project) or any(map(folder.is_relative_to, links))
