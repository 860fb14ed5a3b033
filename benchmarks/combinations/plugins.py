"""Two encoders that read any observation, and a trainer."""

from typing import Any, Literal

import jax
import jax.numpy as jnp

from etude.plugins import SAC, Layers, SACHyperparameters, TrainerType


def _joined(layers: Layers, observations: Any) -> Any:
    parts = jax.tree.leaves(observations)
    return layers.join([layers.xp.tanh(layers.flatten(layers.floats(part))) for part in parts])


class Portable:
    def __call__(self, layers: Layers, observations: Any) -> Any:
        return layers.dense("features", _joined(layers, observations), 8)

    def loss(self, layers: Layers, features: Any, observations: Any, actions: Any, following: Any) -> Any:
        guess = layers.dense("guess", layers.join([features, actions]), 1)[:, 0]
        return (guess - _joined(layers, following)[:, 0]) ** 2, {}


class InJax:
    uses_jax = True

    def __call__(self, layers: Layers, observations: Any) -> Any:
        x = _joined(layers, observations)
        weight = layers.pytree("mixer", lambda key: 0.1 * jax.random.normal(key, (x.shape[1], 8)))
        return jax.nn.gelu(x @ weight)


class Hyperparameters(SACHyperparameters):
    softness: float = 1.0
    softness_schedule: Literal["linear", "constant"] = "linear"


class Algorithm(SAC):
    def critic_loss(self, q: Any, targets: Any, hyper: Any) -> Any:
        return jnp.sqrt((q - targets) ** 2 + hyper.softness + 1)


Robust = TrainerType(Hyperparameters, Algorithm, "replay")
