"""Ray Tune's trial folders, read as if Etude had written them. Nothing here needs Ray or opens a pickle."""

import json
from pathlib import Path
from typing import Any

from etude.runs.folder import RunFolder
from etude.runs.rows import Row
from etude.text.dotted import flatten

_PARAMS = "params.json"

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


def is_trial(folder: RunFolder) -> bool:
    """Of a folder that has results: whether it is neither Etude's nor ML-Agents'."""
    return not (folder.is_run() or folder.configuration.is_file())


def has_params(path: Path) -> bool:
    return (path / _PARAMS).is_file()


def translate(row: Row) -> Row:
    """Flatten a row, and repeat RLlib's rewards and steps under Etude's keys."""
    row.pop("config", None)
    flat = flatten(row, "/")
    for theirs, ours in _ALIASES.items():
        if theirs in flat and flat.get(ours) is None:
            flat[ours] = flat[theirs]
    return flat


def read_params(path: Path) -> Any:
    return json.loads((path / _PARAMS).read_bytes())
