"""An environment's spaces, flattened into the two forms that the rest of Etude knows.

An observation is a tuple of arrays, one per part. An action is one float32 row: the continuous values,
with each bounded range mapped to [-1, 1], and then an index for each discrete branch.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Observations = tuple[Array, ...]
Keys = tuple[str | int, ...]  # that lead through Dicts and Tuples

_UNBOUNDED = 1e30  # environments often write the largest float for "no bound"

# Of an image, by encoder.
SMALLEST_SIDE = {"simple": 20, "nature_cnn": 36, "resnet": 15, "match3": 5, "fully_connected": 1}


@dataclass(frozen=True)
class Leaf:
    """One space that is not a Dict or Tuple, the mask of the allowed actions, or the episode's parameters.

    `entities` are a set, [most entities, features], in which a row of zeros stands for none.
    """

    path: Keys  # of parameters, their names
    kind: Literal["continuous", "discrete", "image", "entities", "mask", "parameters"]
    shape: tuple[int, ...]
    dtype: str  # of an observation: as it is stored and learned from
    low: tuple[float, ...] = ()  # per element, inclusive; left out where nothing needs it
    high: tuple[float, ...] = ()
    # Stored policies may lack these, so the defaults must go on meaning "as declared".
    given: str = ""  # the type that an observation is read as, if that is not `dtype`
    origin: tuple[float, ...] = ()  # per element: taken from an observation, in float64, before it is stored
    open_ended: tuple[bool, ...] = ()  # per element: an action that lacks a real bound on one side or both
    channels_first: bool = False  # of an image whose layout is known, and need not be told from its shape
    # A continuous observation's low and high: per element, or one for all. Only exported metadata uses them.
    limits: tuple[tuple[float, ...], ...] = field(default=(), compare=False)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def given_dtype(self) -> str:
        return self.given or self.dtype

    @property
    def choices(self) -> tuple[int, ...]:
        """How many values each element of a discrete part can take."""
        return tuple(int(high - low) + 1 for low, high in zip(self.low, self.high, strict=True))

    @property
    def bounded(self) -> Array:
        """Whether each element of an action has two real bounds."""
        finite = (np.array(self.low) > -_UNBOUNDED) & (np.array(self.high) < _UNBOUNDED)
        return np.asarray(finite & ~np.array(self.open_ended or False))

    @property
    def image_axes(self) -> tuple[int, int]:
        """The axes of height and width. Every other axis holds channels or stacked frames."""
        end = len(self.shape)
        if end == 2 or self.channels_first:
            return end - 2, end - 1
        first, middle, last = self.shape[-3:]
        # A square pair of axes is the picture, even under many channels: a 7x7 board may have 20.
        channels_last = first == middle or (middle != last and last <= first)
        return (end - 3, end - 2) if channels_last else (end - 2, end - 1)

    @property
    def image_sides(self) -> tuple[int, ...]:
        return tuple(self.shape[axis] for axis in self.image_axes)

    @property
    def is_observed(self) -> bool:
        """Whether it lies in the environment's own observation."""
        return bool(self.path) if self.kind == "mask" else self.kind != "parameters"

    @property
    def is_measurement(self) -> bool:
        """Whether it is a vector of real numbers: no table, which may be padded, no ids, and no flags."""
        real = self.given_dtype.startswith("float") and self.limits != ((0,), (1,))
        return self.kind == "continuous" and len(self.shape) <= 1 and real

    @cached_property
    def label(self) -> str:
        return "action mask" if self.kind == "mask" else f"observation{subscripts(self.path)}"

    def pick(self, observation: Any) -> Any:
        """This part of an observation as the environment gave it."""
        for key in self.path:
            observation = observation[key]
        return observation

    def cast(self, value: Any) -> Array:
        """Values as the environment gave them, in this part's type, which must lose no whole number."""
        dtype = self.given_dtype
        if dtype[0] == "f":
            return np.array(value, dtype)
        given = np.asarray(value)
        with np.errstate(invalid="ignore"):
            array = given.astype(dtype, copy=False)
        if array is not given and not np.array_equal(array, given):
            raise ValueError(f"it does not fit the declared type, {dtype}")
        return array

    def outside(self, batch: Array) -> Array:
        """Whether each of a batch of discrete observations has a value that the space lacks."""
        rows = batch.reshape(-1, self.size)
        return np.asarray(((rows < self.low) | (rows > self.high)).any(axis=1))

    def centered(self, batch: Array) -> Array:
        return np.asarray(batch - np.reshape(self.origin, self.shape))

    def as_stored(self, batch: Array) -> Array:
        """A batch that `cast` has given, as a run keeps it."""
        return (self.centered(batch) if self.origin else batch).astype(self.dtype, copy=False)

    def as_given(self, batch: Array) -> Array:
        """The inverse of `as_stored`, in a new array."""
        values = batch + np.reshape(self.origin, self.shape) if self.origin else batch
        return values.astype(self.given_dtype)


@dataclass(frozen=True)
class Spaces:
    observations: tuple[Leaf, ...]  # the action mask, if there is one, comes last
    actions: tuple[Leaf, ...]
    # For a script, whose continuous actions are neither scaled nor cut to float32.
    verbatim: bool = field(default=False, kw_only=True)

    @cached_property
    def masked(self) -> bool:
        return self.observations[-1].kind == "mask"

    @cached_property
    def parameters(self) -> Leaf | None:
        """The part that Etude adds for the critic, and that no environment gives."""
        return next((leaf for leaf in self.observations if leaf.kind == "parameters"), None)

    @property
    def sensors(self) -> list[Leaf]:
        """The parts of an observation that are neither the mask nor the parameters."""
        return [leaf for leaf in self.observations if leaf.kind not in ("mask", "parameters")]

    def with_parameters(self, parameters: Leaf | None) -> "Spaces":
        parts = [leaf for leaf in self.observations if leaf.kind != "parameters"]
        if parameters:
            parts.insert(len(parts) - self.masked, parameters)
        return Spaces(tuple(parts), self.actions)

    @cached_property
    def continuous(self) -> int:
        """The number of continuous action values."""
        return sum(leaf.size for leaf in self.actions if leaf.kind == "continuous")

    @property
    def branch_sizes(self) -> list[int]:
        """How many choices each discrete branch has."""
        return [size for leaf in self.actions if leaf.kind == "discrete" for size in leaf.choices]

    @cached_property
    def branches(self) -> tuple[slice, ...]:
        """Where each discrete branch's choices lie in a row of logits or of the mask."""
        return tuple(slice(*ends) for ends in pairwise(accumulate(self.branch_sizes, initial=0)))

    @cached_property
    def choices(self) -> int:
        """The number of choices in all branches together."""
        return sum(self.branch_sizes)

    @cached_property
    def action_width(self) -> int:
        return self.continuous + len(self.branches)

    @property
    def action_dtype(self) -> str:
        return "float64" if self.verbatim else "float32"

    @property
    def actions_by_column(self) -> list[Leaf]:
        """In the order in which a row holds them."""
        return sorted(self.actions, key=lambda leaf: leaf.kind == "discrete")

    @cached_property
    def action_range(self) -> "ActionRange":
        parts = self.actions_by_column
        low = np.concatenate([leaf.low for leaf in parts], dtype=np.float64)
        high = np.concatenate([leaf.high for leaf in parts], dtype=np.float64)
        discrete = np.concatenate([np.full(leaf.size, leaf.kind == "discrete") for leaf in parts])
        whole = np.concatenate([np.full(leaf.size, np.dtype(leaf.dtype).kind != "f") for leaf in parts])
        bounded = ~discrete & np.concatenate([leaf.bounded for leaf in parts])
        open_ended = np.concatenate([leaf.open_ended or (False,) * leaf.size for leaf in parts])
        start, end = np.where(bounded, low, -1), np.where(bounded, high, 1)
        shift = np.where(discrete, low, (start + end) / 2)
        shift = np.where(open_ended, np.clip(0, low + 1, high - 1), shift)  # so that [-1, 1] lies inside
        if self.verbatim:
            return ActionRange(
                low, high, np.ones_like(low), np.where(discrete, low, 0), bounded, whole & ~discrete
            )
        return ActionRange(low, high, (end - start) / 2, shift, bounded, whole & ~discrete)

    def empty_observations(self, *leading: int) -> Observations:
        return tuple([np.zeros(leading + leaf.shape, leaf.dtype) for leaf in self.observations])

    def blank_observations(self) -> Observations:
        """A batch of one to make weights with: zeros, but the lowest value of what is discrete."""
        parts = zip(self.observations, self.empty_observations(1), strict=True)
        return tuple(
            np.reshape(it.low, x.shape).astype(x.dtype) if it.kind == "discrete" else x for it, x in parts
        )

    def env_observations(self, observations: Observations) -> list[Any]:
        """A batch of N observations as N members of the environment's observation space."""
        paths, members = [], []
        for leaf, batch in zip(self.observations, observations, strict=True):
            if leaf.is_observed:
                paths.append(leaf.path)
                members.append(_each(leaf, leaf.as_given(batch)))
        return [nested(list(zip(paths, row, strict=True))) for row in zip(*members, strict=True)]

    def env_actions(self, actions: Array) -> list[Any]:
        """Rows of actions, [N, action_width], as N members of the environment's action space."""
        first = self.actions[0]
        if first.kind == "discrete" and not (first.path or first.shape):  # one Discrete, the commonest space
            choices: list[int] = actions.ravel().astype(int).tolist()
            return [int(first.low[0]) + choice for choice in choices] if first.low[0] else choices
        parts = self._action_parts(actions.astype(np.float64), np.dtype)
        if not first.path:
            return _each(first, parts[0])
        paths = [leaf.path for leaf in self.actions]
        rows = zip(*map(_each, self.actions, parts), strict=True)
        return [nested(list(zip(paths, row, strict=True))) for row in rows]

    def batched_actions(self, actions: Any, to_dtype: Callable[[str], Any] = np.dtype) -> Any:
        """The same rows, NumPy's or JAX's, as one member whose arrays have a leading axis of N."""
        parts = self._action_parts(actions, to_dtype)
        return nested([(leaf.path, part) for leaf, part in zip(self.actions, parts, strict=True)])

    def _action_parts(self, actions: Any, to_dtype: Callable[[str], Any]) -> list[Any]:
        span, xp = self.action_range, actions.__array_namespace__()
        values = actions * span.scale + span.shift
        if self.continuous:
            values = xp.minimum(xp.maximum(values, span.low), span.high)
        columns = {"continuous": 0, "discrete": self.continuous}
        parts = []
        for leaf in self.actions:
            start = columns[leaf.kind]
            columns[leaf.kind] += leaf.size
            part = values[:, start : start + leaf.size]
            if leaf.kind == "continuous" and not leaf.dtype.startswith("float"):
                part = xp.round(part)
            parts.append(part.astype(to_dtype(leaf.dtype)).reshape(-1, *leaf.shape))
        return parts


@dataclass(frozen=True)
class ActionRange:
    """Per column of an action: the environment gets `clip(action * scale + shift, low, high)`."""

    low: Array
    high: Array
    scale: Array
    shift: Array
    bounded: Array  # continuous, with two finite ends
    rounded: Array  # continuous, in a Box of whole numbers

    def rows(self, values: Array) -> Array:
        """The actions for which the environment gets these values."""
        return np.asarray((values - self.shift) / np.where(self.scale, self.scale, 1))


def surely_finite(array: Array) -> bool:
    """A check in one call, for every step. Values beyond about 1e19 fail it too, and need a closer look."""
    return array.dtype.kind != "f" or float(np.vdot(array, array)) < 1e38


def subscripts(path: Keys) -> str:
    """For messages, as in `['goal'][0]`."""
    return "".join(f"[{key!r}]" for key in path)


def mask_row(mask: Any) -> Array:
    """An action mask, given flat or as one array per branch, as a flat array of booleans."""
    pieces = mask if isinstance(mask, tuple | list) else [mask]
    return np.concatenate([np.ravel(piece) for piece in pieces]).astype(bool)


def _each(leaf: Leaf, values: Array) -> list[Any]:
    if leaf.shape:
        return [values[row] for row in range(len(values))]  # iterating ends in a slow IndexError
    return list(values.tolist()) if leaf.kind == "discrete" else [np.asarray(value) for value in values]


def nested(leaves: list[tuple[Keys, Any]]) -> Any:
    """Rebuild dicts and tuples from (path, value) pairs."""
    if not leaves[0][0]:
        return leaves[0][1]
    children: dict[str | int, list[tuple[Keys, Any]]] = {}
    for path, value in leaves:
        children.setdefault(path[0], []).append((path[1:], value))
    inner = {key: nested(below) for key, below in children.items()}
    return tuple(inner.values()) if isinstance(leaves[0][0][0], int) else inner
