"""Choosing a behavior's actions, tick after tick."""

from typing import Protocol

import numpy as np

from etude.core.spaces import Array, Observations
from etude.networks.actor import Actor, Noise
from etude.networks.layers import Layers
from etude.sampling.records import Player


class Acting(Protocol):
    def __call__(
        self, observations: Observations, memory: Array, lengths: Array, lanes: Array | None = None
    ) -> tuple[Array, Array]:
        """The actions, and the next memory, of all lanes or of those with these numbers.

        `lengths` holds the steps of every lane's episode so far.
        """


class NetworkActing:
    """An `Acting` by a network's weights, or at random. It lasts for one sample."""

    def __init__(
        self, actor: Actor, player: Player, rng: np.random.Generator, ticks: int, lanes: int
    ) -> None:
        """Noise is drawn for every lane, `ticks` at a time."""
        self._actor = actor
        self._layers = Layers(player.weights)
        self._exploration = player.exploration if player.weights else 1.0
        self._remembers = bool(player.weights and actor.torso.memory_size)
        self._is_noisy = not (player.deterministic or actor.torso.settings.deterministic)
        self._rng = rng
        self._shape = ticks, lanes
        self._noise, self._calls = Noise(None, None), 0

    def __call__(
        self, observations: Observations, memory: Array, lengths: Array, lanes: Array | None = None
    ) -> tuple[Array, Array]:
        actor, rng, exploration, noise = self._actor, self._rng, self._exploration, None
        if self._is_noisy:
            if not (row := self._calls % self._shape[0]):
                self._noise = actor.draw_noise(rng, *self._shape)
            self._calls += 1
            noise = self._noise.at(row) if lanes is None else self._noise.at(row).at(lanes)
        if exploration < 1 or self._remembers:
            actions, memory = actor.act(self._layers, observations, memory, noise)
        if exploration >= 1:
            return actor.random_actions(rng, observations), memory
        if exploration and min(chances := rng.random(len(actions)).tolist()) < exploration:
            explores = np.less(chances, exploration)[:, None]
            actions = np.where(explores, actor.random_actions(rng, observations), actions)
        return actions, memory
