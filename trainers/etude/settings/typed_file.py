"""A config file as it was typed, for the run to keep."""

from pathlib import Path
from typing import NamedTuple


class TypedFile(NamedTuple):
    path: Path | None  # absolute; None for standard input
    data: bytes
