"""Running networks along sequences, [T, B, ...]."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from etude.core.spaces import Observations
from etude.networks.layers import Layers, Tensor
from etude.networks.torso import Torso

_NUMBERS_AT_ONCE = 2**22  # in the observations of one forward pass; a whole buffer of images would not fit


def merged(tree: Any) -> Any:
    """[A, B, ...] -> [A * B, ...]."""
    return jax.tree.map(lambda x: x.reshape(x.shape[0] * x.shape[1], *x.shape[2:]), tree)


def per_step(function: Callable[..., Tensor], *arguments: Any) -> Tensor:
    """Apply a function of batches to arguments of shape [T, B, ...], a bounded number of rows at a time."""
    leaves = jax.tree.leaves(arguments)
    rows, count = leaves[0].shape[:2]
    at_once = max(1, _NUMBERS_AT_ONCE * rows * count // sum(leaf.size for leaf in leaves))
    if at_once >= rows * count:
        result = function(*merged(arguments))
    else:

        def one(step: Any) -> Tensor:
            return function(*jax.tree.map(lambda x: x[None], step))[0]

        result = jax.lax.map(one, merged(arguments), batch_size=at_once)
    return result.reshape(rows, count, *result.shape[1:])


def unroll(torso: Torso, layers: Layers, observations: Observations, first: Tensor, memory: Tensor) -> Any:
    """Features and the memory after each step, [T, B, ...], from the memory before the first, [B, size]."""
    features = per_step(lambda batch: torso.features(layers, batch), observations)
    if not torso.memory_size:
        return features, jnp.zeros((*first.shape, 0))

    def step(memory: Tensor, inputs: tuple[Tensor, Tensor]) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        features, first = inputs
        output, memory = torso.remember(layers, features, jnp.where(first[:, None], 0, memory))
        return memory, (output, memory)

    return jax.lax.scan(step, memory, (features, first))[1]


def memory_before(first: Tensor, after: Tensor) -> Tensor:
    """The memory before each step, from that before the first, [B, size], and after each, [T, B, size]."""
    return jnp.concatenate([first[None], after[:-1]])


def last_memory(first: Tensor, after: Tensor, valid: Tensor | None) -> Tensor:
    """The memory after each column's last step. The arguments are those of `memory_before`, and [T, B]."""
    if valid is None:
        return after[-1]
    return jnp.concatenate([first[None], after])[valid.sum(0), jnp.arange(len(first))]
