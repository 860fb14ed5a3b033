"""Deep Q-learning (Mnih et al. 2015), with double Q-values (van Hasselt et al. 2016) and n-step returns."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from etude.compiled.model import Model
from etude.core.spaces import Observations, Spaces
from etude.errors import SettingsError
from etude.learning.distributions import select
from etude.learning.off_policy import Batch, Networks, OffPolicyState, OffPolicyTrainer
from etude.learning.trainer import scheduled
from etude.networks.actor import Actor
from etude.networks.layers import Tensor, Weights
from etude.settings.behavior import BehaviorSettings, DQNHyperparameters


class DQN(OffPolicyTrainer):
    loss_names: tuple[str, ...] = ("value_loss", "value_mean")
    _hyper: DQNHyperparameters
    _target_group = "actor"

    def __init__(self, settings: BehaviorSettings, spaces: Spaces, num_envs: int, seed: int) -> None:
        assert isinstance(settings.hyperparameters, DQNHyperparameters)
        if spaces.continuous or len(spaces.branches) != 1:
            raise SettingsError(
                f"trainer_type dqn needs one Discrete action, but this environment has {spaces.continuous} "
                f"continuous values and {len(spaces.branches)} discrete branches. Use ppo or sac."
            )
        self._hyper = settings.hyperparameters
        self._n_step = self._hyper.n_step
        network = settings.network_settings
        actor, model = Actor(spaces, network, "greedy"), Model(spaces, seed, [network])
        model.add("actor", network.weight_init, lambda layers, seen: actor.act(layers, seen, None, None))
        super().__init__(settings, actor, model, num_envs, seed)

    def _exploration(self, steps: int) -> float:
        hyper = self._hyper
        decay_steps = hyper.exploration_fraction * self._max_steps
        progress = steps / decay_steps if decay_steps else 1.0
        epsilon = scheduled("linear", hyper.exploration_initial_eps, progress, hyper.exploration_final_eps)
        return max(epsilon, super()._exploration(steps))

    def _before_updates(self, networks: Networks, steps: int) -> Networks:
        interval = self._hyper.target_update_interval
        if (steps + self.rows * self._num_envs) // interval > steps // interval:
            return Networks(networks.trainables, networks.trainables["actor"].weights)
        return networks

    def report(self, state: OffPolicyState, steps: int) -> dict[str, float]:
        return super().report(state, steps) | {"epsilon": self._exploration(steps)}

    def _constants(self) -> float:
        return self._hyper.max_grad_norm

    def _update(
        self, networks: Networks, batch: Batch, scaling: Weights, learning_rate: Tensor, constants: Any
    ) -> tuple[Networks, Tensor]:
        online, steps = networks.trainables["actor"], batch.transitions

        def q_values(weights: Tensor, observations: Observations) -> Tensor:
            layers = self._model.layers("actor", weights, scaling)
            return self.actor.output(
                layers, self.actor.torso.features(layers, observations), observations
            ).logits

        next_values = q_values(networks.target, steps.next_observations)
        chooser = q_values(online.weights, steps.next_observations) if self._hyper.double_q else next_values
        next_value = self._where_possible(steps.next_observations, select(next_values, chooser.argmax(-1)))
        targets = steps.returns + steps.discounts * next_value

        def loss(weights: Tensor) -> tuple[Tensor, Tensor]:
            values = select(q_values(weights, steps.observations), steps.actions[:, 0])
            return optax.huber_loss(values, targets).mean(), values.mean()

        losses, gradient = jax.value_and_grad(loss, has_aux=True)(online.weights)
        trainables = {"actor": online.apply_gradients(gradient, learning_rate, max_norm=constants)}
        return Networks(trainables, networks.target), jnp.stack(losses)

    def _where_possible(self, observations: Observations, values: Tensor) -> Tensor:
        """An episode's last observation may allow no action at all; then nothing follows it."""
        return jnp.where(observations[-1].any(-1), values, 0) if self.actor.spaces.masked else values
