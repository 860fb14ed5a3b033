"""Finding users' own code from `file.py:Name` or `package.module:Name`."""

import hashlib
import importlib
import importlib.util
import inspect
import os
import random
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from etude.errors import SettingsError, missing_extra, user_traceback
from etude.text.messages import did_you_mean

_PACKAGES = ("etude", "etude_cli")
_INSTALLED = {"site-packages", "dist-packages"}


def resolve(reference: str, import_paths: Sequence[str]) -> Any:
    """The object that a reference names."""
    source, _, name = reference.rpartition(":")
    if not source or not name:
        raise SettingsError(f"{reference!r} is not a reference. Write file.py:Name or package.module:Name.")
    found: Any = import_source(source, import_paths)
    for part in name.split("."):
        if not hasattr(found, part):
            public = [known for known in dir(found) if not known.startswith("_")]
            raise SettingsError(f"{source} defines no {name!r}.{did_you_mean(part, public)}")
        found = getattr(found, part)
    return found


def make_importable(import_paths: Sequence[str | Path]) -> None:
    """Add these folders and the working one to the import path, last, so that they hide no library."""
    for folder in (*import_paths, Path.cwd()):
        if str(folder) not in sys.path:
            sys.path.append(str(folder))


def own_files() -> list[Path]:
    """The .py files imported so far that are neither Python's, Etude's nor an installed package's."""
    names = ("stdlib", "platstdlib", "purelib", "platlib")
    libraries = tuple(f"{sysconfig.get_path(name)}{os.sep}" for name in names)
    # `sys.modules` may hold any object, and asking a lazy one for an attribute would import it.
    files = {
        file
        for module in list(sys.modules.values())
        if isinstance(file := inspect.getattr_static(module, "__file__", None), str)
        and file.endswith(".py")
        and not file.startswith(libraries)
    }
    ours = [Path(it) for name in _PACKAGES for it in getattr(sys.modules.get(name), "__path__", ())]
    return sorted(
        Path(os.path.normpath(path.absolute()))
        for path in map(Path, files)
        if _INSTALLED.isdisjoint(path.parts) and not any(map(path.is_relative_to, ours))
    )


def import_source(source: str, import_paths: Sequence[str]) -> ModuleType:
    """Import `file.py` or `package.module`."""
    make_importable(import_paths)
    with _drawing_alike():
        if source.endswith(".py"):
            return _import_file(Path(source).resolve())
        return _import_module(source, import_paths)


@contextmanager
def _drawing_alike() -> Iterator[None]:
    """What a module draws as it is imported must be the same in every process."""
    python, numpy = random.getstate(), np.random.get_state(legacy=False)
    random.seed(0)
    np.random.seed(0)
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


def _import_module(source: str, import_paths: Sequence[str]) -> ModuleType:
    if not all(part.isidentifier() for part in source.split(".")):
        raise SettingsError(f"{source!r} is neither a .py file nor the name of a module.")
    try:
        return importlib.import_module(source)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{source}.".startswith(f"{error.name}."):
            nearby = [file.stem for folder in (*import_paths, ".") for file in Path(folder).glob("*.py")]
            raise SettingsError(
                f"There is no module {source!r}.{did_you_mean(source, nearby)} "
                "Install it, or put it beside the config or in the working folder."
            ) from None
        raise SettingsError(f"Importing {source} failed:\n{user_traceback(error)}") from error


def _import_file(path: Path) -> ModuleType:
    # Named after its whole path: a user's `random.py`, or two files called `env.py`, must clash with nothing.
    name = f"_etude_file_{hashlib.blake2b(bytes(path), digest_size=8).hexdigest()}"
    for module in (sys.modules.get(name), sys.modules.get(path.stem)):
        if module and Path(getattr(module, "__file__", None) or "").resolve() == path:
            return module
    if not path.is_file():
        nearby = [file.name for file in path.parent.glob("*.py")]
        raise SettingsError(f"There is no file {path}.{did_you_mean(path.name, nearby)}")

    make_importable([path.parent])
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        del sys.modules[name]
        if not (isinstance(error, ImportError) and "no known parent package" in str(error)):
            raise SettingsError(f"Importing {path} failed:\n{user_traceback(error)}") from error
        module = sys.modules[name] = _import_from_package(path)
    return module


def _import_from_package(path: Path) -> ModuleType:
    """For a file with relative imports. Its package is the outermost folder in a row with `__init__.py`."""
    package = path.parent
    while package != package.parent and (package.parent / "__init__.py").is_file():
        package = package.parent
    source = ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
    make_importable([package.parent])
    found = importlib.util.find_spec(package.name) if package.name.isidentifier() else None
    if not found or package not in [Path(it).resolve() for it in found.submodule_search_locations or ()]:
        raise SettingsError(
            f"{path} has relative imports, but its folder cannot be imported as the package "
            f"{package.name!r}. Rename the folder: the name must be an identifier that no other module has."
        )
    return _import_module(source, ())


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import a package that only one of Etude's extras installs."""
    if importlib.util.find_spec(module) is None:
        raise missing_extra(extra, purpose)
    return importlib.import_module(module)
