"""Rewards for reaching what is unfamiliar. The first axis is the batch."""

from typing import Protocol

import jax
import jax.numpy as jnp

from etude.core.spaces import Observations, Spaces
from etude.errors import SettingsError
from etude.learning.distributions import branch_log_probs, select
from etude.networks.layers import Layers, Tensor
from etude.networks.torso import Torso
from etude.settings.behavior import CuriositySignal, RewardSignals, RNDSignal

_PREDICTOR_WIDTH = 256


class IntrinsicReward(Protocol):
    loss_names: tuple[str, ...]

    @property
    def settings(self) -> CuriositySignal | RNDSignal: ...

    def reward(
        self, layers: Layers, before: Observations, actions: Tensor, after: Observations
    ) -> Tensor: ...

    def loss(
        self, layers: Layers, before: Observations, actions: Tensor, after: Observations
    ) -> tuple[Tensor, list[Tensor]]:
        """What to minimize, and the values of `loss_names`."""

    def create(self, layers: Layers, observations: Observations) -> object:
        """Run every layer once, without JAX."""


def intrinsic_rewards(signals: RewardSignals, spaces: Spaces) -> dict[str, IntrinsicReward]:
    rewards: dict[str, IntrinsicReward] = {}
    if signals.curiosity:
        rewards["curiosity"] = Curiosity(signals.curiosity, spaces)
    if signals.rnd:
        rewards["rnd"] = RandomNetworkDistillation(signals.rnd, spaces)
    return rewards


def _torso(signal: str, role: str, spaces: Spaces, settings: CuriositySignal | RNDSignal) -> Torso:
    section = f"reward_signals.{signal}.network_settings"
    return Torso(f"{signal}/{role}", spaces, settings.network_settings, section)


class Curiosity:
    """The error in predicting the next observation's features (Pathak et al. 2017).

    The features are trained to tell which action was taken, so they ignore what the agent cannot affect.
    """

    loss_names: tuple[str, ...] = ("curiosity_forward_loss", "curiosity_inverse_loss")

    def __init__(self, settings: CuriositySignal, spaces: Spaces) -> None:
        self.settings = settings
        self._spaces = spaces
        self._torso = _torso("curiosity", "features", spaces, settings)

    def reward(self, layers: Layers, before: Observations, actions: Tensor, after: Observations) -> Tensor:
        features, next_features = self._torso.features(layers, before), self._torso.features(layers, after)
        error = self._forward_error(layers, features, actions, next_features)
        return jnp.minimum(error, 1 / self.settings.strength) if self.settings.strength else error

    def loss(
        self, layers: Layers, before: Observations, actions: Tensor, after: Observations
    ) -> tuple[Tensor, list[Tensor]]:
        features, next_features = self._torso.features(layers, before), self._torso.features(layers, after)
        forward = self._forward_error(layers, features, actions, next_features).mean()
        size = self._spaces.continuous
        guess = self._guess_action(layers, features, next_features)
        inverse = ((guess[:, :size] - actions[:, :size]) ** 2).sum(-1).mean()
        for column, log_probs in enumerate(branch_log_probs(self._spaces, guess[:, size:]), size):
            inverse -= select(log_probs, actions[:, column]).mean()
        return 10 * (0.2 * forward + 0.8 * inverse), [forward, inverse]

    def create(self, layers: Layers, observations: Observations) -> object:
        features = self._torso.features(layers, observations)
        self._guess_action(layers, features, features)
        return self._forward_error(
            layers, features, layers.xp.zeros((1, self._spaces.action_width)), features
        )

    def _forward_error(
        self, layers: Layers, features: Tensor, actions: Tensor, next_features: Tensor
    ) -> Tensor:
        inputs = [features, actions[:, : self._spaces.continuous]]
        for column, branch in enumerate(self._spaces.branches, self._spaces.continuous):
            inputs.append(
                layers.floats(actions[:, column, None] == layers.xp.arange(branch.stop - branch.start))
            )
        prediction = _predict(layers, "curiosity/forward", inputs, features.shape[-1])
        return 0.5 * ((prediction - next_features) ** 2).sum(-1)

    def _guess_action(self, layers: Layers, features: Tensor, next_features: Tensor) -> Tensor:
        width = self._spaces.continuous + self._spaces.choices
        return _predict(layers, "curiosity/inverse", [features, next_features], width)


def _predict(layers: Layers, name: str, inputs: list[Tensor], width: int) -> Tensor:
    hidden = layers.activate("swish", layers.dense(f"{name}/layer0", layers.join(inputs), _PREDICTOR_WIDTH))
    return layers.dense(f"{name}/output", hidden, width, gain=1)


class RandomNetworkDistillation:
    """The error in imitating a fixed random network on the next observation (Burda et al. 2019)."""

    loss_names: tuple[str, ...] = ("rnd_loss",)

    def __init__(self, settings: RNDSignal, spaces: Spaces) -> None:
        if not settings.network_settings.widths:
            raise SettingsError(
                "reward_signals.rnd.network_settings has no hidden layer, so there is no random network to "
                "imitate. Set its num_layers to 1 or more."
            )
        self.settings = settings
        self._target = _torso("rnd", "target", spaces, settings)
        self._predictor = _torso("rnd", "predictor", spaces, settings)

    def reward(self, layers: Layers, before: Observations, actions: Tensor, after: Observations) -> Tensor:
        target, prediction = self.create(layers, after)
        return ((prediction - jax.lax.stop_gradient(target)) ** 2).sum(-1)

    def loss(
        self, layers: Layers, before: Observations, actions: Tensor, after: Observations
    ) -> tuple[Tensor, list[Tensor]]:
        error = self.reward(layers, before, actions, after).mean()
        return error, [error]

    def create(self, layers: Layers, observations: Observations) -> tuple[Tensor, Tensor]:
        return self._target.features(layers, observations), self._predictor.features(layers, observations)
