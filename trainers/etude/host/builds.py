"""Finding a Unity build by its files."""

import os
import sys
from contextlib import suppress
from pathlib import Path

_OWN = {"darwin": (".app",), "win32": (".exe",)}.get(sys.platform, (".x86_64", ".x86"))
SUFFIXES = tuple(dict.fromkeys([*_OWN, ".x86_64", ".x86", ".app", ".exe"]))


def find_build(name: str | Path) -> Path | None:
    """The executable of a build that is named with or without its suffix, or by a folder that holds it."""
    path = Path(name)
    with suppress(OSError, ValueError):  # what is no possible path is no build
        stem = path.with_suffix("") if path.suffix in SUFFIXES else path
        for candidate in (path, *(Path(f"{stem}{suffix}") for suffix in SUFFIXES)):
            if found := _executable(candidate):
                return found
        inside = [it for it in path.glob("*") if it.suffix in _OWN and "UnityCrashHandler" not in it.name]
        return _executable(inside[0]) if len(inside) == 1 else None
    return None


def _executable(path: Path) -> Path | None:
    if path.suffix == ".app":
        return min((path / "Contents" / "MacOS").glob("*"), key=lambda it: it.name != path.stem, default=None)
    is_program = path.suffix in SUFFIXES or (sys.platform != "win32" and os.access(path, os.X_OK))
    return path if is_program and path.is_file() else None
