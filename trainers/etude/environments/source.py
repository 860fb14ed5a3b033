"""What reading an environment's own code shows, without running it."""

import ast
import dis
import inspect
import random
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from etude.environments.wrapping import Env, wrapper_chain

_WITHOUT_WORLDS = {*sys.stdlib_module_names, "numpy", "gymnasium"} - {"ctypes"}
_CONSTANTS = (int, float, str, bytes, tuple, frozenset, np.generic, type(None))
_GENERATORS = {"random": random._inst, "numpy.random": np.random.mtrand._rand}
_BOOKKEEPING = ("metadata", "spec", "observation_space", "action_space", "_abc_impl")


def may_share_state(factory: Any) -> bool:
    """False if all that the code of this class or function can change seems to belong to one instance."""
    for value in _reached([factory]):
        if isinstance(value, FunctionType) and _package(value) not in _WITHOUT_WORLDS:
            operations = {it.opname for code in _codes(value.__code__) for it in dis.get_instructions(code)}
            if _is_installed(value) or operations & {"STORE_GLOBAL", "IMPORT_NAME"}:
                return True
            if any(_names_its_class(value, code) for code in _codes(value.__code__)):
                return True
        elif isinstance(value, type) or inspect.isroutine(value) or isinstance(value, np.ufunc):
            if _is_installed(value) and _package(value) not in _WITHOUT_WORLDS:
                return True
        elif isinstance(value, ModuleType):
            if _package(value) not in _WITHOUT_WORLDS:
                return True
        elif not isinstance(value, _CONSTANTS):
            return True
    return False


def _names_its_class(method: FunctionType, code: CodeType) -> bool:
    """As it must, to set an attribute of the class."""
    return bool({method.__qualname__.partition(".")[0], "type", "__class__"} & set(code.co_names))


def drawn_from(env: Env) -> set[str]:
    """Which of `random`, `numpy.random` and `spaces` the layers' own code draws from, once they are made."""
    found = set()
    for function in _reached(map(type, wrapper_chain(env))):
        if (
            not isinstance(function, FunctionType)
            or _is_installed(function)
            or function.__name__ == "__init__"
        ):
            continue
        value, before = None, ""
        for step in (it for code in _codes(function.__code__) for it in dis.get_instructions(code)):
            name = step.argval if step.opname in ("LOAD_GLOBAL", "LOAD_ATTR", "LOAD_METHOD") else ""
            if step.opname == "LOAD_GLOBAL":
                value = function.__globals__.get(name)
            else:
                value = getattr(value, name, None) if isinstance(value, ModuleType) else None
            if inspect.isroutine(value):
                found |= {
                    it for it, owner in _GENERATORS.items() if getattr(value, "__self__", None) is owner
                }
            if name == "sample" and before.endswith("space"):
                found.add("spaces")
            before = name
    return found


def used_only_by_constructors(env: Env) -> set[str]:
    """The attributes and keys that the layers' constructors name, and no code that runs later reads."""
    classes = {base for layer in wrapper_chain(env) for base in type(layer).__mro__}
    held = [it if callable(it) else type(it) for layer in wrapper_chain(env) for it in vars(layer).values()]
    reached = [it for it in _reached([*classes, *held]) if isinstance(it, FunctionType)]
    own = {it.__name__ for it in classes if _package(it) != "gymnasium"}
    later: list[ast.AST] = []
    constructing: list[ast.AST] = []
    for module in {sys.modules.get(it.__module__) for it in (*classes, *reached)}:
        with suppress(OSError, TypeError):  # it has no source
            for node in ast.parse(inspect.getsource(module)).body:  # type: ignore[arg-type]
                is_layer = isinstance(node, ast.ClassDef) and node.name in own
                for member in getattr(node, "body", ()) if is_layer else [node]:
                    is_constructor = is_layer and getattr(member, "name", "") == "__init__"
                    (constructing if is_constructor else later).append(member)

    while helpers := _called_only_by(constructing, later):
        constructing += helpers
        later = [node for node in later if node not in helpers]
    inner = [it for top in constructing for it in ast.walk(top) if it is not top]
    later += [it for it in inner if isinstance(it, ast.Lambda | ast.FunctionDef)]  # these may run at any time
    return _names(constructing, ast.Load | ast.Store) - _names(later, ast.Load)


def _called_only_by(callers: list[ast.AST], others: list[ast.AST]) -> list[ast.AST]:
    calls = [it.func for top in callers for it in ast.walk(top) if isinstance(it, ast.Call)]
    called = {getattr(it, "attr", None) or getattr(it, "id", None) for it in calls}
    named = _names(others, ast.Load) | {getattr(it, "id", "") for top in others for it in ast.walk(top)}
    only = called - named - {"reset", "step", "action_masks"}
    return [node for node in others if isinstance(node, ast.FunctionDef) and node.name in only]


def _names(trees: Iterable[ast.AST], uses: Any) -> set[str]:
    names = set()
    for node in (it for tree in trees for it in ast.walk(tree)):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, uses):
            names.add(node.attr)
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Attribute):
            names.add(node.target.attr)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            names.add(node.value)
    return names


def _reached(roots: Iterable[Any]) -> Iterator[Any]:
    """These, and what their code names, through the user's own classes, functions and modules."""
    waiting, seen = list(roots), {}
    while waiting:
        value = waiting.pop()
        if isinstance(value, property | cached_property | staticmethod | classmethod):
            waiting += [getattr(value, name, None) for name in ("fget", "fset", "func", "__func__")]
        elif id(value) not in seen:
            seen[id(value)] = value
            yield value
            if isinstance(value, type | FunctionType) and not _is_installed(value):
                waiting += _named_by(value)


def _named_by(value: type | FunctionType) -> list[Any]:
    if isinstance(value, type):
        data = ("__", *_BOOKKEEPING)
        members = vars(value).items()
        return [*value.__bases__, *(it for name, it in members if callable(it) or not name.startswith(data))]
    names = {name for code in _codes(value.__code__) for name in code.co_names}
    found = [value.__globals__[name] for name in names if name in value.__globals__]
    modules = [vars(it) for it in found if isinstance(it, ModuleType) and not _is_installed(it)]
    return found + [module[name] for module in modules for name in names if name in module]


def _codes(code: CodeType) -> list[CodeType]:
    return [code, *(inner for it in code.co_consts if isinstance(it, CodeType) for inner in _codes(it))]


def _module_name(value: Any) -> str:
    return value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "") or "builtins"


def _package(value: Any) -> str:
    return _module_name(value).partition(".")[0]


def _is_installed(value: Any) -> bool:
    file = getattr(sys.modules.get(_module_name(value)), "__file__", None) or ""
    return _package(value) in _WITHOUT_WORLDS or "site-packages" in file or "dist-packages" in file
