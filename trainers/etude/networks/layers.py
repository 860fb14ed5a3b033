"""The operations that networks are made of, on NumPy arrays.

Acting uses this class, since NumPy answers a small batch sooner than a compiled call starts. Learning
and export override a few methods, to run the same networks on JAX arrays or to record them as ONNX.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from etude.core.seeding import Stream
from etude.core.spaces import Array

Tensor = Any  # a NumPy array, a JAX array or a value in an ONNX graph; the first axis is the batch
Weights = Mapping[str, Any]

HIDDEN_GAIN = math.sqrt(2)


class Layers:
    """Layers that look up their weights by name. Sizes and gains matter only to `Initializer`."""

    xp: Any = np  # and only those of its functions that `Graph` has too

    def __init__(self, weights: Weights) -> None:
        self.weights = weights

    def dense(self, name: str, x: Tensor, width: int, gain: float = HIDDEN_GAIN) -> Tensor:
        return x.dot(self.weights[name + "/weight"]) + self.weights[name + "/bias"]

    def vector(self, name: str, size: int, initial: float) -> Tensor:
        return self.weights[name]

    def conv(self, name: str, x: Tensor, channels: int, kernel: int, stride: int, pad: int = 0) -> Tensor:
        """[batch, height, width, channels], with weights [kernel, kernel, channels in, channels out]."""
        windows = _windows(np.pad(x, [(0, 0), (pad, pad), (pad, pad), (0, 0)]) if pad else x, kernel, stride)
        return np.tensordot(windows, self.weights[name + "/weight"], 3) + self.weights[name + "/bias"]

    def max_pool(self, x: Tensor, kernel: int, stride: int) -> Tensor:
        return _windows(x, kernel, stride).max(axis=(3, 4))

    def layer_norm(self, name: str, x: Tensor, width: int) -> Tensor:
        """Ba et al. 2016."""
        scale, bias = self.vector(name + "/scale", width, 1), self.vector(name + "/bias", width, 0)
        return self.standardize(x) * scale + bias

    def dropout(self, name: str, x: Tensor) -> Tensor:
        """Only the layers that `with_dropout` makes drop anything."""
        return x

    def standardize(self, x: Tensor) -> Tensor:
        """Along the last axis."""
        centered = x - self.mean(x)
        return centered / self.xp.sqrt(self.mean(centered * centered) + 1e-5)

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

    def join(self, xs: list[Tensor]) -> Tensor:
        return xs[0] if len(xs) == 1 else self.xp.concatenate(xs, axis=-1)

    def clip(self, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
        return self.xp.minimum(self.xp.maximum(x, low), high)

    def sigmoid(self, x: Tensor) -> Tensor:
        return self.xp.tanh(x * 0.5) * 0.5 + 0.5  # unlike 1 / (1 + exp(-x)), this cannot overflow

    def activate(self, activation: str, x: Tensor) -> Tensor:
        if activation == "tanh":
            return self.xp.tanh(x)
        return self.xp.maximum(x, 0.0) if activation == "relu" else x * self.sigmoid(x)


def _windows(x: Array, kernel: int, stride: int) -> Array:
    """[batch, height, width, channels] -> [batch, rows, columns, kernel, kernel, channels]."""
    windows = sliding_window_view(x, (kernel, kernel), axis=(1, 2))  # type: ignore[call-overload, unused-ignore]
    return np.moveaxis(windows[:, ::stride, ::stride], 3, -1)


class Initializer(Layers):
    """Creates each weight when a network first asks for it, so that no network works out its own sizes."""

    weights: dict[str, Array]

    def __init__(self, seed: int, scheme: str, given: Weights) -> None:
        super().__init__(dict(given))
        self.multiplications = 0  # in all that has been run so far, for one observation
        self._seed = seed
        self._scheme = scheme

    def dense(self, name: str, x: Tensor, width: int, gain: float = HIDDEN_GAIN) -> Tensor:
        self._create(name, (x.shape[-1], width), gain)
        self.multiplications += x.shape[-1] * width
        return super().dense(name, x, width)

    def vector(self, name: str, size: int, initial: float) -> Tensor:
        return self.weights.setdefault(name, np.full(size, initial, np.float32))

    def conv(self, name: str, x: Tensor, channels: int, kernel: int, stride: int, pad: int = 0) -> Tensor:
        self._create(name, (kernel, kernel, x.shape[-1], channels), HIDDEN_GAIN)
        y = super().conv(name, x, channels, kernel, stride, pad)
        self.multiplications += y[0].size * kernel * kernel * x.shape[-1]
        return y

    def _create(self, name: str, shape: tuple[int, ...], gain: float) -> None:
        inputs, outputs = math.prod(shape[:-1]), shape[-1]
        normal = Stream(self._seed, f"weights/{name}").at(0).standard_normal((inputs, outputs))
        if self._scheme == "orthogonal":
            matrix = gain * _orthogonal(normal)
        else:
            matrix = min(gain, 1) * normal / math.sqrt(inputs)  # output layers still start small
        self.weights[name + "/weight"] = np.ascontiguousarray(matrix.reshape(shape), np.float32)
        self.weights[name + "/bias"] = np.zeros(outputs, np.float32)


def _orthogonal(matrix: Array) -> Array:
    if matrix.shape[0] < matrix.shape[1]:
        return _orthogonal(matrix.T).T
    q, r = np.linalg.qr(matrix)
    return np.asarray(q * np.sign(np.diag(r)))
