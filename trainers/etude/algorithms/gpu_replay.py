"""A copy of the replay buffer's observations in a GPU's memory, so that batches need not cross the bus.

Observations are nearly all of a buffer's bytes. The ring on the host stays whole: checkpoints are written
from it, so a signal that strikes while this copy is being replaced loses nothing.
"""

from collections.abc import Mapping
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from etude.networks.layers import Tensor
from etude.spaces import Array, Observations


class GpuObservations:
    def __init__(self, ring: Observations) -> None:
        """`ring` is the host's, [slots, ...] for each part."""
        self._ring = ring
        self._copy = tuple(jnp.array(part) for part in ring)

    def refresh(self, slots: Array) -> None:
        """Follow the host's ring, which has changed in these slots."""
        self._copy = _put(self._copy, slots, tuple(part[slots] for part in self._ring))

    def take(self, slots: Array, instead: Mapping[int, Observations]) -> tuple[Tensor, ...]:
        taken: tuple[Tensor, ...] = _take(self._copy, slots)
        for place, observation in instead.items():
            taken = _put(taken, np.int32(place), observation)
        return taken


@partial(jax.jit, donate_argnums=0)  # in place
def _put(parts: tuple[Tensor, ...], slots: Tensor, values: Observations) -> tuple[Tensor, ...]:
    return tuple(part.at[slots].set(value) for part, value in zip(parts, values, strict=True))


@jax.jit
def _take(parts: tuple[Tensor, ...], slots: Tensor) -> tuple[Tensor, ...]:
    return tuple(part[slots] for part in parts)
