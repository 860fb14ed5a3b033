"""Changing settings by dotted path, as `--set`, flags and `overrides=` do."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from etude.settings.base import nearest
from etude.settings.bases import EXTENDS
from etude.settings.behavior import BehaviorSettings
from etude.settings.parameters import VALUE_KEYS, Parameter
from etude.settings.reading import read_value
from etude.settings.schema import ENV_KEYS, Settings
from etude.settings.tree import (
    MAX_DEPTH,
    TOO_DEEP,
    Place,
    Report,
    Text,
    Tree,
    from_python,
    is_blank,
    refuse,
    section,
    text_at,
)
from etude.text.messages import did_you_mean

_PARAMETER_SECTIONS = (("environment_parameters",), ("evaluation", "parameters"))
_PARAMETER_KEYS = {*Parameter.model_fields, *VALUE_KEYS}
# Sections whose keys are the user's own names, which may hold dots, and the keys that can follow such a name.
_NAMED: dict[tuple[str, ...], Collection[str]] = {
    ("behaviors",): BehaviorSettings.model_fields,
    ("stop",): (),
    ("sweep", "parameters"): (),
    **dict.fromkeys(_PARAMETER_SECTIONS, _PARAMETER_KEYS),
}


def parse_assignments(assignments: Iterable[str]) -> dict[str, object]:
    """Turn the texts of `--set KEY=VALUE` into overrides. Values stay as typed until `load` reads them."""
    overrides: dict[str, object] = {}
    report = Report()
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not key or not equals:
            refuse(Place("--set"), f"Expected KEY=VALUE, not '{assignment}'.")
        place = Place("--set", path=(key,), strict=True)
        overrides.pop(key, None)  # so that the later one also comes later
        overrides[text_at(key, place)] = read_value(value, place, report)
    report.raise_errors()
    return overrides


def apply_overrides(tree: Tree, overrides: Mapping[str, object], report: Report) -> Tree:
    for key, given in overrides.items():
        place = key.place if isinstance(key, Text) else Place(path=(key,), strict=True)
        steps = key.split(".")
        if len(steps) > MAX_DEPTH:
            refuse(place, TOO_DEEP)
        value = from_python(given, place)
        try:
            for path in _paths(tree, steps):
                tree = _assign(tree, path, value, place)
        except LookupError as error:
            report.error(place, str(error))
    return tree


def _paths(tree: Tree, steps: list[str]) -> list[tuple[str, ...]]:
    """The places in the tree that a dotted path stands for."""
    behaviors = section(tree.get("behaviors"))
    if steps[0] in BehaviorSettings.model_fields:
        paths = [("behaviors", name, *steps) for name in behaviors]
        if not behaviors or not is_blank(tree.get("default_settings")):
            paths.append(("default_settings", *steps))
        return paths
    if steps[0] == EXTENDS:
        raise LookupError("Bases are read before any override, so this can only stand in the config itself.")
    if steps[0] not in Settings.model_fields:
        hint = Settings.elsewhere(steps[0]) or nearest(
            steps[0], [*BehaviorSettings.model_fields, *Settings.model_fields]
        )
        raise LookupError(f"Unknown key.{hint}")
    for prefix, followers in _NAMED.items():
        if tuple(steps[: len(prefix)]) == prefix and (rest := steps[len(prefix) :]):
            names = tree
            for step in prefix:
                names = section(names.get(step))
            name, *below = _split_name(rest, names, followers)
            if prefix == ("behaviors",) and behaviors and name not in behaviors:
                raise LookupError(f"There is no behavior '{name}'.{did_you_mean(name, behaviors)}")
            return [(*prefix, name, *below)]
    return [tuple(steps)]


def _split_name(steps: list[str], names: Tree, followers: Collection[str]) -> list[str]:
    """Join the steps that make up a name: the longest that exists, else all before a key that may follow."""
    ends = range(1, len(steps) + 1)
    existing = [end for end in ends if followers and ".".join(steps[:end]) in names]
    followed = [end for end in ends if end == len(steps) or steps[end] in followers]
    end = existing[-1] if existing else followed[0]
    return [".".join(steps[:end]), *steps[end:]]


def _assign(node: Any, path: tuple[str, ...], value: Any, place: Place, depth: int = 0) -> Any:
    """A copy of `node` with `value` at `path`. A section given as the value changes only the keys it has."""
    here, rest = path[:depth], path[depth:]
    if here and here[:-1] in _PARAMETER_SECTIONS and (not rest or rest[0] in _PARAMETER_KEYS):
        return _assign_parameter(node, path, value, place, depth)
    if not rest:
        if isinstance(node, dict) and isinstance(value, dict) and value and "sampler_type" not in value:
            for key, item in value.items():
                node = _assign(node, (*path, key), item, key.place, depth)
            return node
        return value
    if isinstance(node, list):
        if rest[0] not in map(str, range(len(node))):
            raise LookupError(f"'{here[-1]}' is a list of {len(node)}; name an item by its number, from 0.")
        index = int(rest[0])
        return [*node[:index], _assign(node[index], path, value, place, depth + 1), *node[index + 1 :]]
    if isinstance(node, str) and not is_blank(node) and rest[0] == "kwargs":
        node = {"class": node}
    if not section(node) and here[-1:] == ("reward_signals",):
        node = {"extrinsic": {}}  # the default, which naming another signal must not take away
    return _with_key(section(node), path, value, place, depth)


def _with_key(node: Tree, path: tuple[str, ...], value: Any, place: Place, depth: int) -> Tree:
    name = path[depth]
    child = _assign(node.get(name), path, value, place, depth + 1)
    if name in node and depth + 1 < len(path):
        return {**node, name: child}
    # The key is replaced too, so that a message about the value points here and not at the file.
    key = text_at(name, place, bare=True)
    if path[:-1] == ("env_settings",) and path[-1] in ENV_KEYS:
        node = {other: item for other, item in node.items() if other not in ENV_KEYS}
    return {key if other == name else other: item for other, item in node.items()} | {key: child}


def _assign_parameter(node: Any, path: tuple[str, ...], value: Any, place: Place, depth: int) -> Tree:
    """A parameter that gets another kind of value keeps its target, mode and the like."""
    keys = node if isinstance(node, dict) else {} if node is None else {"value": node}
    if depth < len(path):
        changes = _with_key(keys, path, value, place, depth)
        named = {path[depth]}
    else:
        given = value if isinstance(value, dict) else {text_at("value", place): value}
        changes = {key: item for key, item in keys.items() if key not in given} | given
        named = set(given)
    for kind in ({"value"}, {"curriculum"}, {"sampler_type", "sampler_parameters"}):
        if named & kind:
            return {
                key: item for key, item in changes.items() if key in kind | named or key not in VALUE_KEYS
            }
    return changes
