"""Learned rewards. Each is computed when a batch is used, and has a value head of its own."""

from typing import Protocol

from etude.compiled.model import Metrics
from etude.core.spaces import Observations, Spaces
from etude.learning.signals.curiosity import Curiosity
from etude.learning.signals.rnd import RandomNetworkDistillation
from etude.networks.layers import Layers, Tensor
from etude.settings.behavior import RewardSignals


class RewardSignal(Protocol):
    """The first axis of its arguments is the batch."""

    episodic: bool  # whether its value ends with the episode
    metric_names: tuple[str, ...]

    def create(self, layers: Layers, observations: Observations) -> object:
        """Run every layer once, without JAX."""

    def reward(
        self, layers: Layers, before: Observations, actions: Tensor, after: Observations
    ) -> Tensor: ...

    def loss(
        self, layers: Layers, before: Observations, actions: Tensor, after: Observations, valid: Tensor | None
    ) -> tuple[Tensor, Metrics]: ...


_SIGNALS = {"curiosity": Curiosity, "rnd": RandomNetworkDistillation}


def learned_signals(settings: RewardSignals, spaces: Spaces) -> dict[str, RewardSignal]:
    return {name: _SIGNALS[name](own, spaces) for name, own in settings if own and name in _SIGNALS}
