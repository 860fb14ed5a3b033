"""The source of another commit, to run beside this one with the same libraries."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.training import ROOT

_SOURCES = ("trainers", "cli")


def variables(root: Path) -> dict[str, str]:
    """What makes Python import Etude from this checkout, and the benchmarks from the present one."""
    return {"PYTHONPATH": os.pathsep.join(map(str, [*(root / source for source in _SOURCES), ROOT]))}


@contextmanager
def checked_out(commit: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        git = ["git", "archive", "--end-of-options", commit, *_SOURCES]
        archive = subprocess.run(git, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield Path(folder)
