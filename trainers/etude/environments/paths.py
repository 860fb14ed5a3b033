"""Paths such as `model.geom_friction[:,0]`: parsed, never evaluated, then read and written."""

import ast
import sys
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from etude.text.messages import did_you_mean


class PathError(Exception):
    """Why a path cannot be used, as a sentence."""


class Step(NamedTuple):
    """`.key`, `[key]`, or a MuJoCo model's `.body("torso")`, whose key is ("body", "torso")."""

    kind: Literal["name", "index", "element"]
    key: Any


Path = tuple[Step, ...]


def parse(text: str) -> Path:
    try:
        return _steps(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError):
        raise PathError(
            'It is not a path such as length, config.lanes, model.opt.gravity[2] or model.body("torso").mass.'
        ) from None


def _steps(node: ast.expr) -> Path:
    match node:
        case ast.Name(name) if not name.startswith("__"):
            return (Step("name", name),)
        case ast.Attribute(parent, name) if not name.startswith("__"):
            return (*_steps(parent), Step("name", name))
        case ast.Subscript(parent, index):
            return (*_steps(parent), Step("index", _index(index)))
        case ast.Call(ast.Attribute(parent, kind), [ast.Constant(str() | int() as name)], []):
            return (*_steps(parent), Step("element", (kind, name)))
    raise ValueError


def _index(node: ast.expr) -> Any:
    match node:
        case ast.Constant(int() | str() as key):
            return key
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
            return -number
        case ast.Slice(lower, upper, step):
            return slice(*(part and _index(part) for part in (lower, upper, step)))
        case ast.Tuple(parts):
            return tuple(_index(part) for part in parts)
    raise ValueError


def is_mujoco_model(candidate: Any) -> bool:
    mujoco = sys.modules.get("mujoco")  # if nothing has imported it, there is no model
    return mujoco is not None and isinstance(candidate, mujoco.MjModel)


def read(holder: Any, path: Path) -> Any:
    for step in path:
        holder = _child(holder, step)
    return holder


def write(holder: Any, path: Path, value: Any) -> None:
    parent, (kind, key) = read(holder, path[:-1]), path[-1]
    if kind == "index" and isinstance(parent, tuple):
        items = list(parent)
        items[key] = value
        write(holder, path[:-1], tuple(items))
    elif kind == "index" or isinstance(parent, Mapping):
        parent[key] = value
    else:
        setattr(parent, key, value)


def _child(holder: Any, step: Step) -> Any:
    kind, key = step
    if kind == "element":
        return _element(holder, *key)
    if isinstance(holder, Mapping):
        if key not in holder:
            raise PathError(f"There is no key {key!r}.{did_you_mean(str(key), map(str, holder))}")
        return holder[key]
    try:
        return getattr(holder, key) if kind == "name" else holder[key]
    except AttributeError:
        raise PathError(f"{type(holder).__name__} has no {key!r}.{did_you_mean(key, dir(holder))}") from None
    except (IndexError, KeyError, TypeError, ValueError) as error:
        raise PathError(f"The index does not fit: {error}.") from None


# MjModel's methods that look up an element by name, each with the attribute that counts those elements.
_ELEMENTS = {
    "actuator": "nu",
    "body": "nbody",
    "equality": "neq",
    "geom": "ngeom",
    "joint": "njnt",
    "pair": "npair",
    "site": "nsite",
    "tendon": "ntendon",
}


def _element(model: Any, kind: str, name: str | int) -> Any:
    if not is_mujoco_model(model) or kind not in _ELEMENTS:
        raise PathError(f"A path calls nothing but a MuJoCo model's {', '.join(_ELEMENTS)}.")
    try:
        return getattr(model, kind)(name)
    except (IndexError, KeyError):
        names = element_names(model, kind)
        hint = did_you_mean(str(name), names) or f" It has: {', '.join(names) or 'none with a name'}."
        raise PathError(f"The model has no {kind} {name!r}.{hint}") from None


def element_names(model: Any, kind: str) -> list[str]:
    """The names of a MuJoCo model's bodies, geoms, joints or the like."""
    elements = (getattr(model, kind)(index) for index in range(getattr(model, _ELEMENTS[kind])))
    return [element.name for element in elements if element.name]


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number) and not isinstance(value, bool)
