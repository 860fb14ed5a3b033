"""Adding up the `info` keys that measures such as `info_sum/KEY` need, step by step."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from etude.core.episode import StepValues
from etude.core.info import ABSENT, look_up
from etude.environments.checks import Fault

Watched = dict[str, StepValues]  # of one agent's episode so far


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
