"""Users' code, copied to a node. There each of its folders keeps its whole path, below a temporary root."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from etude.errors import SettingsError
from etude.runs.folder import RunFolder
from etude.settings import Settings
from etude.settings.code import code_files, with_code

ROOT_VARIABLE = "ETUDE_SHIPPED_CODE"  # tells a trial's process where the root is
MOST_BYTES, MOST_FILES = 100 * 2**20, 10_000


class Shipment(NamedTuple):
    files: dict[str, bytes]  # by their absolute paths on the driver
    working_folder: str

    def unpack(self, root: Path) -> Path:
        """Write the files, and return the working folder's copy, from which relative paths still work."""
        for path, data in self.files.items():
            _below(root, path).parent.mkdir(parents=True, exist_ok=True)
            _below(root, path).write_bytes(data)
        _below(root, self.working_folder).mkdir(parents=True, exist_ok=True)
        return _below(root, self.working_folder)


def pack(every: Iterable[Settings], results_dir: Path, others: Iterable[str] = ()) -> Shipment:
    """What is in the import paths, beside each file that the settings name, and in the `others`."""
    folders = set(others)
    named: set[str] = set()
    for settings in every:
        folders.update(settings.import_paths)
        named.update(code_files(settings))
    files: dict[str, bytes] = {}
    size = 0
    for folder in sorted(folders | {str(Path(path).parent) for path in named}):
        for path in _worth_sending(Path(folder), results_dir):
            if str(path) not in files:
                size += path.stat().st_size
                if size > MOST_BYTES or len(files) == MOST_FILES:
                    raise SettingsError(
                        f"{folder} is too large to send to the cluster: the limit is {MOST_BYTES >> 20} MiB "
                        f"and {MOST_FILES:,} files. Keep the code in a folder of its own, and set "
                        "import_paths to that."
                    )
                try:
                    files[str(path)] = path.read_bytes()
                except OSError as error:
                    raise SettingsError(f"Cannot send {path} to the cluster: {error}.") from error
    return Shipment(files, str(Path.cwd()))


def relocated(settings: Settings, root: str | os.PathLike[str] | None) -> Settings:
    """The settings with their code found below the root. They are for importing by, and never to be saved."""
    if root is None:
        return settings

    moved = with_code(settings, below := copy_below(root))
    return moved.model_copy(update={"import_paths": tuple(map(below, settings.import_paths))})


def copy_below(root: str | os.PathLike[str]) -> Callable[[str], str]:
    """It gives the path of a file's or a folder's copy."""
    return lambda path: str(_below(Path(root), path))


def on_driver(path: Path, root: str | None) -> Path:
    """The path of the original, if this is a file that was unpacked below the root."""
    for place in (Path(root), Path(root).resolve()) if root else ():
        if path.is_relative_to(place):
            return path.anchor / path.relative_to(place)
    return path


def _below(root: Path, path: str) -> Path:
    return root.joinpath(*Path(path).parts[1:])


def _worth_sending(folder: Path, results_dir: Path) -> Iterator[Path]:
    """Not hidden files, which is where secrets are kept, nor results or installed packages."""

    def is_skipped(path: Path) -> bool:
        installed = (path / "pyvenv.cfg").exists() or (path / "conda-meta").exists()
        made = (
            path.name == "__pycache__" or RunFolder(path).is_run() or path.resolve() == results_dir.resolve()
        )
        return path.name.startswith(".") or installed or made

    for place, below, names in os.walk(folder):
        below[:] = [name for name in below if not is_skipped(Path(place, name))]
        paths = (Path(place, name) for name in names if not name.startswith("."))
        yield from filter(Path.is_file, paths)
