"""A copy of the replay buffer's observations in a GPU's memory, so that batches need not cross the bus.

Observations are nearly all of a buffer's bytes. The ring on the host stays whole: checkpoints are written
from it, so a signal that strikes while this copy is being replaced loses nothing.
"""

import logging
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from etude.compiled import backend
from etude.core.spaces import Array, Observations
from etude.networks.layers import Tensor

log = logging.getLogger(__name__)

_SHARE_OF_GPU = 0.5  # of its memory; the rest is for learning


def copy_to_gpu(ring: Observations) -> "GpuObservations | None":
    """None if learning is not on a GPU, or if that has no room. `ring` is [slots, ...] for each part."""
    needed, offered = sum(part.nbytes for part in ring), backend.gpu_bytes()
    if needed <= offered * _SHARE_OF_GPU:
        with suppress(jax.errors.JaxRuntimeError):  # other programs have taken the memory
            return GpuObservations(ring)
    if offered:
        log.info("The GPU has no room for the replay buffer's %.1f GiB, so it stays off it.", needed / 2**30)
    return None


class GpuObservations:
    def __init__(self, ring: Observations) -> None:
        self._ring = ring
        self._copy = jax.block_until_ready(tuple(jnp.array(part) for part in ring))

    def refresh(self, slots: Array) -> None:
        """Follow the host's ring, which has changed in these slots."""
        self._copy = _put(self._copy, slots, tuple(part[slots] for part in self._ring))

    def take(self, slots: Array, instead: Mapping[int, Observations]) -> tuple[Tensor, ...]:
        taken: tuple[Tensor, ...] = _take(self._copy, slots)
        if instead:
            places = np.resize(list(instead), 2 ** len(instead).bit_length())  # few sizes to compile for
            parts = zip(*(instead[place] for place in places.tolist()), strict=True)
            taken = _put(taken, places, tuple(map(np.stack, parts)))
        return taken


@partial(jax.jit, donate_argnums=0)  # in place
def _put(parts: tuple[Tensor, ...], slots: Tensor, values: Observations) -> tuple[Tensor, ...]:
    return tuple(part.at[slots].set(value) for part, value in zip(parts, values, strict=True))


@jax.jit
def _take(parts: tuple[Tensor, ...], slots: Tensor) -> tuple[Tensor, ...]:
    return tuple(part[slots] for part in parts)
