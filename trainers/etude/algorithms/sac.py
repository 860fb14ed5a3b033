"""Soft actor-critic with a learned entropy weight, alpha (Haarnoja et al. 2018, arXiv 1812.05905).

Discrete branches take exact expectations instead of samples (Christodoulou 2019). A critic reads the
continuous action and scores every choice of every branch; an action's value is the mean over its branches.
The continuous part and each branch have an alpha of their own.
"""

import math

import jax.numpy as jnp

from etude.compiled.architecture import Network
from etude.compiled.model import Metrics, Model
from etude.core.spaces import Observations, Spaces
from etude.learning.algorithm import OffPolicyAlgorithm, Transitions
from etude.learning.distributions import branch_log_probs, entropy, select, squashed_log_prob
from etude.networks.actor import Actor
from etude.networks.layers import Layers, Tensor
from etude.networks.torso import Torso
from etude.settings.behavior import BehaviorSettings
from etude.settings.hyperparameters import SACHyperparameters

_BRANCH_ENTROPY_TARGET = 0.2  # as a share of the most that the allowed choices could have


def soft_value(q1: Tensor, q2: Tensor, entropies: Tensor, alpha: Tensor) -> Tensor:
    """Equation 3, with the lower of two critics. `entropies` is [batch, parts], and `alpha` [parts]."""
    return jnp.minimum(q1, q2) + (entropies * alpha).sum(-1)


def critic_loss(q1: Tensor, q2: Tensor, targets: Tensor) -> tuple[Tensor, Metrics]:
    """Equation 5, for both critics. Each argument is [batch]."""
    first, second = (((q - targets) ** 2).mean() for q in (q1, q2))
    loss = (first + second) / 2
    return loss, {"q1_loss": first, "q2_loss": second, "value_loss": loss, "value_mean": q1.mean()}


def actor_loss(q1: Tensor, q2: Tensor, entropies: Tensor, alpha: Tensor) -> Tensor:
    """Equation 9, for actions that the actor has just drawn."""
    return -soft_value(q1, q2, entropies, alpha).mean()


def alpha_loss(log_alpha: Tensor, entropies: Tensor, target_entropies: Tensor) -> Tensor:
    """Equation 18, in the logarithm of alpha. Each argument is [parts]."""
    return (log_alpha * (entropies - target_entropies)).sum()


class SAC(OffPolicyAlgorithm):
    def __init__(self, settings: BehaviorSettings, spaces: Spaces) -> None:
        assert isinstance(settings.hyperparameters, SACHyperparameters)
        self._spaces, self._network = spaces, settings.network_settings
        self._first_alpha = settings.hyperparameters.init_entcoef
        self.actor = Actor(spaces, self._network, "squashed")
        self._critics = [Torso(f"critic{n}", spaces, self._network, is_critic=True) for n in (1, 2)]
        self.noise_width = 2 * spaces.continuous  # for an action now, and one at the next observation
        self.metric_names: tuple[str, ...] = (
            "q1_loss",
            "q2_loss",
            "value_loss",
            "value_mean",
            "policy_loss",
            "entropy",
        )
        self.metric_names += ("continuous_entropy_coef",) if spaces.continuous else ()
        self.metric_names += ("discrete_entropy_coef",) if spaces.branches else ()

    def networks(self) -> dict[str, Network]:
        def critics(layers: Layers, observations: Observations) -> object:
            return self._scores(layers, observations, layers.xp.zeros((1, self._spaces.continuous)))

        return {
            "actor": Network(lambda layers, seen: self.actor.act(layers, seen, None, None), self._network),
            "critics": Network(critics, self._network, has_target=True),
            "entropy": Network(lambda layers, _: self._log_alpha(layers), self._network),
        }

    def update(self, model: Model, batch: Transitions, hyper: SACHyperparameters) -> tuple[Model, Metrics]:
        """The gradient step of algorithm 1."""
        size, observations = self._spaces.continuous, batch.observations
        noise, next_noise = batch.noise[:, :size], batch.noise[:, size:]
        alpha = jnp.exp(self._log_alpha(model.online("entropy")))
        ahead = self._try(model.online("actor"), model.target("critics"), batch.next_observations, next_noise)
        targets = batch.returns + batch.discounts * soft_value(*ahead, alpha)

        def of_critics(layers: Layers) -> tuple[Tensor, Metrics]:
            scores = self._scores(layers, observations, batch.actions[:, :size])
            q1, q2 = (self._taken(own, batch.actions) for own in scores)
            return critic_loss(q1, q2, targets)

        model, metrics = model.minimize("critics", of_critics, hyper.learning_rate)
        critics = model.online("critics")

        def of_actor(layers: Layers) -> tuple[Tensor, Metrics]:
            q1, q2, entropies = self._try(layers, critics, observations, noise)
            loss = actor_loss(q1, q2, entropies, alpha)
            return loss, {"policy_loss": loss, "entropies": entropies.mean(0)}

        model, more = model.minimize("actor", of_actor, hyper.learning_rate)
        entropies = more.pop("entropies")

        def of_alpha(layers: Layers) -> tuple[Tensor, Metrics]:
            return alpha_loss(self._log_alpha(layers), entropies, self._target_entropies(observations)), {}

        model, _ = model.minimize("entropy", of_alpha, hyper.learning_rate)
        metrics |= more | {"entropy": entropies.sum(), "continuous_entropy_coef": alpha[0]}
        metrics |= {"discrete_entropy_coef": alpha[bool(size) :].mean()} if self._spaces.branches else {}
        return model.update_target("critics", hyper.tau), metrics

    def _try(
        self, actor: Layers, critics: Layers, observations: Observations, noise: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each critic's value of what the actor would do, and every part's entropy, [batch, parts]."""
        features = self.actor.torso.features(actor, observations)
        mean, log_std, logits = self.actor.output(actor, features, observations)
        log_probs = branch_log_probs(self._spaces, logits)
        continuous, entropies = noise, [entropy(branch) for branch in log_probs]
        if mean is not None:
            continuous = self.actor.squash(actor, mean + jnp.exp(log_std) * noise)
            entropies.insert(0, -squashed_log_prob(mean, log_std, noise, self.actor.bounded))
        probabilities, by_part = [jnp.exp(branch) for branch in log_probs], jnp.stack(entropies, -1)
        q1, q2 = (
            self._expected(own, probabilities) for own in self._scores(critics, observations, continuous)
        )
        return q1, q2, by_part

    def _scores(self, layers: Layers, observations: Observations, continuous: Tensor) -> list[Tensor]:
        """Each critic's: [batch, choices], or [batch, 1] with no branches."""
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

    def _log_alpha(self, layers: Layers) -> Tensor:
        parts = bool(self._spaces.continuous) + len(self._spaces.branches)
        return layers.vector("entropy/log_weights", parts, math.log(self._first_alpha))

    def _target_entropies(self, observations: Observations) -> Tensor:
        targets: list[Tensor] = [-float(self._spaces.continuous)] if self._spaces.continuous else []
        for branch in self._spaces.branches:
            allowed = (
                observations[-1][:, branch].sum(-1) if self._spaces.masked else branch.stop - branch.start
            )
            targets.append(_BRANCH_ENTROPY_TARGET * jnp.log(allowed).mean())
        return jnp.array(targets, jnp.float32)
