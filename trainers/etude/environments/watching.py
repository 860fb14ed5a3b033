"""Adding up the `info` keys that measures such as `info_sum/KEY` need, step by step."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple
from itertools import repeat
from typing import Any

import numpy as np

from etude.core.episode import StepValues
from etude.core.info import ABSENT, look_up
from etude.core.spaces import Array
from etude.environments.checks import Fault

Watched = dict[str, StepValues]  # of one agent's episode so far
Columns = dict[str, Array]  # of many episodes: for each key, a row of StepValues' fields for each

_BLANK = np.array(astuple(StepValues()), np.float64)


def watch(watched: Watched, keys: Sequence[str], info: Mapping[str, Any], index: int) -> None:
    """Count one step of environment `index`. A key that holds None is taken to be left out."""
    for key in keys:
        value = info[key] if key in info else look_up(info, key)
        if value is None or value is ABSENT:
            continue
        if type(value) is not float:
            value = _one_number(value, key, index)
        own = watched.get(key) or watched.setdefault(key, StepValues())
        own.steps += 1
        own.total += value
        if value < own.low:
            own.low = value
        if value > own.high:
            own.high = value
        if own.boolean:
            own.boolean = type(value) is bool


def _one_number(value: Any, key: str, index: int) -> float:
    one = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
    try:
        return bool(one) if isinstance(one, bool | np.bool_) else float(one)
    except (TypeError, ValueError, OverflowError):
        raise Fault(index, f"gave {value!r:.200} as info[{key!r}], and a measure needs one number") from None


def blank_columns(keys: Iterable[str], episodes: int) -> Columns:
    return {key: np.tile(_BLANK, (episodes, 1)) for key in keys}


def watch_many(columns: Columns, key: str, episodes: Array, values: Array) -> None:
    """Count a step for each entry of `episodes`, which may list one several times."""
    if values.dtype.kind not in "biuf" or values.size != episodes.size:
        values = np.array([_one_number(*it) for it in zip(values, repeat(key), episodes.tolist())])
    steps, total, low, high, boolean = columns[key].T
    np.add.at(steps, episodes, 1.0)
    for column, combine in ((total, np.add), (low, np.fmin), (high, np.fmax)):
        combine.at(column, episodes, values.ravel().astype(np.float64))
    boolean[episodes] *= values.dtype == bool


def take_watched(columns: Columns, episode: int) -> Watched:
    """Of one that has ended. Its row is then blank."""
    watched = {}
    for key, rows in columns.items():
        steps, total, low, high, boolean = rows[episode].tolist()
        if steps:
            watched[key] = StepValues(int(steps), total, low, high, bool(boolean))
        rows[episode] = _BLANK
    return watched
