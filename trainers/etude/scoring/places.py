"""Where an output may go: somewhere that can be written, and never in the place of an input."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from etude.errors import SettingsError
from etude.runs.folder import RunFolder
from etude.scoring.grid import Grid
from etude.settings import Settings, to_plain


def check_suffix(path: Path, suffixes: Sequence[str]) -> None:
    if path.suffix.lower() not in suffixes:
        known = f"{', '.join(suffixes[:-1])} or {suffixes[-1]}"
        raise SettingsError(f"Cannot write {path}: the name must end in {known}.")


def check_places(paths: Sequence[Path], task: Settings, grid: Grid) -> None:
    """Refuse now, and not after hours of play, a file that cannot or must not be written."""
    folders = (os.curdir, *task.import_paths)
    named = {Path(folder, text) for text in _texts([to_plain(task), dict(grid)]) for folder in folders}
    for number, path in enumerate(paths):
        try:
            TemporaryFile(dir=nearest_folder(path)).close()
            problem = _taken(path, paths[:number], named)
        except OSError as error:
            problem = error.strerror
        if problem:
            raise SettingsError(f"Cannot write {path}: {problem}. Choose another place.")


def _taken(path: Path, outputs: Iterable[Path], inputs: Iterable[Path]) -> str | None:
    real = path.resolve()
    if any(real == other.resolve() for other in outputs):
        return "another option names it too"
    if _is_same(real, RunFolder(real.parent).progress) and RunFolder(real.parent).is_run():
        return "it holds a run's results"
    if any(RunFolder(folder).logs in real.parents for folder in real.parents):
        return "run_logs holds a run's own records"
    if real.exists() and any(_is_same(real, other) for other in inputs):
        return "the settings name it, so the environment may read it"
    return None


def _is_same(one: Path, other: Path) -> bool:
    with suppress(OSError, ValueError, RuntimeError):  # most texts are no path at all
        return one == other or one.samefile(other.expanduser())
    return False


def _texts(tree: object) -> Iterator[str]:
    if isinstance(tree, str):
        yield tree
    elif isinstance(tree, dict | list | tuple):
        for item in tree.values() if isinstance(tree, dict) else tree:
            yield from _texts(item)


def nearest_folder(path: Path) -> Path:
    return next(folder for folder in path.absolute().parents if folder.exists())
