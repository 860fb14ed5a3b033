"""Reading what a vector environment returns for all its copies at once.

In its `info`, each key holds an array or another such dict. `_KEY` may mark the copies that reported KEY.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from etude.core.info import DEEPEST, snapshot
from etude.core.spaces import Array

FINAL_OBSERVATION, FINAL_INFO = "final_obs", "final_info"  # of the episodes that a same-step reset replaced


def member(batch: Any, index: int) -> Any:
    """One copy's observation."""
    if isinstance(batch, Mapping):
        return {key: member(part, index) for key, part in batch.items()}
    return tuple(member(part, index) for part in batch) if isinstance(batch, tuple) else batch[index]


def by_key(info: Any) -> Mapping[str, Any]:
    """In that form, also from None and from a list with a dict or None for each copy."""
    if info is None or isinstance(info, Mapping):
        return info or {}
    found: dict[str, Any] = {}
    for key in dict.fromkeys(key for own in info for key in own or ()):
        values = [own.get(key) if own else None for own in info]
        is_nested = key != FINAL_OBSERVATION and all(isinstance(it, Mapping | None) for it in values)
        found[key] = by_key(values) if is_nested else values
        found[f"_{key}"] = np.array([it is not None for it in values])
    return found


def own_info(info: Mapping[str, Any], index: int, copies: int, depth: int = DEEPEST) -> dict[str, Any]:
    """One copy's, which later steps cannot change. What has no entry for each copy belongs to all."""
    own = {}
    for key, values in info.items():
        is_mark = str(key).startswith("_") and key[1:] in info
        if is_mark or key in (FINAL_OBSERVATION, FINAL_INFO) or not _is_marked(info, key, index):
            continue
        if isinstance(values, Mapping):
            own[key] = own_info(values, index, copies, depth - 1) if depth else {}
        else:
            value = values[index] if _is_for_each(values, copies) else values
            own[key] = value.item() if isinstance(value, np.generic) else snapshot(value)
    return own


def column(info: Mapping[str, Any], key: str, among: Array) -> tuple[Array, Array]:
    """Those of the marked copies that reported this key, which may be `a/b`, and their values."""
    outer, _, inner = (key, "", "") if key in info else key.partition("/")
    values = info.get(outer)
    among = among & info.get(f"_{outer}", True)
    if inner and isinstance(values, Mapping):
        return column(values, inner, among)
    if inner or values is None:
        return np.zeros(0, int), np.zeros(0)
    values = np.asarray(values if _is_for_each(values, len(among)) else [values] * len(among))
    return np.flatnonzero(among), values[among]


def _is_for_each(values: Any, copies: int) -> bool:
    return bool(isinstance(values, list | tuple) or np.ndim(values)) and len(values) == copies


def _is_marked(info: Mapping[str, Any], key: str, index: int) -> bool:
    return f"_{key}" not in info or bool(info[f"_{key}"][index])
