"""Discrete actions, as networks give them and read them. The first axis is the batch."""

import jax
import jax.numpy as jnp

from etude.core.spaces import Spaces
from etude.networks.layers import Layers, Tensor


def branch_log_probs(spaces: Spaces, logits: Tensor) -> list[Tensor]:
    """[batch, choices] -> [batch, size] for each branch."""
    return [jax.nn.log_softmax(logits[:, branch]) for branch in spaces.branches]


def select(values: Tensor, index: Tensor) -> Tensor:
    """`values[row, ..., index[row]]` for each row, in a form whose gradient needs no scatter."""
    is_chosen = index.reshape(-1, *(1,) * (values.ndim - 1)) == jnp.arange(values.shape[-1])
    return jnp.where(is_chosen, values, 0).sum(-1)


def action_codes(spaces: Spaces, layers: Layers, actions: Tensor) -> list[Tensor]:
    """For a network to read: the continuous values, and each branch one-hot. Any axes may lead."""
    codes = [
        layers.floats(actions[..., column, None] == layers.xp.arange(size))
        for column, size in enumerate(spaces.branch_sizes, spaces.continuous)
    ]
    return [actions[..., : spaces.continuous], *codes]
