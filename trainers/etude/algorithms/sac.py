"""Soft actor-critic with a learned entropy weight (Haarnoja et al. 2018).

Discrete branches take exact expectations instead of samples (Christodoulou 2019). A critic reads the
continuous action and scores every choice of every branch; an action's value is the mean over its branches.
The continuous part and each branch have an entropy weight of their own.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp

from etude.compiled.model import Model
from etude.core.spaces import Observations, Spaces
from etude.learning.distributions import branch_log_probs, entropy, select, squashed_log_prob
from etude.learning.off_policy import Batch, Networks, OffPolicyTrainer
from etude.networks.actor import Actor
from etude.networks.layers import Layers, Tensor, Weights
from etude.networks.torso import Torso
from etude.settings.behavior import BehaviorSettings, SACHyperparameters

_BRANCH_ENTROPY_TARGET = 0.2  # as a share of the most that the allowed choices could have
_LOG_WEIGHTS = "entropy/log_weights"


class SAC(OffPolicyTrainer):
    _hyper: SACHyperparameters
    _target_group = "critics"

    def __init__(self, settings: BehaviorSettings, spaces: Spaces, num_envs: int, seed: int) -> None:
        assert isinstance(settings.hyperparameters, SACHyperparameters)
        self._hyper = settings.hyperparameters
        self._spaces = spaces
        self._noise_width = 2 * spaces.continuous
        self.loss_names = ("q1_loss", "q2_loss", "value_loss", "value_mean", "policy_loss", "entropy")
        self.loss_names += ("continuous_entropy_coef",) if spaces.continuous else ()
        self.loss_names += ("discrete_entropy_coef",) if spaces.branches else ()

        network = settings.network_settings
        actor, model = Actor(spaces, network, "squashed"), Model(spaces, seed, [network])
        self._critics = [Torso(name, spaces, network) for name in ("critic1", "critic2")]
        parts, log_weight = bool(spaces.continuous) + len(spaces.branches), math.log(self._hyper.init_entcoef)

        def create_critics(layers: Layers, observations: Observations) -> object:
            return self._q_values(layers, observations, layers.xp.zeros((1, spaces.continuous)))

        model.add("actor", network.weight_init, lambda layers, seen: actor.act(layers, seen, None, None))
        model.add("critics", network.weight_init, create_critics)
        model.add(
            "entropy", network.weight_init, lambda layers, _: layers.vector(_LOG_WEIGHTS, parts, log_weight)
        )
        super().__init__(settings, actor, model, num_envs, seed)

    def _constants(self) -> float:
        return self._hyper.tau

    def _update(
        self, networks: Networks, batch: Batch, scaling: Weights, learning_rate: Tensor, constants: Any
    ) -> tuple[Networks, Tensor]:
        actor, critics, log_weights = (networks.trainables[name] for name in ("actor", "critics", "entropy"))
        steps, size, tau = batch.transitions, self._spaces.continuous, constants
        alpha = jnp.exp(log_weights.weights)

        def soft_values(actor: Tensor, critics: Tensor, observations: Observations, noise: Tensor) -> Any:
            policy = self._model.layers("actor", actor, scaling)
            continuous, probabilities, entropies = self._sample(policy, observations, noise)
            scores = self._q_values(self._model.layers("critics", critics, scaling), observations, continuous)
            first, second = (self._expected(score, probabilities) for score in scores)
            return jnp.minimum(first, second) + (entropies * alpha).sum(-1), entropies

        next_values, _ = soft_values(
            actor.weights, networks.target, steps.next_observations, batch.noise[:, size:]
        )
        targets = steps.returns + steps.discounts * next_values

        def critic_loss(weights: Tensor) -> tuple[Tensor, list[Tensor]]:
            layers = self._model.layers("critics", weights, scaling)
            scores = self._q_values(layers, steps.observations, steps.actions[:, :size])
            values = [self._taken(score, steps.actions) for score in scores]
            first, second = (((value - targets) ** 2).mean() for value in values)
            loss = (first + second) / 2
            return loss, [first, second, loss, values[0].mean()]

        gradient, losses = jax.grad(critic_loss, has_aux=True)(critics.weights)
        critics = critics.apply_gradients(gradient, learning_rate)

        def actor_loss(weights: Tensor) -> tuple[Tensor, Tensor]:
            values, entropies = soft_values(
                weights, critics.weights, steps.observations, batch.noise[:, :size]
            )
            return -values.mean(), entropies.mean(0)

        (policy_loss, entropies), gradient = jax.value_and_grad(actor_loss, has_aux=True)(actor.weights)
        trainables = {
            "actor": actor.apply_gradients(gradient, learning_rate),
            "critics": critics,
            "entropy": log_weights.apply_gradients(
                entropies - self._entropy_targets(steps.observations), learning_rate
            ),
        }
        losses += [policy_loss, entropies.sum()]
        losses += [alpha[0]] if size else []
        losses += [alpha[bool(size) :].mean()] if self._spaces.branches else []
        target = networks.target + tau * (critics.weights - networks.target)
        return Networks(trainables, target), jnp.stack(losses)

    def _sample(self, layers: Layers, observations: Observations, noise: Tensor) -> Any:
        """A continuous action, each branch's probabilities, and every part's entropy, [batch, parts]."""
        features = self.actor.torso.features(layers, observations)
        mean, log_std, logits = self.actor.output(layers, features, observations)
        log_probs = branch_log_probs(self._spaces, logits)
        continuous, entropies = noise, [entropy(branch) for branch in log_probs]
        if mean is not None:
            continuous = self.actor.squash(layers, mean + jnp.exp(log_std) * noise)
            entropies.insert(0, -squashed_log_prob(mean, log_std, noise, self.actor.bounded))
        return continuous, [jnp.exp(branch) for branch in log_probs], jnp.stack(entropies, -1)

    def _q_values(self, layers: Layers, observations: Observations, continuous: Tensor) -> list[Tensor]:
        """Each critic's scores: [batch, choices], or [batch, 1] with no branches."""
        width = max(1, self._spaces.choices)
        return [
            layers.dense(f"{torso.name}/q", torso.features(layers, observations, continuous), width, gain=1)
            for torso in self._critics
        ]

    def _taken(self, scores: Tensor, actions: Tensor) -> Tensor:
        branches = enumerate(self._spaces.branches, self._spaces.continuous)
        values = [select(scores[:, branch], actions[:, column]) for column, branch in branches]
        return sum(values) / len(values) if values else scores[:, 0]

    def _expected(self, scores: Tensor, probabilities: list[Tensor]) -> Tensor:
        if not probabilities:
            return scores[:, 0]
        return (scores * jnp.concatenate(probabilities, -1)).sum(-1) / len(probabilities)

    def _entropy_targets(self, observations: Observations) -> Tensor:
        targets: list[Tensor] = [-float(self._spaces.continuous)] if self._spaces.continuous else []
        for branch in self._spaces.branches:
            allowed = (
                observations[-1][:, branch].sum(-1) if self._spaces.masked else branch.stop - branch.start
            )
            targets.append(_BRANCH_ENTROPY_TARGET * jnp.log(allowed).mean())
        return jnp.array(targets, jnp.float32)
