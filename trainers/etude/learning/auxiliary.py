"""An encoder's own loss, which both trainers add to that of the network that holds the actor."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from etude.compiled.architecture import Network
from etude.compiled.encoder import JaxInitializer
from etude.compiled.model import Metrics, Model
from etude.core.spaces import Observations
from etude.networks.actor import Actor
from etude.networks.initializer import Initializer
from etude.networks.layers import Layers, Tensor

Update = Callable[[Model], tuple[Model, Metrics]]


class AuxiliaryLoss:
    """It does nothing for an actor that has none."""

    def __init__(self, actor: Actor) -> None:
        self._actions = np.zeros((1, actor.spaces.action_width), np.float32)
        self.encoder = encoder if (encoder := actor.torso.encoder) and encoder.has_loss else None
        self.metric_names: tuple[str, ...] = ()  # known once the weights have been created

    def beside(self, networks: Mapping[str, Network]) -> dict[str, Network]:
        """An algorithm's networks, of which the first creates this loss's weights too."""
        (name, first), encoder = next(iter(networks.items())), self.encoder

        def run(layers: Layers, observations: Observations) -> None:
            first.run(layers, observations)
            assert encoder and isinstance(layers, Initializer)
            self.metric_names = tuple(
                encoder.loss(JaxInitializer(layers), observations, self._actions, observations)
            )

        return {**networks, name: first._replace(run=run) if encoder else first}

    def update(
        self, update: Update, model: Model, steps: tuple[Any, Any, Any], valid: Tensor
    ) -> tuple[Model, Metrics]:
        """`steps` are observations, actions and next observations."""
        if not (encoder := self.encoder):
            return update(model)

        def means(layers: Layers) -> Metrics:
            return {name: each.mean(where=valid) for name, each in encoder.loss(layers, *steps).items()}

        after, metrics = update(replace(model, auxiliary=lambda layers: means(layers)["encoder_loss"]))
        return replace(after, auxiliary=None), metrics | means(model.online(model.acting_network))
