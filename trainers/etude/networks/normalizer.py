"""A running mean and variance, for observations and for returns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from etude.core.spaces import Array
from etude.networks.layers import Layers, Tensor

LIMIT = 5.0  # standard deviations
SHIFT, SCALE = "normalizer/shift", "normalizer/scale"


class Moments(NamedTuple):
    samples: int
    mean: Array  # float64, like the variance: late in a run, one batch moves them very little
    variance: Array

    @classmethod
    def empty(cls, *shape: int) -> "Moments":
        return cls(0, np.zeros(shape), np.ones(shape))

    def to_data(self) -> dict[str, Any]:
        return {"samples": self.samples, "mean": self.mean, "variance": self.variance}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "Moments":
        return cls(int(data["samples"]), data["mean"], data["variance"])

    def including(self, batch: Array) -> "Moments":
        """Merge in [samples, *shape] (Chan, Golub and LeVeque 1979)."""
        samples = self.samples + len(batch)
        share = len(batch) / samples
        gap = batch.mean(axis=0, dtype=np.float64) - self.mean
        spread = batch.var(axis=0, dtype=np.float64)
        variance = (1 - share) * (self.variance + share * gap**2) + share * spread
        return Moments(samples, self.mean + share * gap, variance)

    @property
    def deviation(self) -> Array:
        return np.sqrt(self.variance + 1e-8)

    def weights(self) -> dict[str, Array]:
        """What `normalize` needs, as entries among a network's weights."""
        return {SHIFT: self.mean.astype(np.float32), SCALE: (1 / self.deviation).astype(np.float32)}


def normalize(layers: Layers, x: Tensor, columns: Array | None = None) -> Tensor:
    """`x` holds all the numbers that the moments describe, or else these of them."""
    shift, scale = layers.weights[SHIFT], layers.weights[SCALE]
    if columns is not None:
        shift, scale = shift[columns], scale[columns]
    return layers.clip((x - shift) * scale, -LIMIT, LIMIT)
