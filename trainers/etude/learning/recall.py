"""Memory for steps from replay: what the actor had at each, and LSTMs run along stored sequences."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from etude.core.spaces import Array, Observations
from etude.core.trajectory import Trajectory
from etude.learning.sequences import merged, remembered
from etude.networks.layers import Layers, Tensor
from etude.networks.torso import Torso


class History(NamedTuple):
    """The sequences that a batch's observations lie in, each within one episode: [sequences, ...]."""

    observations: Observations  # [sequences, T, ...]
    places: Tensor  # [sequences, sequence_length]: where along T each row of the batch lies
    memory: Tensor  # the actor's, before the first observation
    earlier: Observations  # [sequences, burn_in, ...]: what came before; empty if no critic needs it
    restarts: Tensor  # [sequences, burn_in + 1]: where memory is blank, among those and then at the first


def recall(torso: Torso, layers: Layers, observations: Observations, history: History | None) -> Tensor:
    """The features of a batch. With no history, each observation is taken to begin an episode."""
    if torso.is_critic:
        history = burned_in(torso, layers, history)
    if history is None:
        blank = np.zeros((len(observations[0]), torso.memory_size), np.float32)
        return torso.remember(layers, torso.features(layers, observations), blank)[0]
    never = np.zeros(history.observations[0].shape[:2], bool)
    features, _ = _along(torso, layers, history.observations, never, history.memory)
    return merged(jnp.take_along_axis(features.swapaxes(0, 1), history.places[..., None], 1))


def burned_in(torso: Torso, layers: Layers, history: History | None) -> History | None:
    """A critic's memory is not stored, so it reads the earlier steps first (Kapturowski et al. 2019)."""
    if history is None:
        return None
    blank = jnp.zeros((len(history.memory), torso.memory_size))
    _, memories = _along(torso, layers, history.earlier, history.restarts[:, :-1], blank)
    return history._replace(
        memory=jax.lax.stop_gradient(jnp.where(history.restarts[:, -1:], 0, memories[-1]))
    )


def of_first_observations(history: History) -> History:
    """From that of the next observations, which goes on for `n_step` more."""
    length = history.places.shape[1]
    places = jnp.broadcast_to(jnp.arange(length), history.places.shape)
    return history._replace(observations=tuple(it[:, :length] for it in history.observations), places=places)


def _along(
    torso: Torso, layers: Layers, observations: Observations, restarts: Tensor, memory: Tensor
) -> tuple[Tensor, Tensor]:
    """[sequences, T, ...] -> the features and the memory after each step, [T, sequences, ...]."""
    features = torso.features(layers, merged(observations)).reshape(*restarts.shape, -1)
    outputs, memories = remembered(torso, layers, features.swapaxes(0, 1), restarts.T, memory)
    return outputs, memories


def acting_memories(torso: Torso, layers: Layers, rollout: Trajectory) -> Array:
    """The memory before each step, [T, B, size], given the weights that acted. No sampler need keep it."""
    memories, memory = np.empty((*rollout.rewards.shape, torso.memory_size), np.float32), rollout.memory
    for row, episode_steps in enumerate(rollout.episode_steps):
        memories[row] = memory
        memories[row, episode_steps == 0] = 0
        features = torso.features(layers, [leaf[row] for leaf in rollout.observations])
        _, memory = torso.remember(layers, features, memories[row])
    return memories
