"""Nested plain data by path. It stands apart from the settings, since reading runs needs no schema."""

from collections.abc import Iterable, Mapping
from typing import Any


def flatten(tree: Mapping[Any, Any], separator: str = ".") -> dict[str, Any]:
    """Each value by its path, as `--set` spells it. A list is one value unless it holds sections."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, list) and any(isinstance(item, dict) for item in value):
            value = dict(enumerate(value))
        if isinstance(value, dict):
            flat |= {f"{key}{separator}{path}": item for path, item in flatten(value, separator).items()}
        else:
            flat[str(key)] = value
    return flat


def changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[object, object]]:
    """The old and new value at each path where they differ; None where one side lacks it."""
    before, after = flatten(old), flatten(new)
    pairs = {path: (before.get(path), after.get(path)) for path in before | after}
    return {path: pair for path, pair in pairs.items() if pair[0] != pair[1]}


def owner_and_key(key: str, behaviors: Iterable[str]) -> tuple[str | None, str]:
    """Of a result key that may begin with one of these names, as `Runner/episode_reward_mean` does."""
    owner = max((name for name in behaviors if key.startswith(f"{name}/")), key=len, default=None)
    return owner, key if owner is None else key.removeprefix(f"{owner}/")
