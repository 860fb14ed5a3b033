"""Learned rewards. Each is computed when a batch is used, and has a value head of its own."""

from functools import partial
from typing import Protocol

import numpy as np

from etude.compiled.architecture import Network
from etude.compiled.model import Metrics, Model
from etude.core.spaces import Array, Observations, Spaces
from etude.learning.demonstrations import Shown
from etude.learning.signals.batch import Expert, SignalBatch
from etude.learning.signals.curiosity import Curiosity
from etude.learning.signals.gail import GAIL
from etude.learning.signals.rnd import RandomNetworkDistillation
from etude.networks.layers import Layers, Tensor
from etude.settings.behavior import RewardSignals


class RewardSignal(Protocol):
    """The first axis of its arguments is the batch."""

    episodic: bool  # whether its value ends with the episode
    metric_names: tuple[str, ...]
    carried: tuple[str, ...]  # weights that take no gradient step, but the value that `loss` gives for them

    def create(self, layers: Layers, observations: Observations) -> object:
        """Run every layer once, without JAX."""

    def reward(
        self, layers: Layers, before: Observations, actions: Tensor, after: Observations
    ) -> Tensor: ...

    def loss(self, layers: Layers, batch: SignalBatch) -> tuple[Tensor, Metrics]: ...


_SIGNALS = {"curiosity": Curiosity, "rnd": RandomNetworkDistillation}


class Signals:
    """A behavior's reward signals, as both trainers use them."""

    def __init__(self, settings: RewardSignals, spaces: Spaces, shown: Shown) -> None:
        self.settings = {name: own for name, own in settings if own}
        self.learned: dict[str, RewardSignal] = {
            name: _SIGNALS[name](own, spaces) for name, own in self.settings.items() if name in _SIGNALS
        }
        self._shown = shown.get("gail")
        if settings.gail:
            self.learned["gail"] = GAIL(settings.gail, spaces, shown["gail"])
        self.episodic = [name not in self.learned or self.learned[name].episodic for name in self.settings]
        self.learning_rates = [self.settings[name].learning_rate for name in self.learned]
        self.loss_names = [name for signal in self.learned.values() for name in signal.metric_names]
        self.reward_names = [f"{name}_reward" for name in self.learned]

    def networks(self) -> dict[str, Network]:
        return {
            name: Network(signal.create, self.settings[name].network_settings)
            for name, signal in self.learned.items()
        }

    def draw_expert(self, rng: np.random.Generator, rows: int) -> Array | None:
        """For `expert`: [rows, 2], each a step's id and a seed."""
        return None if self._shown is None else rng.integers([self._shown.steps, 2**31], size=(rows, 2))

    def expert(self, drawn: Array | None) -> Expert | None:
        if self._shown is None or drawn is None:
            return None
        runs = self._shown.replay.gather(self._shown.state, drawn[:, 0], 1)
        return Expert(runs.observations, runs.actions, drawn[:, 1])

    def update(self, model: Model, learning_rates: Tensor, batch: SignalBatch) -> tuple[Model, Metrics]:
        """A gradient step of each learned signal."""
        metrics: Metrics = {}
        for (name, signal), rate in zip(self.learned.items(), learning_rates, strict=True):
            model, found = model.minimize(name, partial(signal.loss, batch=batch), rate)
            if signal.carried:
                model = model.assign(name, {key: found[key] for key in signal.carried})
            metrics |= {key: found[key] for key in signal.metric_names}
        return model, metrics
