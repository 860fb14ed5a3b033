"""Generative adversarial imitation: reward for passing as a demonstration (Ho and Ermon 2016).

The bottleneck is that of Peng et al. 2019. The constants are ML-Agents'.
"""

import jax
import jax.numpy as jnp
import numpy as np

from etude.compiled.layers import JaxLayers
from etude.compiled.model import Metrics
from etude.core.spaces import Observations, Spaces
from etude.learning.actions import action_codes
from etude.learning.demonstrations import Demonstrations
from etude.learning.signals.batch import SignalBatch
from etude.networks.layers import Layers, Tensor, Weights
from etude.networks.normalizer import Moments
from etude.networks.torso import Torso
from etude.settings.behavior import GAILSignal

_EPSILON = 1e-7
_PENALTY_WEIGHT = 10.0
_CODE_SIZE, _INFORMATION, _BETA_RATE = 128, 0.5, 0.0005
_BETA = "gail/beta"


def as_taken(spaces: Spaces, actions: Tensor) -> Tensor:
    """Clipped and rounded as the environment gets them. A raw sample would give the policy away."""
    span, largest = spaces.action_range, np.finfo(np.float32).max
    given = jnp.clip(actions * span.scale + span.shift, *np.clip([span.low, span.high], -largest, largest))
    return (jnp.where(span.rounded, given.round(), given) - span.shift) / np.where(span.scale, span.scale, 1)


def gail_reward(logits: Tensor) -> Tensor:
    """-ln(1 - D), which lies from 0 to 16.1."""
    return -jnp.log(jax.nn.sigmoid(-logits) + _EPSILON * jax.nn.sigmoid(logits))


def discriminator_loss(policy: Tensor, expert: Tensor, valid: Tensor | None = None) -> Tensor:
    """Of logits. D is 1 for the demonstrations."""
    return (jax.nn.softplus(policy) + jax.nn.softplus(-expert)).mean(where=valid)


def gradient_penalty(gradients: Tensor, valid: Tensor | None = None) -> Tensor:
    """`gradients` is [batch, inputs]. Only slopes above 1 count (Petzka et al. 2018).

    If smaller ones did too, D could not turn round in few dimensions, and might reward the opposite habit.
    """
    return jnp.mean(jnp.maximum(jnp.sqrt((gradients**2).sum(-1) + _EPSILON) - 1, 0) ** 2, where=valid)


def bottleneck_kl(policy: Tensor, expert: Tensor, sigma: Tensor, valid: Tensor | None = None) -> Tensor:
    """Of both codes from a standard normal, added up. The means are [batch, size]."""
    spread = sigma**2 - 1 - jnp.log(sigma**2 + _EPSILON)
    return jnp.mean((0.5 * policy**2 + 0.5 * expert**2 + spread).sum(-1), where=valid)


class GAIL:
    episodic = True

    def __init__(self, settings: GAILSignal, spaces: Spaces, shown: Demonstrations) -> None:
        self._settings, self._spaces = settings, spaces
        self._torso = Torso("gail", spaces, settings.network_settings, "reward_signals.gail.network_settings")
        self._normalizer = _normalizer(spaces, shown) if settings.network_settings.normalize else {}
        self.metric_names: tuple[str, ...] = ("gail_loss", "gail_policy_estimate", "gail_expert_estimate")
        self.metric_names += ("gail_kl",) * settings.use_vail
        self.carried = (_BETA,) * settings.use_vail

    def create(self, layers: Layers, observations: Observations) -> object:
        if self._settings.use_vail:
            layers.vector("gail/sigma", _CODE_SIZE, 1)
            layers.vector(_BETA, 1, 0)
        actions = np.zeros((1, self._spaces.action_width), np.float32)
        return self._logits(layers, self._code(layers, self._inputs(layers, observations, actions)))

    def reward(self, layers: Layers, before: Observations, actions: Tensor, after: Observations) -> Tensor:
        layers = JaxLayers({**layers.weights, **self._normalizer})
        return gail_reward(self._logits(layers, self._code(layers, self._inputs(layers, before, actions))))

    def loss(self, layers: Layers, batch: SignalBatch) -> tuple[Tensor, Metrics]:
        before, actions, _, valid, expert = batch
        assert expert is not None
        layers = JaxLayers({**layers.weights, **self._normalizer})
        inputs = (
            self._inputs(layers, before, actions),
            self._inputs(layers, expert.observations, expert.actions),
        )
        mixing, *keys = jax.random.split(jax.random.key(expert.seeds[0]), 4)

        def judged(codes: Tensor, key: Tensor) -> Tensor:
            if self._settings.use_vail:
                codes += layers.weights["gail/sigma"] * jax.random.normal(key, codes.shape)
            return self._logits(layers, codes)

        codes = [self._code(layers, it) for it in inputs]
        policy, shown = judged(codes[0], keys[0]), judged(codes[1], keys[1])
        between = inputs[0] + jax.random.uniform(mixing, inputs[0].shape) * (inputs[1] - inputs[0])
        slopes = jax.grad(lambda x: jax.nn.sigmoid(judged(self._code(layers, x), keys[2])).sum())(between)
        loss = discriminator_loss(policy, shown, valid)
        metrics = {
            "gail_loss": loss,
            "gail_policy_estimate": jax.nn.sigmoid(policy).mean(where=valid),
            "gail_expert_estimate": jax.nn.sigmoid(shown).mean(where=valid),
        }
        loss += _PENALTY_WEIGHT * gradient_penalty(slopes, valid)
        if self._settings.use_vail:
            kl = bottleneck_kl(codes[0], codes[1], layers.weights["gail/sigma"], valid)
            beta = jax.lax.stop_gradient(layers.weights[_BETA])
            loss += beta[0] * (kl - _INFORMATION)
            metrics |= {"gail_kl": kl, _BETA: jnp.maximum(0, beta + _BETA_RATE * (kl - _INFORMATION))}
        return loss, metrics

    def _inputs(self, layers: Layers, observations: Observations, actions: Tensor) -> Tensor:
        if not self._settings.use_actions:
            return self._torso.encoded(layers, observations)
        taken = as_taken(self._spaces, actions)
        return self._torso.encoded(layers, observations, *action_codes(self._spaces, layers, taken))

    def _code(self, layers: Layers, inputs: Tensor) -> Tensor:
        features = self._torso.hidden(layers, inputs)
        if self._settings.use_vail:
            return layers.dense("gail/code", features, _CODE_SIZE, gain=0.1)
        return features

    def _logits(self, layers: Layers, codes: Tensor) -> Tensor:
        return layers.dense("gail/output", codes, 1, gain=0.2)[:, 0]


def _normalizer(spaces: Spaces, shown: Demonstrations) -> Weights:
    """Of the demonstrations alone, so that the reward does not drift with the policy's."""
    vectors = [index for index, leaf in enumerate(spaces.observations) if leaf.kind == "continuous"]
    moments = Moments.empty(sum(spaces.observations[index].size for index in vectors))
    for observations in shown.observations() if vectors else ():
        rows = len(observations[0])
        moments = moments.including(np.hstack([observations[index].reshape(rows, -1) for index in vectors]))
    return moments.weights()
