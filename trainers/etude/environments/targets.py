"""Targets: the places in an environment to which a parameter's values go."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import gymnasium
import numpy as np

from etude.environments import paths
from etude.environments.paths import Path, PathError
from etude.environments.wrapping import Env, owns, wrapper_chain
from etude.errors import SettingsError
from etude.settings.parameters import Parameter
from etude.settings.samplers import Adaptive, Constant, extreme_numbers, listed_values
from etude.text.messages import did_you_mean


@dataclass(frozen=True)
class Target:
    """One of a parameter's targets, as the settings give it."""

    name: str
    parameter: Parameter
    text: str

    @property
    def kind(self) -> str:
        """`options`, `kwargs` or `attribute`."""
        prefix, dot, _ = self.text.partition(".")
        return prefix if dot and prefix in ("options", "kwargs") else "attribute"

    @property
    def scales(self) -> bool:
        return self.parameter.mode == "scale"

    @property
    def keys(self) -> list[str]:
        """The nested keys of a reset option or constructor argument."""
        return self.text.split(".")[1:]

    def message(self, problem: object) -> str:
        about = "" if self.text == self.name else f" (target {self.text})"
        return f"environment_parameters.{self.name}{about}: {problem}"

    def examples(self) -> list[Any]:
        """Values that span what each lesson gives, to try before training starts."""
        examples: list[Any] = []
        for sampler in self.parameter.samplers:
            examples += listed_values(sampler)
            examples += [round(end) if self.parameter.integer else end for end in extreme_numbers(sampler)]
        return examples

    @property
    def draws_fractions(self) -> bool:
        return any(map(extreme_numbers, self.parameter.samplers)) and not self.parameter.integer

    @property
    def varies_by_episode(self) -> bool:
        """Whether two episodes that begin in one lesson and resampling interval may get different values."""
        is_drawn = not all(isinstance(sampler, Constant) for sampler in self.parameter.samplers)
        is_pinned = any(isinstance(sampler, Adaptive) for sampler in self.parameter.samplers)  # at an end
        return is_pinned or (is_drawn and not self.parameter.resampling_interval)

    def check_fit(self, current: Any) -> None:
        """Raise now the SettingsError that a later value would."""
        if self.draws_fractions:
            self.combine(current, 0.5)  # a draw is seldom whole, even if its range's ends are
        for example in self.examples():
            self.combine(current, example)

    def combine(self, current: Any, value: Any) -> Any:
        """What replaces `current` when the parameter is `value`. An array keeps its shape."""
        if type(value) is float and type(current) is float:
            return current * value if self.scales else value
        try:
            new = _scaled(current, value) if self.scales else copy.deepcopy(value)
            if isinstance(current, np.ndarray | np.generic):
                return _like_array(current, new)
            if isinstance(current, list | tuple) and self.parameter.elementwise:
                return _like_sequence(current, np.broadcast_to(new, np.shape(current)).tolist())
            if paths.is_number(new) and isinstance(current, list | tuple):
                return type(current)([new] * len(current))
            if paths.is_number(current) and isinstance(new, str):
                raise TypeError("that is text, not a number")
        except (TypeError, ValueError) as error:
            verb = "scale" if self.scales else "replace"
            raise SettingsError(self.message(f"{value!r} cannot {verb} {current!r}: {error}.")) from None
        return new


def targets_of(parameters: Mapping[str, Parameter]) -> list[Target]:
    return [
        Target(name, parameter, text)
        for name, parameter in parameters.items()
        for text in parameter.target or (name,)
    ]


def _scaled(current: Any, factor: Any) -> Any:
    if np.asarray(current).dtype.kind not in "iuf" or np.asarray(factor).dtype.kind not in "iuf":
        raise TypeError("`mode: scale` multiplies numbers")
    product = np.multiply(current, factor)
    if isinstance(current, np.ndarray | np.generic):
        return product
    return tuple(product.tolist()) if isinstance(current, tuple) else product.tolist()


def _like_array(current: Any, new: Any) -> Any:
    if current.dtype.kind in "iub" and np.any(np.asarray(new, float) % 1):
        raise ValueError("it holds whole numbers, so set `integer: true`")
    return np.full(current.shape, new, current.dtype)[()]


def _like_sequence(current: Any, new: Any) -> Any:
    """Nested lists, with tuples wherever `current` has them."""
    if not isinstance(current, list | tuple):
        return new
    items = list(map(_like_sequence, current, new))
    return tuple(items) if isinstance(current, tuple) else items


def put(nest: dict[str, Any], keys: Sequence[str], value: Any) -> None:
    """Set `nest[a][b]`, replacing the dicts on the way rather than changing them."""
    for key in keys[:-1]:
        inner = nest.get(key)
        nest[key] = nest = dict(inner) if isinstance(inner, Mapping) else {}
    nest[keys[-1]] = value


@dataclass(frozen=True)
class Attribute:
    """A target found in one instance of an environment, and the value that it had there at first."""

    target: Target
    owner: Env
    path: Path
    original: Any

    @classmethod
    def find(cls, target: Target, env: Env, arguments: Iterable[str]) -> "Attribute":
        """`arguments` are the constructor's, to suggest if there is no such attribute."""
        try:
            path = paths.parse(target.text)
            owner = _owner(env, path[0].key, arguments)
            _unshare(owner, path[0].key)
            original = paths.read(owner, path)
            if callable(original) or path[-1].kind == "element":
                raise PathError("It names a method or an element, not a value.")
        except PathError as error:
            raise SettingsError(target.message(error)) from None
        attribute = cls(target, owner, path, _copy(original))
        try:
            attribute.write(original)
        except (AttributeError, TypeError, ValueError) as error:
            raise SettingsError(target.message(f"It cannot be set: {error}.")) from None
        target.check_fit(original)
        return attribute

    def read(self) -> Any:
        return paths.read(self.owner, self.path)

    def write(self, value: Any) -> None:
        paths.write(self.owner, self.path, value)

    def restore(self) -> None:
        self.write(_copy(self.original))

    def apply(self, value: Any) -> None:
        self.write(self.target.combine(self.read() if self.target.scales else self.original, value))


def apply_all(attributes: Sequence[Attribute], values: Mapping[str, Any]) -> None:
    # Restoring all before applying any lets two parameters scale the same array, and nothing compounds.
    for attribute in attributes:
        if attribute.target.scales or attribute.target.name not in values:
            attribute.restore()
    for attribute in attributes:
        if attribute.target.name in values:
            attribute.apply(values[attribute.target.name])


class Found(Protocol):
    """A target, and the value that it had at first."""

    @property
    def target(self) -> Target: ...

    @property
    def original(self) -> Any: ...


def element_shapes(
    parameters: Mapping[str, Parameter], attributes: Sequence[Found]
) -> dict[str, tuple[int, ...]]:
    """The shape in which each elementwise parameter is drawn, which is that of its targets."""
    shapes = {}
    for name in (name for name, parameter in parameters.items() if parameter.elementwise):
        found = {it.target.text: _shape(it) for it in attributes if it.target.name == name}
        if not found:
            raise SettingsError(
                f"environment_parameters.{name}: elementwise needs an array attribute, to read its shape. "
                "Name one with `target`."
            )
        if len(set(found.values())) > 1:
            listed = " and ".join(f"{text} has {shape}" for text, shape in found.items())
            raise SettingsError(
                f"environment_parameters.{name}: Its targets share one elementwise draw, so they need one "
                f"shape, but {listed}. Give each a parameter of its own."
            )
        shapes[name] = next(iter(found.values()))
    return shapes


def _shape(attribute: Found) -> tuple[int, ...]:
    elements = np.asarray(attribute.original, object)
    if not elements.ndim or not all(isinstance(it, int | float | np.number) for it in elements.flat):
        problem = f"elementwise needs an array of numbers, and this holds {attribute.original!r}."
        raise SettingsError(attribute.target.message(problem))
    return elements.shape


def _copy(value: Any) -> Any:
    return copy.deepcopy(value) if isinstance(value, dict | list | np.ndarray) else value


def _owner(env: Env, name: str, arguments: Iterable[str]) -> Env:
    for layer in wrapper_chain(env):
        if owns(layer, name):
            return layer
    known = {known for layer in wrapper_chain(env) for known in dir(layer) if not known.startswith("__")}
    hint = did_you_mean(name, known - set(dir(gymnasium.Wrapper)))
    if name in arguments:
        hint += f" It is a constructor argument: use `target: kwargs.{name}`."
    hint = hint or (
        " Say where the value goes with `target`, or give it a set_parameters method. "
        "`etude init ENV` lists its targets."
    )
    raise PathError(f"{type(env.unwrapped).__name__} has no attribute {name!r}.{hint}")


def _unshare(owner: Env, name: str) -> None:
    """Give an instance its own copy of a class's list, dict or array, such as Acrobot's `AVAIL_TORQUE`."""
    shared = getattr(type(owner), name, None)
    if isinstance(shared, dict | list | np.ndarray) and getattr(owner, name) is shared:
        setattr(owner, name, copy.deepcopy(shared))
