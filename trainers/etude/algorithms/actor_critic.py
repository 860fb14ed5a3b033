"""PPO's networks, run along sequences. Without memory, a sequence is one step long."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from etude.core.spaces import Observations, Spaces
from etude.learning.distributions import log_prob_and_entropy
from etude.networks.actor import Actor
from etude.networks.layers import Layers, Tensor
from etude.networks.torso import Torso
from etude.settings.behavior import NetworkSettings

_NUMBERS_AT_ONCE = 2**22  # in the observations of one forward pass; a whole buffer of images would not fit


def merged(tree: Any) -> Any:
    """[A, B, ...] -> [A * B, ...]."""
    return jax.tree.map(lambda x: x.reshape(x.shape[0] * x.shape[1], *x.shape[2:]), tree)


def per_step(function: Callable[..., Tensor], *arguments: Any) -> Tensor:
    """Apply a function of batches to arguments of shape [T, N, ...], a bounded number of rows at a time."""
    leaves = jax.tree.leaves(arguments)
    rows, count = leaves[0].shape[:2]
    at_once = max(1, _NUMBERS_AT_ONCE * rows * count // sum(leaf.size for leaf in leaves))
    if at_once >= rows * count:
        result = function(*merged(arguments))
    else:

        def one(step: Any) -> Tensor:
            return function(*jax.tree.map(lambda x: x[None], step))[0]

        result = jax.lax.map(one, merged(arguments), batch_size=at_once)
    return result.reshape(rows, count, *result.shape[1:])


def unroll(torso: Torso, layers: Layers, observations: Observations, first: Tensor, memory: Tensor) -> Any:
    """Features and the memory after each step, [T, N, ...], from the memory before the first, [N, size]."""
    features = per_step(lambda batch: torso.features(layers, batch), observations)
    if not torso.memory_size:
        return features, jnp.zeros((*first.shape, 0))

    def step(memory: Tensor, inputs: tuple[Tensor, Tensor]) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        features, first = inputs
        output, memory = torso.remember(layers, features, jnp.where(first[:, None], 0, memory))
        return memory, (output, memory)

    return jax.lax.scan(step, memory, (features, first))[1]


class ActorCritic:
    """The actor, and a value for each reward signal. Arrays are [T, N, ...]."""

    def __init__(self, spaces: Spaces, settings: NetworkSettings, signals: list[str], shared: bool) -> None:
        self.actor = Actor(spaces, settings, "gaussian")
        self.critic = self.actor.torso if shared else Torso("critic", spaces, settings)
        self._signals = signals

    def create(self, layers: Layers, observations: Observations) -> None:
        memory = self.actor.blank_memory(1)
        self.actor.act(layers, observations, memory, None)
        self.values(
            layers, self.critic.remember(layers, self.critic.features(layers, observations), memory)[0]
        )

    def score(
        self, layers: Layers, features: Tensor, observations: Observations, actions: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The actions' log-probabilities and the policy's entropies, given the actor's features."""
        output = self.actor.output(layers, merged(features), merged(observations))
        log_probs, entropies = log_prob_and_entropy(self.actor.spaces, output, merged(actions))
        return log_probs.reshape(actions.shape[:2]), entropies.reshape(actions.shape[:2])

    def values(self, layers: Layers, features: Tensor) -> Tensor:
        """[..., signals], given the critic's features."""
        flat = features.reshape(-1, features.shape[-1])
        heads = [layers.dense(f"critic/{signal}", flat, 1, gain=1) for signal in self._signals]
        return layers.join(heads).reshape(*features.shape[:-1], len(heads))

    def next_values(self, layers: Layers, next_observations: Observations, memories: Tensor) -> Tensor:
        """The values of what each step led to, given the critic's memory after that step."""

        def value(observations: Observations, memory: Tensor) -> Tensor:
            features = self.critic.features(layers, observations)
            return self.values(layers, self.critic.remember(layers, features, memory)[0])

        return per_step(value, next_observations, memories)
