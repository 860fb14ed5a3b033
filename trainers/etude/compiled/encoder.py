"""Running JAX code of a user's encoder where the rest of a network runs on NumPy."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from etude.compiled.layers import JaxLayers
from etude.core.spaces import Array
from etude.core.trajectory import padded
from etude.networks.encoder import Encoder
from etude.networks.initializer import Initializer
from etude.networks.layers import Layers, Tensor
from etude.networks.normalizer import SCALE, SHIFT


class ThroughJax:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._compiled = jax.jit(lambda weights, observations: encoder(JaxLayers(weights), observations))

    def __call__(self, layers: Layers, observations: Sequence[Tensor]) -> Array:
        encoder = self._encoder
        if isinstance(layers, Initializer):
            return np.asarray(encoder(JaxInitializer(layers), observations))
        own = {key: it for key, it in layers.weights.items() if key.startswith((encoder.name, SHIFT, SCALE))}
        rows = len(observations[min(encoder.leaves)])
        most = 1 << (rows - 1).bit_length()  # a game's batches vary, and each size is compiled for
        read = [
            padded(x, [most]) if index in encoder.leaves else None for index, x in enumerate(observations)
        ]
        return np.asarray(self._compiled(own, read))[:rows]


class JaxInitializer(Initializer, JaxLayers):
    """It adds to another initializer's weights."""

    def __init__(self, initializer: Initializer) -> None:
        vars(self).update(vars(initializer))

    def pytree(self, name: str, create: Callable[[Any], Any]) -> Any:
        first = create(jax.random.key(int(self.rng(self.scope + name).integers(2**31))))
        for path, leaf in jax.tree.leaves_with_path(first):
            if np.asarray(leaf).dtype != np.float32:
                raise TypeError(
                    f"Weights are float32, and {jax.tree_util.keystr(path)} is {np.asarray(leaf).dtype}."
                )
            self.add(self._leaf_name(name, path), np.asarray(leaf))
            self._costs.append(np.size(leaf))
        return super().pytree(name, create)
