"""Giving parameters to a JAX environment: as arrays, from which each episode's `params` are built."""

import copy
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from etude.core.spaces import Array
from etude.environments import paths
from etude.environments.targets import Target
from etude.errors import SettingsError


class Field(NamedTuple):
    """A target found in the environment's `params`."""

    target: Target
    path: paths.Path
    original: Any

    @classmethod
    def find(cls, target: Target, params: Any) -> "Field":
        try:
            path = paths.parse(target.text)
            original = paths.read(params, path)
        except paths.PathError as error:
            known = ", ".join(list(dict(numbers_in(params)))[:20]) or "nothing"
            raise SettingsError(
                target.message(f"{error} The environment's parameters hold {known}.")
            ) from None
        if not _is_numeric(original):
            raise SettingsError(target.message(f"It holds {original!r:.200}, not a number or an array."))
        for example in target.examples():
            if not _is_numeric(example):
                problem = f"Compiled code takes only numbers, booleans and arrays of them, not {example!r}."
                raise SettingsError(target.message(problem))
        if not isinstance(original, int | float):
            original = np.asarray(original)
        target.check_fit(original if np.ndim(original) else np.float64(original))
        return cls(target, path, original)


class Fields:
    def __init__(self, params: Any, targets: Sequence[Target]) -> None:
        self.found = [Field.find(target, params) for target in targets]
        self._params = params
        self._forms = {it.target.name: _form(it) for it in self.found}

    def table(self, draws: Sequence[Mapping[str, Any]], rows: int) -> dict[str, Array]:
        """An array for each parameter, in a form that suits all its lessons. Spare rows repeat the first."""
        table = {}
        for name, (shape, dtype) in self._forms.items():
            values = [np.broadcast_to(draw[name], shape) if shape else draw[name] for draw in draws]
            table[name] = np.full((rows, *shape), values[0], dtype)
            table[name][: len(values)] = values
        return table

    def can_hold(self, draws: Sequence[Mapping[str, Any]]) -> bool:
        """Whether `table` keeps these values, which other settings may have drawn."""
        try:
            table = self.table(draws, len(draws))
        except (KeyError, TypeError, ValueError):
            return False
        whole = [name for name, column in table.items() if column.dtype.kind != "f"]
        return all(np.all(table[name][row] == it[name]) for name in whole for row, it in enumerate(draws))

    def params(self, values: Mapping[str, Any]) -> Any:
        """One episode's, from its row of the table."""
        params = self._params
        for target, path, original in self.found:
            value = values[target.name]
            value = jnp.asarray(paths.read(params, path)) * value if target.scales else value
            dtype = bool if _is_switch(target, original) else jnp.result_type(original, value)
            params = _written(params, path, jnp.broadcast_to(value, np.shape(original)).astype(dtype))
        return params


def numbers_in(holder: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The path and value of each number and array, in dicts and objects."""
    members = holder._asdict() if hasattr(holder, "_asdict") else getattr(holder, "__dict__", holder)
    for name, value in members.items() if isinstance(members, Mapping) else ():
        if _is_numeric(value):
            yield f"{prefix}{name}", value if isinstance(value, int | float) else np.asarray(value)
        elif isinstance(value, Mapping) or dataclasses.is_dataclass(value) or hasattr(value, "_asdict"):
            yield from numbers_in(value, f"{prefix}{name}.")


def _is_numeric(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return not hasattr(value, "_asdict") and all(map(_is_numeric, value))
    is_array = isinstance(value, np.ndarray | np.generic | jax.Array)
    return getattr(value.dtype, "kind", "O") in "biuf" if is_array else isinstance(value, int | float)


def _is_switch(target: Target, original: Any) -> bool:
    """Whether 0 and 1 stand for booleans, which `~` would otherwise turn into -1 and -2."""
    is_binary = not target.draws_fractions and all(np.isin(it, (0, 1)).all() for it in target.examples())
    return is_binary and np.asarray(original).dtype == bool


def _form(field: Field) -> tuple[tuple[int, ...], Any]:
    target, examples = field.target, [np.asarray(it) for it in field.target.examples()]
    dtype = np.float32 if target.draws_fractions else jax.dtypes.canonicalize_dtype(np.result_type(*examples))
    own = [np.shape(field.original)] if target.parameter.elementwise else []
    return np.broadcast_shapes(*own, *(it.shape for it in examples)), dtype


def _written(holder: Any, path: paths.Path, value: Any) -> Any:
    """A copy with the value at this path."""
    if not path:
        return value
    key, inner = path[0].key, _written(paths.read(holder, path[:1]), path[1:], value)
    if isinstance(holder, Mapping):
        return {**holder, key: inner}
    if isinstance(holder, list | tuple) and path[0].kind == "index":
        items = list(holder)
        items[key] = inner
        return getattr(holder, "_make", type(holder))(items)
    if path[0].kind == "index":
        return jnp.asarray(holder, jnp.result_type(holder, inner)).at[key].set(inner)
    if hasattr(holder, "_replace"):
        return holder._replace(**{key: inner})
    twin = copy.copy(holder)
    object.__setattr__(twin, key, inner)  # which even a frozen dataclass allows
    return twin
