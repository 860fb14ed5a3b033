"""A network of action values, for any kind of action.

It reads the continuous action and scores every choice of every branch. An action's value is the mean over its
branches.
"""

import math
from collections.abc import Sequence

import jax.numpy as jnp

from etude.core.spaces import Observations, Spaces
from etude.learning.actions import select
from etude.learning.recall import History, recall
from etude.networks.layers import Layers, Tensor
from etude.networks.torso import Torso
from etude.settings.behavior import BehaviorSettings


class Critic:
    """Its values are [batch, signals, *shape]."""

    def __init__(
        self, name: str, settings: BehaviorSettings, spaces: Spaces, shape: tuple[int, ...] = ()
    ) -> None:
        self._spaces = spaces
        self._torso = Torso(name, spaces, settings.network_settings, is_critic=True)
        self._heads = [f"{name}/{'q' if it == 'extrinsic' else it}" for it in settings.reward_signals.names]
        self._shape = *shape, max(1, spaces.choices)

    def create(self, layers: Layers, observations: Observations) -> Tensor:
        """Run each of its layers once."""
        return self.scores(layers, observations, None, layers.xp.zeros((1, self._spaces.continuous)))

    def taken(
        self, layers: Layers, observations: Observations, history: History | None, actions: Tensor
    ) -> Tensor:
        scores = self.scores(layers, observations, history, actions[:, : self._spaces.continuous])
        branches = enumerate(self._spaces.branches, self._spaces.continuous)
        values = [select(scores[..., branch], actions[:, column]) for column, branch in branches]
        return sum(values) / len(values) if values else scores[..., 0]

    def expected(
        self,
        layers: Layers,
        observations: Observations,
        history: History | None,
        continuous: Tensor,
        probabilities: Sequence[Tensor],
    ) -> Tensor:
        """Over the choices of each branch, which have these probabilities."""
        scores = self.scores(layers, observations, history, continuous)
        if not probabilities:
            return scores[..., 0]
        weights = jnp.expand_dims(jnp.concatenate(probabilities, -1), tuple(range(1, scores.ndim - 1)))
        return (scores * weights).sum(-1) / len(probabilities)

    def scores(
        self, layers: Layers, observations: Observations, history: History | None, continuous: Tensor
    ) -> Tensor:
        """Values with a last axis of choices, or of 1 with no branches."""
        features = self._features(layers, observations, history, continuous)
        heads = [layers.dense(name, features, math.prod(self._shape), gain=1) for name in self._heads]
        return layers.join(heads).reshape(-1, len(heads), *self._shape)

    def _features(
        self, layers: Layers, observations: Observations, history: History | None, continuous: Tensor
    ) -> Tensor:
        torso = self._torso
        if not torso.memory_size:
            return torso.features(layers, observations, continuous)
        features = recall(torso, layers, observations, history)
        if not self._spaces.continuous:
            return features
        # The action comes after the LSTM, or trying another one would rewrite the episode's past.
        *_, width = torso.memory_size, *torso.settings.widths
        return torso.layer(layers, f"{torso.name}/action", layers.join([features, continuous]), width)
