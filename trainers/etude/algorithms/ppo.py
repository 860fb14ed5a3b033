"""Proximal policy optimization (Schulman et al. 2017), with a value for each reward signal."""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp

from etude.algorithms.distributions import log_prob_and_entropy
from etude.algorithms.values import checked
from etude.compiled.architecture import Network
from etude.compiled.model import Metrics, Model
from etude.core.spaces import Observations, Spaces
from etude.learning.algorithm import OnPolicyAlgorithm, Prepared, Rollout, Sequences
from etude.learning.returns import generalized_advantages
from etude.learning.sequences import merged, per_step, unroll, values_after
from etude.networks.actor import Actor, PolicyOutput
from etude.networks.layers import Layers, Tensor
from etude.networks.torso import Torso
from etude.settings.behavior import BehaviorSettings
from etude.settings.hyperparameters import PPOHyperparameters

ADAM_EPSILON = 1e-5


class Targets(NamedTuple):
    """For each step, from the weights that took it."""

    log_probs: Tensor
    advantages: Tensor
    returns: Tensor  # [..., signals]
    actor_memory: Tensor  # before the step
    critic_memory: Tensor


def log_ratios(log_probs: Tensor, old_log_probs: Tensor, valid: Tensor | None) -> Tensor:
    """0 in padding, where the ratio could overflow."""
    difference = log_probs - old_log_probs
    return difference if valid is None else difference * valid


def clipped_surrogate(log_ratio: Tensor, advantages: Tensor, epsilon: Tensor) -> Tensor:
    """Equation 7, negated. The arrays have an entry for each step."""
    ratio = jnp.exp(log_ratio)
    return -jnp.minimum(ratio * advantages, jnp.clip(ratio, 1 - epsilon, 1 + epsilon) * advantages)


def movement(log_ratio: Tensor, epsilon: Tensor, valid: Tensor | None = None) -> Metrics:
    """How far the policy is from the one that acted."""
    ratio = jnp.exp(log_ratio)
    is_clipped = ratio != jnp.clip(ratio, 1 - epsilon, 1 + epsilon)
    return {
        "approx_kl": (ratio - 1 - log_ratio).mean(where=valid),
        "clip_fraction": is_clipped.mean(where=valid),
    }


def mean_over_signals(losses: Tensor, valid: Tensor | None) -> Tensor:
    """And over the steps, of [..., signals]."""
    return losses.mean(where=None if valid is None else valid[..., None])


def memory_before(first: Tensor, after: Tensor) -> Tensor:
    """The memory before each step, from that before the first, [B, size], and after each, [T, B, size]."""
    return jnp.concatenate([first[None], after[:-1]])


def standardized(advantages: Tensor, valid: Tensor | None = None) -> Tensor:
    return (advantages - jnp.mean(advantages, where=valid)) / (jnp.std(advantages, where=valid) + 1e-8)


def _log_probs_and_entropies(actor: Actor, output: PolicyOutput, actions: Tensor) -> tuple[Tensor, Tensor]:
    """[T, B], like the actions. `output` has those two axes merged."""
    log_probs, entropies = log_prob_and_entropy(actor.spaces, output, merged(actions))
    return log_probs.reshape(actions.shape[:2]), entropies.reshape(actions.shape[:2])


def as_acted(actor: Actor, layers: Layers, rollout: Rollout) -> tuple[Tensor, Tensor]:
    """The log-probability of each action, and the actor's memory before it."""
    observations = rollout.observations
    features, memories = unroll(actor.torso, layers, observations, rollout.first, rollout.actor_memory)
    output = merged(rollout.outputs) or actor.output(layers, *merged((features, observations)))
    log_probs, _ = _log_probs_and_entropies(actor, output, rollout.actions)
    return log_probs, memory_before(rollout.actor_memory, memories)


def as_now(actor: Actor, layers: Layers, batch: Sequences, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The actor's features, log-probabilities and entropies under the weights that are being trained."""
    features, _ = unroll(actor.torso, layers, batch.observations, batch.first, memory)
    output = actor.output(layers, *merged((features, batch.observations)))
    return features, *_log_probs_and_entropies(actor, output, batch.actions)


def value_heads(layers: Layers, signals: list[str], features: Tensor) -> Tensor:
    """[..., signals], given the critic's features."""
    flat = features.reshape(-1, features.shape[-1])
    heads = [layers.dense(f"critic/{signal}", flat, 1, gain=1) for signal in signals]
    return layers.join(heads).reshape(*features.shape[:-1], len(heads))


class PPO(OnPolicyAlgorithm):
    metric_names: tuple[str, ...] = (
        "policy_loss",
        "value_loss",
        "entropy",
        "approx_kl",
        "clip_fraction",
        "grad_norm",
    )

    def __init__(self, settings: BehaviorSettings, spaces: Spaces) -> None:
        hyper, self._network = settings.hyperparameters, settings.network_settings
        assert isinstance(hyper, PPOHyperparameters)
        self.actor = Actor(spaces, self._network, "gaussian", hyper.log_std_init)
        apart = Torso("critic", spaces, self._network, is_critic=True)
        self._critic = self.actor.torso if hyper.shared_critic else apart
        self.critic_memory_size = self._critic.memory_size
        self._signals = settings.reward_signals.names

    def networks(self) -> dict[str, Network]:
        def actor_and_critic(layers: Layers, observations: Observations) -> None:
            self.actor.create(layers, observations)
            self._value_after(layers.reuse(), observations, self.actor.blank_memory(1))  # as it may be shared

        return {"policy": Network(actor_and_critic, self._network)}

    def prepare(self, model: Model, acted: Model, rollout: Rollout, hyper: PPOHyperparameters) -> Prepared:
        """Scoring the whole rollout at once is far cheaper than doing it step by step while acting."""
        observations, first = rollout.observations, rollout.first
        log_probs, actor_before = as_acted(self.actor, acted.online("policy"), rollout)

        layers = model.online("policy")
        _, critic_memories = unroll(self._critic, layers, observations, first, rollout.critic_memory)
        critic_before = memory_before(rollout.critic_memory, critic_memories)
        value = partial(self._value_after, layers)
        values = per_step(value, observations, jnp.where(first[..., None], 0, critic_before))
        next_values = values_after(values, rollout.ends, value, rollout.next_observations, critic_memories)
        advantages = generalized_advantages(
            rollout.rewards, values, next_values, rollout.discounts, rollout.cuts[..., None], hyper.lambd
        )
        overall, returns = standardized(advantages.mean(-1), rollout.valid), advantages + values
        targets = Targets(log_probs, overall, returns, actor_before, critic_before)
        return Prepared(targets, values, returns, critic_memories)

    def update(self, model: Model, batch: Sequences, hyper: PPOHyperparameters) -> tuple[Model, Metrics]:
        observations, first, valid, old = batch.observations, batch.first, batch.valid, batch.targets

        def loss(layers: Layers) -> tuple[Tensor, Metrics]:
            """Equation 9."""
            features, log_probs, entropies = as_now(self.actor, layers, batch, old.actor_memory[0])
            if self._critic is not self.actor.torso:
                features, _ = unroll(self._critic, layers, observations, first, old.critic_memory[0])
            log_ratio = log_ratios(log_probs, old.log_probs, valid)
            values = value_heads(layers, self._signals, features)
            policy_losses = self.policy_loss(log_ratio, old.advantages, hyper)
            value_losses = self.value_loss(values, old.returns, hyper)
            policy = checked("policy_loss", policy_losses, log_ratio.shape).mean(where=valid)
            value = mean_over_signals(checked("value_loss", value_losses, values.shape), valid)
            entropy = entropies.mean(where=valid)
            metrics = {"policy_loss": policy, "value_loss": value, "entropy": entropy}
            total = policy + hyper.value_coef * value - hyper.beta * entropy
            return total, metrics | movement(log_ratio, hyper.epsilon, valid)

        return model.minimize("policy", loss, hyper.learning_rate, hyper.max_grad_norm, ADAM_EPSILON)

    def policy_loss(self, log_ratio: Tensor, advantages: Tensor, hyper: PPOHyperparameters) -> Tensor:
        return clipped_surrogate(log_ratio, advantages, hyper.epsilon)

    def value_loss(self, values: Tensor, returns: Tensor, hyper: PPOHyperparameters) -> Tensor:
        return (values - returns) ** 2

    def _value_after(self, layers: Layers, observations: Observations, memory: Tensor) -> Tensor:
        features = self._critic.features(layers, observations)
        return value_heads(layers, self._signals, self._critic.remember(layers, features, memory)[0])
