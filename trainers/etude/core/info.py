"""Reading an environment's `info`: its numbers, however they are nested or wrapped."""

import copy
import dataclasses
import math
from collections import deque
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

ABSENT: Any = object()

DEEPEST = 6  # levels that are read or copied; a dict may hold itself


def number(value: Any) -> float | None:
    """A boolean as a bool, one finite number as a float, and anything else as None."""
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.size == 1):
        value = value.item() if value.dtype.kind in "biuf" else None
    if isinstance(value, bool):
        return value
    try:
        return float(value) if isinstance(value, int | float) and math.isfinite(value) else None
    except OverflowError:  # an integer that no float can hold
        return None


def numbers(info: Mapping[Any, Any], depth: int = DEEPEST) -> dict[str, float]:
    """Each number and boolean by its key, which is `a/b` for a nested one unless that is itself a key."""
    found: dict[str, float] = {}
    for key, value in info.items():
        if (one := number(value)) is not None:
            found[str(key)] = one
        elif depth and isinstance(value, Mapping):
            for inner, one in numbers(value, depth - 1).items():
                found.setdefault(f"{key}/{inner}", one)
    return found


def look_up(info: Mapping[Any, Any], key: str) -> Any:
    """The value that `numbers` would give this key to, or ABSENT."""
    if key in info:
        return info[key]
    outer, slash, inner = key.partition("/")
    if type(nested := info.get(outer)) is dict and inner in nested:  # this runs at every step
        return nested[inner]
    return numbers(info).get(key, ABSENT) if slash else ABSENT


def snapshot(value: Any, depth: int = DEEPEST) -> Any:
    """A copy that later steps cannot change. Other objects than plain data stay: one may be the simulator."""
    if not depth or isinstance(value, int | float | str):
        return value
    if isinstance(value, dict):
        twin = copy.copy(value)
        for key, item in value.items():
            if (own := snapshot(item, depth - 1)) is not item:
                twin[key] = own
        return twin
    if type(value) in (list, tuple):
        return type(value)([snapshot(item, depth - 1) for item in value])
    if isinstance(value, np.ndarray | set | deque | bytearray | SimpleNamespace):
        return copy.copy(value)
    return copy.copy(value) if dataclasses.is_dataclass(value) else value
