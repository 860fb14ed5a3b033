"""Deep Q-learning (Mnih et al. 2015), with double Q-values (van Hasselt et al. 2016) and n-step returns."""

import jax.numpy as jnp
import optax

from etude.compiled.architecture import Network
from etude.compiled.model import Metrics, Model
from etude.core.spaces import Observations, Spaces
from etude.learning.algorithm import OffPolicyAlgorithm, Transitions
from etude.learning.distributions import select
from etude.learning.hyperparameters import linear
from etude.networks.actor import Actor
from etude.networks.layers import Layers, Tensor
from etude.settings.behavior import BehaviorSettings
from etude.settings.hyperparameters import DQNHyperparameters


def q_targets(returns: Tensor, discounts: Tensor, next_q: Tensor, chooser: Tensor, allowed: Tensor) -> Tensor:
    """`next_q` values the action that `chooser` prefers. They and any mask are [batch, choices]."""
    next_value = select(next_q, chooser.argmax(-1))
    if allowed is not None:  # an episode's last observation may allow no action at all
        next_value = jnp.where(allowed.any(-1), next_value, 0)
    return returns + discounts * next_value


def q_loss(q: Tensor, targets: Tensor) -> Tensor:
    """Huber's loss, which is the paper's clipping of the error to [-1, 1]."""
    return optax.huber_loss(q, targets).mean()


class DQN(OffPolicyAlgorithm):
    metric_names = ("value_loss", "value_mean", "grad_norm")

    def __init__(self, settings: BehaviorSettings, spaces: Spaces) -> None:
        assert isinstance(settings.hyperparameters, DQNHyperparameters)
        self._settings, self._hyper = settings, settings.hyperparameters
        self.actor = Actor(spaces, settings.network_settings, "dueling" if self._hyper.dueling else "greedy")
        self.n_step = self._hyper.n_step

    def networks(self) -> dict[str, Network]:
        return {"actor": Network(self._q_values, self._settings.network_settings, has_target=True)}

    def epsilon(self, steps: int) -> float:
        hyper = self._hyper
        decay_steps = hyper.exploration_fraction * self._settings.max_steps
        progress = steps / decay_steps if decay_steps else 1.0
        return linear(hyper.exploration_initial_eps, hyper.exploration_final_eps, progress)

    def update(self, model: Model, batch: Transitions, hyper: DQNHyperparameters) -> tuple[Model, Metrics]:
        next_q = self._q_values(model.target("actor"), batch.next_observations)
        chooser = self._q_values(model.online("actor"), batch.next_observations) if hyper.double_q else next_q
        allowed = batch.next_observations[-1] if self.actor.spaces.masked else None
        targets = q_targets(batch.returns, batch.discounts, next_q, chooser, allowed)

        def loss(layers: Layers) -> tuple[Tensor, Metrics]:
            q = select(self._q_values(layers, batch.observations), batch.actions[:, 0])
            value_loss = q_loss(q, targets)
            return value_loss, {"value_loss": value_loss, "value_mean": q.mean()}

        return model.minimize("actor", loss, hyper.learning_rate, hyper.max_grad_norm)

    def advance(self, model: Model, before: int, after: int) -> Model:
        interval = self._hyper.target_update_interval
        return model.update_target("actor") if after // interval > before // interval else model

    def _q_values(self, layers: Layers, observations: Observations) -> Tensor:
        """[batch, choices]; an action that is masked has a very low one."""
        return self.actor.output(layers, self.actor.torso.features(layers, observations), observations).logits
