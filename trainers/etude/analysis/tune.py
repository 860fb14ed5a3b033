"""Ray Tune's trial folders, read as if Etude had written them. Nothing here needs Ray or opens a pickle."""

import csv
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from etude.flattening import flatten
from etude.runs.folder import RunFolder
from etude.runs.rows import Row

PARAMS = "params.json"

_ALIASES = {
    f"{section}{runners}{theirs}": f"{section}{ours}"
    for section in ("", "evaluation/")
    for runners in ("", "env_runners/")
    for theirs, ours in [
        *((f"episode_return_{it}", f"episode_reward_{it}") for it in ("mean", "min", "max")),
        *((f"episode_reward_{it}", f"episode_reward_{it}") for it in ("mean", "min", "max")),
        ("episode_len_mean", "episode_len_mean"),
        ("num_env_steps_sampled_lifetime", "timesteps_total"),
    ]
}
_CSV_WORDS = {"": None, "True": True, "False": False}


def is_trial(folder: RunFolder) -> bool:
    """Of a folder that has results: whether it is neither Etude's nor ML-Agents'."""
    return not (folder.is_run() or folder.configuration.is_file())


def has_params(path: Path) -> bool:
    return (path / PARAMS).is_file()


def translate(row: Row) -> Row:
    """Flatten a row, and repeat RLlib's rewards and steps under Etude's keys."""
    row.pop("config", None)
    flat = flatten(row, "/")
    for theirs, ours in _ALIASES.items():
        if theirs in flat and flat.get(ours) is None:
            flat[ours] = flat[theirs]
    return flat


def read_params(path: Path) -> Any:
    return json.loads((path / PARAMS).read_bytes())


def read_csv(path: Path) -> Iterator[Row]:
    """The whole rows of a progress.csv."""
    if not path.is_file():
        return
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        # A last line with no ending may stop in the middle of a number.
        lines = csv.reader(line for line in file if line.endswith(("\n", "\r")))
        header = next(lines, [])
        for cells in lines:
            if len(cells) == len(header):
                yield dict(zip(header, map(_value, cells), strict=True))


def _value(cell: str) -> object:
    if cell in _CSV_WORDS:
        return _CSV_WORDS[cell]
    if "_" in cell:  # Python would read the trial id 12345_00000 as a number
        return cell
    try:
        return int(cell) if cell.lstrip("-").isdecimal() else float(cell)
    except ValueError:
        return cell
