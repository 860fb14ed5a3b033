"""Layers that create each weight when a network first asks for it, so that no network works out its sizes."""

import copy
import math
from typing import Self

import numpy as np

from etude.core.seeding import Stream
from etude.core.spaces import Array
from etude.networks.layers import HIDDEN_GAIN, Layers, Tensor, Weights


class Initializer(Layers):
    """Its copies, as `under` makes them, share its weights and its count of multiplications."""

    weights: dict[str, Array]

    def __init__(self, seed: int, scheme: str, given: Weights) -> None:
        super().__init__(dict(given))
        self._seed, self._scheme = seed, scheme
        self._costs: list[int] = []
        self._named: set[str] = set()

    @property
    def multiplications(self) -> int:
        """In all that has been run so far, for one observation."""
        return sum(self._costs)

    def reuse(self) -> Self:
        again = copy.copy(self)
        again._named = set()
        return again

    def conv(self, name: str, x: Tensor, channels: int, kernel: int, stride: int = 1, pad: int = 0) -> Tensor:
        if x.ndim != 4:
            raise ValueError(f"conv needs [batch, height, width, channels], not {x.shape}.")
        self._create(self.scope + name, (kernel, kernel, x.shape[-1], channels), HIDDEN_GAIN)
        y = super().conv(name, x, channels, kernel, stride, pad)
        self._costs.append(y[0].size * kernel * kernel * x.shape[-1])
        return y

    def embed(self, name: str, ids: Tensor, count: int, width: int) -> Tensor:
        if ids.dtype.kind not in "iu":
            raise TypeError(f"embed takes whole numbers, not {ids.dtype}. If they are, pass ids.astype(int).")
        table = self.rng(self.scope + name).standard_normal((count, width), np.float32)
        self.add(self.scope + name, table / math.sqrt(width))
        return super().embed(name, ids, count, width)

    def vector(self, name: str, size: int, initial: float) -> Tensor:
        return self.add(self.scope + name, np.full(size, initial, np.float32))

    def rng(self, name: str) -> np.random.Generator:
        return Stream(self._seed, f"weights/{name}").at(0)

    def add(self, name: str, first: Array) -> Array:
        """Keep a weight under its whole name. Two layers with one name would be one layer, unnoticed."""
        kept = self.weights.setdefault(name, first)
        layer = name.removeprefix(self.scope).removesuffix("/weight")
        if kept.shape != first.shape:
            raise ValueError(
                f"The name {layer!r} is used twice, for weights of {kept.shape} and {first.shape}."
            )
        if name in self._named:
            raise ValueError(
                f"The name {layer!r} is used twice. Give each layer its own or, to apply the same weights "
                "again, call it on layers.reuse()."
            )
        self._named.add(name)
        return kept

    def _affine(self, name: str, x: Tensor, width: int, gain: float) -> Tensor:
        self._create(name, (x.shape[-1], width), gain)
        self._costs.append(x.size * width)
        return super()._affine(name, x, width, gain)

    def _create(self, name: str, shape: tuple[int, ...], gain: float) -> None:
        inputs, outputs = math.prod(shape[:-1]), shape[-1]
        normal = self.rng(name).standard_normal((inputs, outputs))
        if self._scheme == "orthogonal":
            matrix = gain * _orthogonal(normal)
        else:
            matrix = min(gain, 1) * normal / math.sqrt(inputs)  # output layers still start small
        self.add(name + "/weight", np.ascontiguousarray(matrix.reshape(shape), np.float32))
        self.add(name + "/bias", np.zeros(outputs, np.float32))


def _orthogonal(matrix: Array) -> Array:
    if matrix.shape[0] < matrix.shape[1]:
        return _orthogonal(matrix.T).T
    q, r = np.linalg.qr(matrix)
    return np.asarray(q * np.sign(np.diag(r)))
