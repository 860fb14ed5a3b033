"""Deep Q-learning (Mnih et al. 2015), with double Q-values (van Hasselt et al. 2016) and n-step returns.

Munchausen's targets (Vieillard et al. 2020) can take the place of the double ones.
"""

import jax
import jax.numpy as jnp
import optax

from etude.algorithms.distributions import entropy
from etude.algorithms.values import added_to_first, checked, value_means
from etude.compiled.architecture import Network
from etude.compiled.model import Metrics, Model
from etude.core.spaces import Observations, Spaces
from etude.learning.actions import select
from etude.learning.algorithm import OffPolicyAlgorithm, Transitions
from etude.learning.recall import History, recall
from etude.networks.actor import Actor
from etude.networks.layers import Layers, Tensor
from etude.settings.behavior import BehaviorSettings
from etude.settings.hyperparameters import DQNHyperparameters

_LOSSES = {"huber": optax.huber_loss, "squared": optax.l2_loss}  # they agree up to an error of 1
_TEMPERATURE, _BONUS_SCALE, _LOWEST_BONUS = 0.03, 0.9, -1.0  # Munchausen's tau, alpha and l0


def greedy_value(q: Tensor, chooser: Tensor) -> Tensor:
    """`q` values the action that `chooser` prefers. [batch, signals, choices] each -> [batch, signals]."""
    return select(q, chooser.sum(1).argmax(-1))


def soft_value(q: Tensor) -> Tensor:
    """The same for a softmax of `q`, with its entropy. Over the signals it adds up to a logsumexp."""
    log_probs = _log_policy(q)
    return added_to_first((jnp.exp(log_probs)[:, None] * q).sum(-1), _TEMPERATURE * entropy(log_probs))


def munchausen_bonus(q: Tensor, actions: Tensor) -> Tensor:
    """[batch]: it lowers the reward of a worse action, which widens the gaps between their values."""
    return _BONUS_SCALE * jnp.maximum(_TEMPERATURE * select(_log_policy(q), actions), _LOWEST_BONUS)


def _log_policy(q: Tensor) -> Tensor:
    return jax.nn.log_softmax(q.sum(1) / _TEMPERATURE)


def q_targets(returns: Tensor, discounts: Tensor, next_value: Tensor, allowed: Tensor) -> Tensor:
    """All are [batch, signals], but for any mask of the next actions, which is [batch, choices]."""
    if allowed is not None:  # an episode's last observation may allow no action at all
        next_value = jnp.where(allowed.any(-1, keepdims=True), next_value, 0)
    return returns + discounts * next_value


class DQN(OffPolicyAlgorithm):
    def __init__(self, settings: BehaviorSettings, spaces: Spaces) -> None:
        assert isinstance(settings.hyperparameters, DQNHyperparameters)
        self._settings, self._hyper = settings, settings.hyperparameters
        self._signals, self._value_names = settings.reward_signals.names, settings.reward_signals.value_names
        self.actor = Actor(spaces, settings.network_settings, "dueling" if self._hyper.dueling else "greedy")
        self.metric_names = ("value_loss", *self._value_names, "grad_norm")

    def networks(self) -> dict[str, Network]:
        return {"actor": Network(self._q_values, self._settings.network_settings, has_target=True)}

    def epsilon(self, steps: int) -> float:
        hyper = self._hyper
        decay_steps = hyper.exploration_fraction * self._settings.max_steps
        progress = min(steps / decay_steps, 1.0) if decay_steps else 1.0
        first, last = hyper.exploration_initial_eps, hyper.exploration_final_eps
        return first + (last - first) * progress

    def update(self, model: Model, batch: Transitions, hyper: DQNHyperparameters) -> tuple[Model, Metrics]:
        now, ahead = (batch.observations, batch.history), (batch.next_observations, batch.next_history)
        actions, returns = batch.actions[:, 0], batch.returns
        next_q = self._q_values(model.target("actor"), *ahead)
        if hyper.munchausen:
            bonus = munchausen_bonus(self._q_values(model.target("actor"), *now), actions)
            returns, next_value = added_to_first(returns, bonus), soft_value(next_q)
        else:
            chooser = self._q_values(model.online("actor"), *ahead) if hyper.double_q else next_q
            next_value = greedy_value(next_q, chooser)
        allowed = batch.next_observations[-1] if self.actor.spaces.masked else None
        targets = q_targets(returns, batch.discounts, next_value, allowed)

        def loss(layers: Layers) -> tuple[Tensor, Metrics]:
            q = select(self._q_values(layers, *now), actions)
            losses = checked("value_loss", self.value_loss(q, targets, hyper), q.shape)
            value_loss = losses.sum(-1).mean(where=batch.valid)
            return value_loss, {"value_loss": value_loss} | value_means(self._value_names, q, batch.valid)

        return model.minimize("actor", loss, hyper.learning_rate, hyper.max_grad_norm)

    def value_loss(self, q: Tensor, targets: Tensor, hyper: DQNHyperparameters) -> Tensor:
        """Huber's is the paper's clipping of the error to [-1, 1]. All arrays are [batch, signals]."""
        return _LOSSES[hyper.loss](q, targets)

    def advance(self, model: Model, before: int, after: int) -> Model:
        interval = self._hyper.target_update_interval
        return model.update_target("actor") if after // interval > before // interval else model

    def _q_values(self, layers: Layers, observations: Observations, history: History | None = None) -> Tensor:
        """[batch, signals, choices]; an action that is masked has a very low one.

        The actor gives their sum, since it acts by that. The first signal's are what the others leave of it.
        """
        features = recall(self.actor.torso, layers, observations, history)
        total = self.actor.output(layers, features, observations).logits
        others = [
            layers.dense(f"critic/{it}", features, total.shape[-1], gain=0.01) for it in self._signals[1:]
        ]
        return layers.xp.stack([total - sum(others), *others], 1)
