"""Steps of experience, as sampling gives them and trainers take them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from etude.core.spaces import Array, Observations


class Mates(NamedTuple):
    """The team's other agents of a step's behavior, as it opens and closes: [T, B, mates, ...]."""

    observations: Observations
    actions: Array
    present: Array
    next_observations: Observations
    next_present: Array  # false for those that have terminated


class Trajectory(NamedTuple):
    """Arrays are [T, B, ...]. A column holds one lane's steps, in order and with no gaps."""

    observations: Observations
    actions: Array
    rewards: Array  # the environment's own, unscaled; in a game, with the agent's credit for its team
    terminated: Array
    truncated: Array
    next_observations: Observations  # at an episode's end its last observation, never the next one's first
    episode_steps: Array  # 0 at an agent's first step
    memory: Array  # [B, memory_size]: the actor's, before row 0
    valid: Array | None = None  # false in the padding below shorter columns; None if there can be none
    outputs: tuple[Any, ...] | None = None  # the actor's `PolicyOutput`, if the sampler has kept it
    mates: Mates | None = None  # if the trainer needs them

    @property
    def steps(self) -> int:
        return self.rewards.size if self.valid is None else int(self.valid.sum())

    @property
    def observed(self) -> Observations:
        """The observations that were acted on, without padding. They may have one leading axis or two."""
        return (
            self.observations if self.valid is None else tuple(leaf[self.valid] for leaf in self.observations)
        )

    def padded(self, rows: int) -> "Trajectory":
        if rows == len(self.rewards):
            return self
        return self.mapped(lambda x: np.concatenate([x, np.zeros((rows - len(x), *x.shape[1:]), x.dtype)]))

    def widened(self, lanes: int, mates: int) -> "Trajectory":
        """With empty columns, and with absent mates if it has any, up to these numbers."""
        rows = len(self.rewards)
        wide = joined([self], lambda arrays: padded(arrays[0], [rows, lanes]), padded(self.memory, [lanes]))
        return wide._replace(
            mates=joined_arrays([wide.mates], lambda arrays: padded(arrays[0], [rows, lanes, mates]))
        )

    def followed_by(self, *later: "Trajectory") -> "Trajectory":
        """Each column goes on with the later ones' steps. All have `valid`."""
        parts, memory = [self, *later], later[-1].memory if later else self.memory
        valids = [part.valid for part in parts if part.valid is not None]
        for part, own in zip(parts[::-1], valids[::-1], strict=True):
            memory = np.where(own.any(0, keepdims=True).T, part.memory, memory)
        valid = np.concatenate(valids)
        rows = np.argsort(~valid, axis=0, kind="stable")[: valid.sum(0).max()]
        return joined(parts, lambda arrays: np.concatenate(arrays)[rows, np.arange(valid.shape[1])], memory)

    def mapped(self, change: Callable[[Array], Array]) -> "Trajectory":
        """With this applied to each array that has rows."""
        return joined([self], lambda arrays: change(arrays[0]), self.memory)


def joined(
    parts: Sequence[Trajectory], join: Callable[[Sequence[Array]], Array], memory: Array
) -> Trajectory:
    """One trajectory, each of whose arrays with rows is `join` of the parts' own."""
    columns = zip(Trajectory._fields, zip(*parts, strict=True), strict=True)
    return Trajectory._make(
        memory if name == "memory" else joined_arrays(values, join) for name, values in columns
    )


def joined_arrays(values: Sequence[Any], join: Callable[[Sequence[Array]], Array]) -> Any:
    """Of nested tuples of one form, the one whose every array is `join` of theirs."""
    if isinstance(values[0], tuple):
        return getattr(type(values[0]), "_make", tuple)(
            joined_arrays(it, join) for it in zip(*values, strict=True)
        )
    return None if values[0] is None else join(values)


def padded(array: Array, shape: Sequence[int], value: int = 0) -> Array:
    """With this value added at the end of its first axes, until they have this shape."""
    whole = np.full((*shape, *array.shape[len(shape) :]), value, array.dtype)
    whole[tuple(map(slice, array.shape))] = array
    return whole
