"""Soft actor-critic with a learned entropy weight, alpha (Haarnoja et al. 2018, arXiv 1812.05905).

Discrete branches take exact expectations instead of samples (Christodoulou 2019). The continuous part and
each branch have an alpha of their own. Dropout in the critics is DroQ's (Hiraoka et al. 2022).
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp

from etude.algorithms.critic import Critic
from etude.algorithms.distributions import entropy, squashed_log_prob
from etude.algorithms.values import added_to_first, checked, value_means
from etude.compiled.architecture import Network
from etude.compiled.model import Metrics, Model
from etude.core.spaces import Observations, Spaces
from etude.learning.actions import branch_log_probs
from etude.learning.algorithm import OffPolicyAlgorithm, Transitions
from etude.learning.recall import History, recall
from etude.networks.actor import Actor
from etude.networks.layers import Layers, Tensor
from etude.settings.behavior import BehaviorSettings
from etude.settings.hyperparameters import SACHyperparameters

_BRANCH_ENTROPY_TARGET = 0.2  # as a share of the most that the allowed choices could have


def entropy_bonus(entropies: Tensor, alpha: Tensor) -> Tensor:
    """[batch, parts] and [parts] -> [batch]."""
    return (entropies * alpha).sum(-1)


def soft_targets(returns: Tensor, discounts: Tensor, next_q: Tensor, bonus: Tensor) -> Tensor:
    """Equations 3 and 6. All but the entropy's `bonus` are [batch, signals, ...]."""
    return returns + discounts * added_to_first(next_q, bonus)


def alpha_loss(log_alpha: Tensor, entropies: Tensor, target_entropies: Tensor) -> Tensor:
    """Equation 18, in the logarithm of alpha. Each argument is [parts]."""
    return (log_alpha * (entropies - target_entropies)).sum()


class SAC(OffPolicyAlgorithm):
    burns_in = True

    def __init__(self, settings: BehaviorSettings, spaces: Spaces, value_shape: tuple[int, ...] = ()) -> None:
        assert isinstance(settings.hyperparameters, SACHyperparameters)
        self._spaces, self._network = spaces, settings.network_settings
        self._hyper, self._value_names = settings.hyperparameters, settings.reward_signals.value_names
        self.actor = Actor(spaces, self._network, "squashed")
        numbers = range(1, self._hyper.n_critics + 1)
        self._critics = [Critic(f"critic{n}", settings, spaces, value_shape) for n in numbers]
        # For an action now, for one at the next observation, and to seed the dropout.
        self.noise_width = 2 * spaces.continuous + bool(self._hyper.critic_dropout)
        self.metric_names = (*(f"q{n}_loss" for n in numbers), "value_loss", *self._value_names)
        self.metric_names += ("policy_loss", "entropy")
        self.metric_names += ("continuous_entropy_coef",) if spaces.continuous else ()
        self.metric_names += ("discrete_entropy_coef",) if spaces.branches else ()

    def networks(self) -> dict[str, Network]:
        def critics(layers: Layers, observations: Observations) -> object:
            return [critic.create(layers, observations) for critic in self._critics]

        return {
            "actor": Network(self.actor.create, self._network),
            "critics": Network(critics, self._network, has_target=True),
            "entropy": Network(lambda layers, _: self._log_alpha(layers), self._network),
        }

    def update(self, model: Model, batch: Transitions, hyper: SACHyperparameters) -> tuple[Model, Metrics]:
        """The gradient step of algorithm 1."""
        size, valid = self._spaces.continuous, batch.valid
        alpha = jnp.exp(self._log_alpha(model.online("entropy")))
        next_qs, next_entropies = self._try(
            model.online("actor"),
            self._dropping(model.target("critics"), batch, hyper, "targets"),
            batch.next_observations,
            batch.next_history,
            batch.noise[:, size : 2 * size],
        )
        next_bonus = entropy_bonus(next_entropies, alpha)
        targets = self.targets(batch, next_qs, next_bonus)

        def of_critics(layers: Layers) -> tuple[Tensor, Metrics]:
            layers = self._dropping(layers, batch, hyper, "critics")
            qs = [it.taken(layers, batch.observations, batch.history, batch.actions) for it in self._critics]
            errors = (checked("critic_loss", self.critic_loss(q, targets, hyper), q.shape[:2]) for q in qs)
            losses = {f"q{n}_loss": own.sum(-1).mean(where=valid) for n, own in enumerate(errors, 1)}
            loss = sum(losses.values()) / len(losses)
            means = value_means(self._value_names, self.value(qs[:1]), valid)
            return loss, losses | {"value_loss": loss} | means

        def improved(model: Model) -> tuple[Model, Tensor, Tensor]:
            return self._improve_actor(model, batch, hyper, alpha)

        def unchanged(model: Model) -> tuple[Model, Tensor, Tensor]:
            """What is reported is then measured at the next observations, where it is already known."""
            policy_loss = self._actor_loss(next_qs, next_bonus, hyper, valid)
            return model, policy_loss, _mean_rows(next_entropies, valid)

        model, metrics = model.minimize("critics", of_critics, hyper.learning_rate)
        if hyper.policy_delay == 1:
            model, policy_loss, entropies = improved(model)
        else:
            is_due = model.updates("critics") % hyper.policy_delay == 0
            model, policy_loss, entropies = jax.lax.cond(is_due, improved, unchanged, model)
        metrics |= {"policy_loss": policy_loss, "entropy": entropies.sum()}
        if size:
            metrics["continuous_entropy_coef"] = alpha[0]
        if self._spaces.branches:
            metrics["discrete_entropy_coef"] = alpha[bool(size) :].mean()
        return model.update_target("critics", hyper.tau), metrics

    def value(self, qs: Sequence[Tensor]) -> Tensor:
        """What the actor follows, [batch, signals], given each critic's values: the lowest."""
        return reduce(jnp.minimum, qs)

    def targets(self, batch: Transitions, next_qs: Sequence[Tensor], bonus: Tensor) -> Tensor:
        return soft_targets(batch.returns, batch.discounts, self.value(next_qs), bonus)

    def critic_loss(self, q: Tensor, targets: Tensor, hyper: SACHyperparameters) -> Tensor:
        """Equation 5, for one critic. All arrays are [batch, signals]."""
        return (q - targets) ** 2

    def policy_loss(self, q: Tensor, bonus: Tensor, hyper: SACHyperparameters) -> Tensor:
        """Equation 9, for actions that the actor has just drawn. All arrays are [batch]."""
        return -(q + bonus)

    def _actor_loss(
        self, qs: Sequence[Tensor], bonus: Tensor, hyper: SACHyperparameters, valid: Tensor
    ) -> Tensor:
        q = self.value(qs).sum(-1)
        return checked("policy_loss", self.policy_loss(q, bonus, hyper), q.shape).mean(where=valid)

    def _improve_actor(
        self, model: Model, batch: Transitions, hyper: SACHyperparameters, alpha: Tensor
    ) -> tuple[Model, Tensor, Tensor]:
        """A step of the actor and of alpha. Also the actor's loss, and each part's entropy."""
        critics = self._dropping(model.online("critics"), batch, hyper, "actor")
        noise = batch.noise[:, : self._spaces.continuous]

        def of_actor(layers: Layers) -> tuple[Tensor, Metrics]:
            qs, entropies = self._try(layers, critics, batch.observations, batch.history, noise)
            loss = self._actor_loss(qs, entropy_bonus(entropies, alpha), hyper, batch.valid)
            return loss, {"loss": loss, "entropies": _mean_rows(entropies, batch.valid)}

        model, found = model.minimize("actor", of_actor, hyper.learning_rate)

        def of_alpha(layers: Layers) -> tuple[Tensor, Metrics]:
            return alpha_loss(self._log_alpha(layers), found["entropies"], self._target_entropies(batch)), {}

        model, _ = model.minimize("entropy", of_alpha, hyper.learning_rate)
        return model, found["loss"], found["entropies"]

    def _try(
        self,
        actor: Layers,
        critics: Layers,
        observations: Observations,
        history: History | None,
        noise: Tensor,
    ) -> tuple[list[Tensor], Tensor]:
        """Each critic's value of what the actor would do, and every part's entropy, [batch, parts]."""
        features = recall(self.actor.torso, actor, observations, history)
        mean, log_std, logits = self.actor.output(actor, features, observations)
        log_probs = branch_log_probs(self._spaces, logits)
        continuous, entropies = noise, [entropy(branch) for branch in log_probs]
        if mean is not None:
            continuous = self.actor.squash(actor, mean + jnp.exp(log_std) * noise)
            entropies.insert(0, -squashed_log_prob(mean, log_std, noise, self.actor.bounded))
        probabilities, by_part = [jnp.exp(branch) for branch in log_probs], jnp.stack(entropies, -1)
        qs = [it.expected(critics, observations, history, continuous, probabilities) for it in self._critics]
        return qs, by_part

    def _dropping(self, critics: Any, batch: Transitions, hyper: SACHyperparameters, use: str) -> Any:
        if not self._hyper.critic_dropout:
            return critics
        return critics.with_dropout(hyper.critic_dropout, batch.noise[0, -1], use)

    def _log_alpha(self, layers: Layers) -> Tensor:
        parts = bool(self._spaces.continuous) + len(self._spaces.branches)
        return layers.vector("entropy/log_weights", parts, math.log(self._hyper.init_entcoef))

    def _target_entropies(self, batch: Transitions) -> Tensor:
        targets: list[Tensor] = [-float(self._spaces.continuous)] if self._spaces.continuous else []
        for branch, size in zip(self._spaces.branches, self._spaces.branch_sizes, strict=True):
            if self._spaces.masked:
                most = jnp.log(batch.observations[-1][:, branch].sum(-1)).mean(where=batch.valid)
            else:
                most = jnp.log(size)
            targets.append(_BRANCH_ENTROPY_TARGET * most)
        return jnp.array(targets, jnp.float32)


def _mean_rows(x: Tensor, valid: Tensor | None) -> Tensor:
    return x.mean(0, where=None if valid is None else valid[:, None])
