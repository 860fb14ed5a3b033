"""The copy that a run or a sweep keeps of its config files and its users' code, and what has changed since.

A copy is never altered. When a resume finds other files, it adds `code.2`, then `code.3`, and so on.
"""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from etude.runs.files import patiently, sync_folder, write_whole
from etude.runs.folder import RunFolder, file_name, is_sweep
from etude.runs.location import HOME_VARIABLE, enclosing, followed_files
from etude.settings.typed_file import TypedFile
from etude.text.messages import first_few, printable

log = logging.getLogger(__name__)

MOST_BYTES = 10 * 2**20  # of code in one copy; what does not fit is only checksummed

_CODE = "code"
_INDEX = "copied-from.json"


class _File(NamedTuple):
    name: str  # in the copy
    path: Path | None  # None if there is no file to compare with, as for standard input
    sha256: str
    is_config: bool


class _Copy(NamedTuple):
    folder: Path
    files: list[_File]


def warn_of_changes(path: Path, only_code: bool = False) -> None:
    """Name the files that differ from the newest copy. `path` is a run or a sweep, or lies in one."""
    owner = enclosing(path / _CODE)
    copy = _newest(owner) if owner else None
    if copy is None:
        return
    now = {it.path: _checksum(it.path) for it in copy.files if it.path}
    changed = [it for it in copy.files if it.path and now[it.path] != it.sha256]
    code = [
        f"{it.path}{'' if now[it.path] else ' (missing)'}" for it in changed if it.path and not it.is_config
    ]
    configs = [str(it.path) for it in changed if it.path and it.is_config and now[it.path]]
    for kind, names in (("code", code), ("config", configs)):
        if names and (kind == "code" or not only_code):
            _warn_once(kind, printable(first_few(names)), copy.folder, tuple(now.values()))


@cache
def _warn_once(kind: str, names: str, folder: Path, checksums: tuple[str | None, ...]) -> None:
    """One command may read a run several times. With other `checksums`, there has been a further edit."""
    log.warning("The %s has changed since training: %s. Compare with %s.", kind, names, folder)


def copied_configs(owner: Path) -> tuple[TypedFile, ...]:
    """The config files as they were typed, for a resume that is given none."""
    copy = _newest(owner, say=False)
    if copy is None:
        return ()
    whole = (it for it in copy.files if it.is_config and _checksum(copy.folder / it.name) == it.sha256)
    return tuple(TypedFile(it.path, (copy.folder / it.name).read_bytes()) for it in whole)


def keep_copy(owner: Path, configs: Sequence[TypedFile], code: Mapping[Path, Path], working: Path) -> Path:
    """The folder of a copy of these files: the newest if it matches, else a new one.

    `code` gives, for each of the user's files, where this process finds it. The two differ on a cluster.
    """
    own = configs[-1].path if configs else None
    root = own.parent if own and not own.is_relative_to(working) else working
    files, contents = [], {}
    for config in configs:
        name = _name(config.path, root) if config.path else "unnamed.yaml"
        files.append(_File(name, config.path, hashlib.sha256(config.data).hexdigest(), True))
        contents[name] = config.data
    files += [
        _File(_name(path, root), path, checksum, False)
        for path, found in sorted(code.items())
        if (checksum := _checksum(found))
    ]
    newest = _newest(owner, say=False)
    if newest and {(it.path, it.sha256) for it in newest.files} == {(it.path, it.sha256) for it in files}:
        return newest.folder
    contents |= dict(_fitting({it.name: code[it.path] for it in files if it.path and not it.is_config}))
    index = {
        "folder": str(_home(owner)),
        "working_folder": str(working),
        "files": [
            {"name": it.name, "path": it.path and str(it.path), "sha256": it.sha256, "config": it.is_config}
            for it in files
        ],
    }
    return _add(owner, contents | {_INDEX: f"{json.dumps(index, indent=2)}\n".encode()})


def _name(path: Path, root: Path) -> str:
    if path.is_relative_to(root):
        return path.relative_to(root).as_posix()
    drive = [file_name(path.drive)] if path.drive else []
    return "/".join(["outside", *drive, *path.parts[1:]])


def _fitting(files: Mapping[str, Path]) -> Iterator[tuple[str, bytes]]:
    """The smallest first, since a huge one is data or was generated."""
    room = MOST_BYTES
    for size, name in sorted((path.stat().st_size, name) for name, path in files.items()):
        room -= size
        if room >= 0:
            yield name, files[name].read_bytes()
        else:
            log.info("%s is not copied: a run keeps %d MiB of code.", printable(name), MOST_BYTES >> 20)


def _add(owner: Path, contents: Mapping[str, bytes]) -> Path:
    number = max(_copies(owner), default=0) + 1
    folder = _shelf(owner) / (_CODE if number == 1 else f"{_CODE}.{number}")
    partial = folder.with_name(f".{_CODE}")
    shutil.rmtree(partial, ignore_errors=True)
    for name, data in contents.items():
        for parent in reversed(Path(name).parents):  # and none above, in case the run has just been removed
            (partial / parent).mkdir(exist_ok=True)
        if name == _INDEX:
            write_whole(partial / name, data)
        else:  # with no wait for the disk, which over a network would take long for many files
            (partial / name).write_bytes(data)
    patiently(partial.rename, folder)
    sync_folder(folder.parent)
    return folder


def _newest(owner: Path, say: bool = True) -> _Copy | None:
    """With each file's path as it is now, if the project has moved."""
    if not (copies := _copies(owner)):
        return None
    folder = copies[max(copies)]
    try:
        index = json.loads((folder / _INDEX).read_bytes())
        paths = [it["path"] for it in index["files"] if it["path"]]
        now = followed_files(paths, index["working_folder"], index["folder"], _home(owner))
        files = [
            _File(str(it["name"]), now.get(it["path"]), str(it["sha256"]), it["config"])
            for it in index["files"]
        ]
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        if say:
            log.warning("%s is damaged, so changes to the code cannot be noticed.", folder / _INDEX)
        return None
    return _Copy(folder, files)


def _copies(owner: Path) -> dict[int, Path]:
    numbers = {path.suffix[1:] or "1": path for path in _shelf(owner).glob(f"{_CODE}*") if path.stem == _CODE}
    return {int(number): path for number, path in numbers.items() if number.isdecimal()}


def _shelf(owner: Path) -> Path:
    return owner if is_sweep(owner) else RunFolder(owner).logs


def _home(owner: Path) -> Path:
    return Path(os.environ.get(HOME_VARIABLE, owner))


def _checksum(path: Path) -> str | None:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None
