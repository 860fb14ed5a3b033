"""Running networks along sequences, [T, B, ...]."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from etude.core.spaces import Observations
from etude.networks.layers import Layers, Tensor
from etude.networks.torso import Torso

_NUMBERS_AT_ONCE = 2**22  # in the observations of one forward pass; a whole buffer of images would not fit
_ROWS_AT_ONCE = 2**11  # so that a pass's activations stay in the processor's cache


def merged(tree: Any) -> Any:
    """[A, B, ...] -> [A * B, ...]."""
    return jax.tree.map(lambda x: x.reshape(x.shape[0] * x.shape[1], *x.shape[2:]), tree)


def per_step(function: Callable[..., Tensor], *arguments: Any, at_most: int = _ROWS_AT_ONCE) -> Tensor:
    """Apply a function of batches to arguments of shape [T, B, ...], a bounded number of rows at a time."""
    leaves = jax.tree.leaves(arguments)
    rows, count = leaves[0].shape[:2]
    if (at_once := min(_at_once(leaves), at_most)) >= rows * count:
        result = function(*merged(arguments))
    else:

        def one(step: Any) -> Tensor:
            return function(*jax.tree.map(lambda x: x[None], step))[0]

        result = jax.lax.map(one, merged(arguments), batch_size=at_once)
    return result.reshape(rows, count, *result.shape[1:])


def values_after(values: Tensor, ends: Tensor, value: Callable[..., Tensor], *arguments: Any) -> Tensor:
    """The value of what each step led to, [T, B, ...]. That is the next row's, but for the steps in `ends`.

    Only theirs are computed, by `value` of the arguments. `ends` holds indices into [T * B], and then T * B.
    """
    rows, count = values.shape[:2]
    at_once = min(_at_once(jax.tree.leaves(arguments)), max(count, 64), rows * count)

    def fill(number: Tensor, filled: Tensor) -> Tensor:
        steps = jax.lax.dynamic_slice_in_dim(ends, number * at_once, at_once)
        found = value(*jax.tree.map(lambda x: x.at[steps].get(mode="clip"), merged(arguments)))
        return filled.at[steps].set(found, mode="drop")

    passes = ((ends < rows * count).sum() + at_once - 1) // at_once
    return jax.lax.fori_loop(0, passes, fill, merged(jnp.roll(values, -1, 0))).reshape(values.shape)


def _at_once(leaves: list[Tensor]) -> int:
    numbers = sum(math.prod(leaf.shape[2:]) for leaf in leaves)
    return max(1, min(_ROWS_AT_ONCE, _NUMBERS_AT_ONCE // numbers))


def unroll(torso: Torso, layers: Layers, observations: Observations, first: Tensor, memory: Tensor) -> Any:
    """Features and the memory after each step, [T, B, ...], from the memory before the first, [B, size]."""
    return remembered(
        torso, layers, per_step(lambda batch: torso.features(layers, batch), observations), first, memory
    )


def remembered(torso: Torso, layers: Layers, features: Tensor, first: Tensor, memory: Tensor) -> Any:
    """`unroll`, for features that are already known."""
    if not torso.memory_size:
        return features, jnp.zeros((*first.shape, 0))

    def step(memory: Tensor, inputs: tuple[Tensor, Tensor]) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        features, first = inputs
        output, memory = torso.remember(layers, features, jnp.where(first[:, None], 0, memory))
        return memory, (output, memory)

    return jax.lax.scan(step, memory, (features, first))[1]


def last_memory(first: Tensor, after: Tensor, valid: Tensor | None) -> Tensor:
    """The memory after each column's last step, from that before the first, [B, size], and after each."""
    if valid is None:
        return after[-1]
    return jnp.concatenate([first[None], after])[valid.sum(0), jnp.arange(len(first))]
