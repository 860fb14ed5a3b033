"""The operations that networks are made of, on NumPy arrays.

Acting uses this class, since NumPy answers a small batch sooner than a compiled call starts. Learning
and export override a few methods, to run the same networks on JAX arrays or to record them as ONNX.
"""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from etude.core.spaces import Array

Tensor = Any  # a NumPy array, a JAX array or a value in an ONNX graph; the first axis is the batch
Weights = Mapping[str, Any]

HIDDEN_GAIN = math.sqrt(2)
_ABSENT = -1e9  # the attention score of an entity that is not there


class Layers:
    """Layers that look up their weights by name. Sizes and gains matter only when the weights are created."""

    xp: Any = np  # or `jax.numpy`
    scope = ""  # what comes before each name

    def __init__(self, weights: Weights) -> None:
        self.weights = weights

    def under(self, name: str) -> Self:
        """The same layers, with names of their own."""
        inner = copy.copy(self)
        inner.scope = f"{self.scope}{name}/"
        return inner

    def reuse(self) -> Self:
        """Through these, a layer may be named again, to apply the same weights to another input."""
        return self

    def dense(self, name: str, x: Tensor, width: int, gain: float = HIDDEN_GAIN) -> Tensor:
        """[..., inputs] -> [..., width]."""
        if x.ndim == 2:
            return self._affine(self.scope + name, x, width, gain)
        rows = self._affine(self.scope + name, x.reshape(-1, x.shape[-1]), width, gain)
        return rows.reshape(*x.shape[:-1], width)

    def conv1d(
        self, name: str, x: Tensor, channels: int, kernel: int, stride: int = 1, pad: int = 0
    ) -> Tensor:
        """[batch, length, channels in] -> [batch, windows, channels]."""
        if x.ndim != 3 or x.shape[1] + 2 * pad < kernel:
            raise ValueError(
                f"conv1d needs [batch, length, channels] of length {kernel} or more, not {x.shape}."
            )
        zeros = [x[:, :1] * 0] * pad
        x = self.xp.concatenate([*zeros, x, *zeros], axis=1)
        starts = x.shape[1] - kernel + 1
        return self.dense(name, self.join([x[:, n : n + starts : stride] for n in range(kernel)]), channels)

    def conv(self, name: str, x: Tensor, channels: int, kernel: int, stride: int = 1, pad: int = 0) -> Tensor:
        """[batch, height, width, channels], with weights [kernel, kernel, channels in, channels out]."""
        name = self.scope + name
        windows = _windows(np.pad(x, [(0, 0), (pad, pad), (pad, pad), (0, 0)]) if pad else x, kernel, stride)
        return np.tensordot(windows, self.weights[name + "/weight"], 3) + self.weights[name + "/bias"]

    def max_pool(self, x: Tensor, kernel: int, stride: int) -> Tensor:
        return _windows(x, kernel, stride).max(axis=(3, 4))

    def embed(self, name: str, ids: Tensor, count: int, width: int) -> Tensor:
        """Whole numbers from 0 to `count` - 1, [...] -> [..., width]."""
        if ids.max(initial=0) >= count:
            raise ValueError(f"embed got the id {ids.max()}, so its count must be more than {count}.")
        return self.weights[self.scope + name][ids]

    def attention(self, name: str, entities: Tensor, present: Tensor, heads: int = 4) -> Tensor:
        """Residual self-attention, [batch, entities, width]. `present` is [batch, entities]."""
        xp, (_, count, width) = self.xp, entities.shape
        size = math.ceil(width / heads)  # of a head
        x = self.standardize(entities).reshape(-1, width)
        queries, keys, values = (
            self.dense(f"{name}/{part}", x, heads * size, gain=0.35)
            .reshape(-1, count, heads, size)
            .transpose(0, 2, 1, 3)
            for part in ("query", "key", "value")
        )
        scores = queries @ keys.transpose(0, 1, 3, 2) / math.sqrt(width)
        weights = self.softmax(xp.where(present.reshape(-1, 1, 1, count), scores, _ABSENT))
        mixed = (weights @ values).transpose(0, 2, 1, 3).reshape(-1, heads * size)
        x = x + self.dense(f"{name}/output", mixed, width, gain=0.35)
        return self.standardize(x).reshape(-1, count, width)

    def pool(self, entities: Tensor, present: Tensor) -> Tensor:
        """The mean of those that are present, or 0 if none is: [batch, entities, width] -> [batch, width]."""
        present = self.floats(present)
        shares = present / self.xp.maximum(present.sum(-1, keepdims=True), 1.0)
        return (entities * shares.reshape(-1, entities.shape[1], 1)).sum(1)

    def vector(self, name: str, size: int, initial: float) -> Tensor:
        return self.weights[self.scope + name]

    def pytree(self, name: str, create: Callable[[Any], Any]) -> Any:
        """Weights of any JAX library. `create` gives the first ones, from a random key."""
        raise TypeError("pytree is for JAX code. Give the encoder the attribute `uses_jax = True`.")

    def layer_norm(self, name: str, x: Tensor, width: int | None = None) -> Tensor:
        """Ba et al. 2016."""
        width = width or x.shape[-1]
        scale, bias = self.vector(name + "/scale", width, 1), self.vector(name + "/bias", width, 0)
        return self.standardize(x) * scale + bias

    def dropout(self, name: str, x: Tensor) -> Tensor:
        """Only the layers that `with_dropout` makes drop anything."""
        return x

    def standardize(self, x: Tensor) -> Tensor:
        """Along the last axis."""
        centered = x - self.mean(x)
        return centered / self.xp.sqrt(self.mean(centered * centered) + 1e-5)

    def softmax(self, x: Tensor) -> Tensor:
        """Along the last axis."""
        weights = self.xp.exp(x - x.max(-1, keepdims=True))
        return weights / weights.sum(-1, keepdims=True)

    def mean(self, x: Tensor) -> Tensor:
        """[..., size] -> [..., 1]."""
        return x.mean(-1, keepdims=True)

    def floats(self, x: Tensor) -> Tensor:
        return x.astype(np.float32, copy=False)

    def flatten(self, x: Tensor) -> Tensor:
        return x.reshape(x.shape[0], -1)

    def argmax(self, x: Tensor) -> Tensor:
        """[batch, choices] -> [batch, 1], as floats."""
        return self.floats(x.argmax(axis=-1, keepdims=True))

    def join(self, xs: Sequence[Tensor]) -> Tensor:
        """Along the last axis."""
        return xs[0] if len(xs) == 1 else self.xp.concatenate(xs, axis=-1)

    def clip(self, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
        return self.xp.minimum(self.xp.maximum(x, low), high)

    def sigmoid(self, x: Tensor) -> Tensor:
        return self.xp.tanh(x * 0.5) * 0.5 + 0.5  # unlike 1 / (1 + exp(-x)), this cannot overflow

    def activate(self, activation: str, x: Tensor) -> Tensor:
        if activation == "tanh":
            return self.xp.tanh(x)
        if activation == "relu":
            return self.xp.maximum(x, 0.0)
        if activation != "swish":
            raise ValueError(f"The activation is swish, tanh or relu, not {activation!r}.")
        return x * self.sigmoid(x)

    def _affine(self, name: str, x: Tensor, width: int, gain: float) -> Tensor:
        return x.dot(self.weights[name + "/weight"]) + self.weights[name + "/bias"]


def _windows(x: Array, kernel: int, stride: int) -> Array:
    """[batch, height, width, channels] -> [batch, rows, columns, kernel, kernel, channels]."""
    windows = sliding_window_view(x, (kernel, kernel), axis=(1, 2))  # type: ignore[call-overload, unused-ignore]
    return np.moveaxis(windows[:, ::stride, ::stride], 3, -1)
