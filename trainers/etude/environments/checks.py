"""Checking what environments give and get, whatever kind they are, on its way through the buffers."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from etude.core.spaces import Array, Leaf, Observations, Spaces, surely_finite
from etude.core.trajectory import Trajectory

REWARD = Leaf((), "continuous", (), "float64")

_LARGEST = np.finfo(np.float32).max


class Fault(Exception):
    """An environment raised an exception, or returned something unusable."""

    def __init__(self, index: int, what: str, details: str = "") -> None:
        super().__init__(index, what, details)
        self.index, self.what, self.details = index, what, details


def check_choice(spaces: Spaces, actions: Array, masks: Array, indices: Sequence[int]) -> None:
    """Before these environments step. `masks` is the last part of the observations."""
    if spaces.masked:
        for branch in spaces.branches:
            if not masks[:, branch].any(axis=1).all():
                for index in indices:
                    if not masks[index, branch].any():
                        raise Fault(index, "gave an action mask that allows no action")
    if spaces.continuous and not surely_finite(actions):
        for index in indices:
            if not np.isfinite(actions[index]).all():
                raise Fault(index, f"was about to get a non-finite action from the policy: {actions[index]}")


def store(leaf: Leaf, buffer: Array, indices: Sequence[int], values: Any, label: str) -> None:
    """Write a value into each of these rows."""
    batch = checked(leaf, indices, values, label)
    if leaf.origin:
        batch = leaf.centered(batch)
    if isinstance(indices, range):
        buffer[:] = batch
    else:
        for row, index in enumerate(indices):  # for the few that a step resets, quicker than a list as index
            buffer[index] = batch[row]


def checked(leaf: Leaf, indices: Sequence[int], values: Any, label: str) -> Array:
    """These environments' values as one array: at once if all is well, and else find the one at fault."""
    try:
        batch = leaf.cast(values)
    except (ValueError, TypeError, OverflowError):
        batch = None
    if batch is None or batch.shape[1:] != leaf.shape or not surely_finite(batch):
        batch = np.stack([_checked(leaf, *given, label) for given in zip(indices, values, strict=True)])
    if leaf.kind == "discrete" and (outside := leaf.outside(batch)).any():
        row = int(outside.argmax())
        raise Fault(indices[row], f"gave a value outside the space of its {label}: {np.ravel(batch[row])}")
    return batch


def first_fault(spaces: Spaces, steps: Trajectory) -> tuple[int, Fault] | None:
    """The earliest, and its row, in steps that were taken where nothing could check them."""
    lanes, every = steps.rewards.shape[1], range(steps.rewards.size)
    flat = steps.mapped(lambda array: array.reshape(len(every), *array.shape[2:]))

    def check(observations: Observations) -> None:
        for leaf, values in zip(spaces.observations, observations, strict=True):
            checked(replace(leaf, given="") if leaf.given else leaf, every, values, leaf.label)

    faults = []
    for stage in (  # of a tick, in order, so that a cause is named and not what followed from it
        lambda: check(flat.observations),
        lambda: check_choice(spaces, flat.actions, flat.observations[-1], every),
        lambda: checked(REWARD, every, flat.rewards, "reward"),
        lambda: check(flat.next_observations),
    ):
        try:
            stage()
        except Fault as fault:
            faults.append((fault.index // lanes, Fault(fault.index % lanes, fault.what)))
    return min(faults, key=lambda it: it[0], default=None)


def _checked(leaf: Leaf, index: int, value: Any, label: str) -> Array:
    if value is None:
        raise Fault(index, f"gave None as its {label}. Only a terminated episode's last observation may be.")
    try:
        array = leaf.cast(value)
    except (ValueError, TypeError, OverflowError) as error:
        raise Fault(index, f"gave an unusable {label}, {value!r}: {error}") from error
    if array.shape != leaf.shape and not array.size == 1 == math.prod(leaf.shape):
        raise Fault(index, f"gave the wrong shape of {label}: {array.shape}, where {leaf.shape} was declared")
    if not np.all(np.abs(array) <= _LARGEST):  # learning makes float32 of it
        raise Fault(index, f"gave a non-finite {label}: {np.array2string(array, threshold=20)}")
    return array.reshape(leaf.shape)
