"""Layers on JAX arrays."""

import jax
import jax.numpy as jnp

from etude.compiled.convolution import convolution
from etude.networks.layers import Layers, Tensor


class JaxLayers(Layers):
    xp = jnp

    def conv(self, name: str, x: Tensor, channels: int, kernel: int, stride: int, pad: int = 0) -> Tensor:
        return convolution(x, self.weights[name + "/weight"], stride, pad) + self.weights[name + "/bias"]

    def max_pool(self, x: Tensor, kernel: int, stride: int) -> Tensor:
        window, strides = (1, kernel, kernel, 1), (1, stride, stride, 1)
        return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, window, strides, "VALID")

    def activate(self, activation: str, x: Tensor) -> Tensor:
        # The gradient of `maximum` spends extra passes on ties.
        return jax.nn.relu(x) if activation == "relu" else super().activate(activation, x)
