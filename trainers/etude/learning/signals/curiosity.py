"""Curiosity: the error in predicting the next observation's features (Pathak et al. 2017).

The features are trained to tell which action was taken, so they ignore what the agent cannot affect.
"""

import jax.numpy as jnp

from etude.compiled.model import Metrics
from etude.core.spaces import Observations, Spaces
from etude.learning.actions import action_codes, branch_log_probs, select
from etude.learning.signals.batch import SignalBatch
from etude.networks.layers import Layers, Tensor
from etude.networks.torso import Torso
from etude.settings.behavior import CuriositySignal

_PREDICTOR_WIDTH = 256


def forward_error(predicted: Tensor, next_features: Tensor) -> Tensor:
    """Equation 5. [batch, features] each -> [batch]."""
    return 0.5 * ((predicted - next_features) ** 2).sum(-1)


def inverse_loss(spaces: Spaces, guess: Tensor, actions: Tensor, valid: Tensor | None = None) -> Tensor:
    """Squared error for continuous values, cross-entropy for branches. `guess` holds means, then logits."""
    size = spaces.continuous
    loss = jnp.mean(((guess[:, :size] - actions[:, :size]) ** 2).sum(-1), where=valid)
    for column, log_probs in enumerate(branch_log_probs(spaces, guess[:, size:]), size):
        loss -= select(log_probs, actions[:, column]).mean(where=valid)
    return loss


class Curiosity:
    episodic = False  # or the agent would avoid its goal to stay curious
    metric_names: tuple[str, ...] = ("curiosity_forward_loss", "curiosity_inverse_loss")
    carried: tuple[str, ...] = ()

    def __init__(self, settings: CuriositySignal, spaces: Spaces) -> None:
        self._strength = settings.strength
        self._spaces = spaces
        section = "reward_signals.curiosity.network_settings"
        self._torso = Torso("curiosity/features", spaces, settings.network_settings, section)

    def create(self, layers: Layers, observations: Observations) -> object:
        features = self._torso.features(layers, observations)
        self._guess_action(layers, features, features)
        return self._predict_next(layers, features, layers.xp.zeros((1, self._spaces.action_width)))

    def reward(self, layers: Layers, before: Observations, actions: Tensor, after: Observations) -> Tensor:
        features, next_features = self._torso.features(layers, before), self._torso.features(layers, after)
        error = forward_error(self._predict_next(layers, features, actions), next_features)
        return jnp.minimum(error, 1 / self._strength) if self._strength else error

    def loss(self, layers: Layers, batch: SignalBatch) -> tuple[Tensor, Metrics]:
        before, actions, after, valid, _ = batch
        features, next_features = self._torso.features(layers, before), self._torso.features(layers, after)
        predicted = self._predict_next(layers, features, actions)
        forward = forward_error(predicted, next_features).mean(where=valid)
        guess = self._guess_action(layers, features, next_features)
        inverse = inverse_loss(self._spaces, guess, actions, valid)
        metrics = {"curiosity_forward_loss": forward, "curiosity_inverse_loss": inverse}
        return 10 * (0.2 * forward + 0.8 * inverse), metrics

    def _predict_next(self, layers: Layers, features: Tensor, actions: Tensor) -> Tensor:
        inputs = [features, *action_codes(self._spaces, layers, actions)]
        return _predict(layers, "curiosity/forward", inputs, features.shape[-1])

    def _guess_action(self, layers: Layers, features: Tensor, next_features: Tensor) -> Tensor:
        width = self._spaces.continuous + self._spaces.choices
        return _predict(layers, "curiosity/inverse", [features, next_features], width)


def _predict(layers: Layers, name: str, inputs: list[Tensor], width: int) -> Tensor:
    hidden = layers.activate("swish", layers.dense(f"{name}/layer0", layers.join(inputs), _PREDICTOR_WIDTH))
    return layers.dense(f"{name}/output", hidden, width, gain=1)
