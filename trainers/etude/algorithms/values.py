"""Values and losses, with their axis of reward signals."""

import jax.numpy as jnp

from etude.compiled.model import Metrics
from etude.networks.layers import Tensor


def added_to_first(values: Tensor, bonus: Tensor) -> Tensor:
    """[batch, signals, ...] and [batch]. A bonus of no signal, such as entropy's, counts once."""
    first = values[:, :1] + bonus.reshape(-1, *(1,) * (values.ndim - 1))
    return jnp.concatenate([first, values[:, 1:]], 1)


def value_means(names: list[str], values: Tensor, valid: Tensor | None) -> Metrics:
    """`values` is [batch, signals]."""
    return {name: values[:, n].mean(where=valid) for n, name in enumerate(names)}


def checked(method: str, losses: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The answer of a method that a plugin may replace. One of another shape might broadcast, unnoticed."""
    if (found := getattr(losses, "shape", type(losses).__name__)) != shape:
        raise ValueError(
            f"{method} must return an array of its first argument's shape, {shape}, not {found}."
        )
    return losses
