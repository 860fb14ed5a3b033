"""Short names for groups of runs, from the settings that differ most."""

import os
from collections.abc import Hashable, Iterable, Sequence
from pathlib import PurePath
from typing import Any

from etude.analysis import tune
from etude.analysis.differences import (
    Flat,
    describe,
    differing_keys,
    parameter_forms,
    short_names,
    side_by_side,
)
from etude.analysis.groups import SeedGroup, in_population, joint_name
from etude.analysis.metrics import finite
from etude.runs.folder import is_sweep

_Words = list[tuple[str, Any]]  # settings and sections by their keys; None where a group lacks one

_SECTION = ...  # the value of a key that has others below it
_OPEN_SECTIONS = ("environment_parameters", "env_settings.env_kwargs", "env_config", "stop")
_TRAINER = "trainer_type"
_FIRST = ("env_settings.env", _TRAINER, "init_path")


def group_labels(groups: Sequence[SeedGroup], facets: Sequence[Hashable] = ()) -> list[str]:
    """A name for each group, which tells it from the others of its facet, and holds across facets.

    A lone run keeps its id, unless a sweep made that up.
    """
    labels = [joint_name([run.id for run in group.runs]) for group in groups]
    flats = side_by_side([group.runs[0] for group in groups], [group.settings for group in groups])
    trees = {place: _with_sections(flats[place]) for place, it in enumerate(groups) if _goes_by_settings(it)}
    found = _told_apart(trees, facets or [None] * len(groups), differing_keys(list(trees.values())))
    texts = _texts(word for words in found.values() for word in words)
    for place, words in found.items():
        labels[place] = ", ".join(texts[repr(word)] for word in words) or labels[place]
    return labels


def brief(values: Sequence[Any]) -> list[Any]:
    """With long numbers rounded and long paths cut, unless two values would then look alike."""
    kinds = len(set(map(repr, values)))
    tries = ([_shortened(value, digits) for value in values] for digits in (3, 6))
    return next((short for short in tries if len(set(map(repr, short))) == kinds), list(values))


def _shortened(value: Any, digits: int) -> Any:
    if isinstance(value, float) and float(f"{value:.6g}") != value:  # so one that was typed stays as it is
        return float(f"{value:.{digits}g}")
    if isinstance(value, str) and os.path.isabs(value):  # noqa: PTH117
        parts = PurePath(value).parts
        return "/".join(parts[-3:] if "checkpoints" in parts[-2:] else parts[-1:])
    return value


def _goes_by_settings(group: SeedGroup) -> bool:
    first, *others = group.runs
    if not group.settings or others:
        return bool(group.settings)
    is_trial = tune.has_params(first.path) or is_sweep(first.path.parent)
    return is_trial and not in_population(first)  # whose settings do not last


def _with_sections(flat: Flat) -> Flat:
    """So that `curiosity` can tell two groups apart, rather than one of the many settings inside it."""
    sections = dict.fromkeys(_OPEN_SECTIONS, _SECTION)
    for key in flat:
        while (key := key.rpartition(".")[0]) and key not in sections:
            sections[key] = _SECTION
    return sections | parameter_forms(flat) | flat


def _told_apart(trees: dict[int, Flat], facets: Sequence[Hashable], keys: Sequence[str]) -> dict[int, _Words]:
    """Split the groups by the key that differs most, and then each part, until no two are left together."""
    sections = {key.rpartition(".")[0] for tree in trees.values() for key in tree}

    def kinds(key: str) -> int:
        return len({(facets[place], repr(tree.get(key))) for place, tree in trees.items()})

    def worth(key: str) -> tuple[float, ...]:
        """A section that some lack comes before its settings, and a tie goes to the greater ratio."""
        values, above = [tree.get(key) for tree in trees.values()], key.rpartition(".")[0]
        rank = next((n for n, first in enumerate(_FIRST) if f".{key}".endswith(f".{first}")), len(_FIRST))
        is_shared = not above or all(above in tree for tree in trees.values())
        sizes = [abs(size) for size in map(finite, values) if size] or [1]
        return -rank, is_shared, key != "behavior", kinds(key), key in sections, max(sizes) / min(sizes)

    least = len({facets[place] for place in trees})
    keys = [key for key in keys if kinds(key) > least]
    trainers = {repr(tree.get(_TRAINER)) for tree in trees.values()}  # are named even if facets part them
    best = _TRAINER if len(trainers) > 1 else max(keys, key=worth, default=None)
    if best is None:
        return {place: [] for place in trees}
    parts: dict[str, dict[int, Flat]] = {}
    for place, tree in trees.items():
        parts.setdefault(repr(tree.get(best)), {})[place] = tree
    return {
        place: [(best, part[place].get(best)), *words]
        for part in parts.values()
        for place, words in _told_apart(part, facets, keys).items()
    }


def _texts(words: Iterable[tuple[str, Any]]) -> dict[str, str]:
    """How each is written, by its `repr`."""
    values: dict[str, list[Any]] = {}
    for key, value in words:
        values.setdefault(key, []).append(value)
    return {
        repr((key, value)): _text(key, name, short)
        for key, name in short_names(list(values)).items()
        for value, short in zip(values[key], brief(values[key]), strict=True)
    }


def _text(key: str, name: str, value: Any) -> str:
    if key == _TRAINER and isinstance(value, str):
        return value.upper() if value.isalpha() else value
    if key.startswith("behaviors.") and (owner := key.split(".")[1]) not in name.split("."):
        name = f"{owner}.{name}"
    if value is None or value is _SECTION:
        name = key.partition(".")[2] if key.startswith("environment_parameters.") else name
        return name if value else f"no {name}"
    return describe({key: value}, {key: name})[0]
