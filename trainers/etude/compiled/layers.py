"""Layers on JAX arrays."""

import math
import zlib
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from etude.compiled.convolution import convolution
from etude.networks.layers import Layers, Tensor, Weights


class JaxLayers(Layers):
    xp = jnp

    def conv(self, name: str, x: Tensor, channels: int, kernel: int, stride: int = 1, pad: int = 0) -> Tensor:
        weight, bias = (self.weights[f"{self.scope}{name}/{part}"] for part in ("weight", "bias"))
        return convolution(self.floats(x), weight, stride, pad) + bias

    def embed(self, name: str, ids: Tensor, count: int, width: int) -> Tensor:
        """An id outside the table gives NaN, which stops the run."""
        return jnp.take(self.weights[self.scope + name], ids, axis=0)

    def pytree(self, name: str, create: Callable[[Any], Any]) -> Any:
        shapes = jax.eval_shape(lambda: create(jax.random.key(0)))
        return jax.tree.map_with_path(
            lambda path, _: jnp.asarray(self.weights[self._leaf_name(name, path)]), shapes
        )

    def with_dropout(self, rate: Tensor, noise: Tensor, use: str) -> Layers:
        """The same layers, with units dropped. `noise`, a random float32, and the `use` choose them."""
        return _DroppingLayers(self.weights, rate, jax.lax.bitcast_convert_type(noise, jnp.uint32), use)

    def _leaf_name(self, name: str, path: Any) -> str:
        return f"{self.scope}{name}/{jax.tree_util.keystr(path, simple=True, separator='/')}"

    def max_pool(self, x: Tensor, kernel: int, stride: int) -> Tensor:
        window, strides = (1, kernel, kernel, 1), (1, stride, stride, 1)
        return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, window, strides, "VALID")

    def activate(self, activation: str, x: Tensor) -> Tensor:
        # The gradient of `maximum` spends extra passes on ties.
        return jax.nn.relu(x) if activation == "relu" else super().activate(activation, x)


class _DroppingLayers(JaxLayers):
    def __init__(self, weights: Weights, rate: Tensor, seed: Tensor, use: str) -> None:
        super().__init__(weights)
        self._rate, self._seed, self._use = rate, seed, use

    def dropout(self, name: str, x: Tensor) -> Tensor:
        start = _hashed(self._seed ^ np.uint32(zlib.crc32(f"{self._use}/{name}".encode())))
        bits = _hashed(start + jnp.arange(math.prod(x.shape), dtype=jnp.uint32).reshape(x.shape))
        return jnp.where((bits >> 8).astype(jnp.int32) < self._rate * 2**24, 0, x / (1 - self._rate))


def _hashed(x: Tensor) -> Tensor:
    """MurmurHash3's finalizer. It fuses with the layer, where a draw of `jax.random` is a loop apart."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)
