"""Multi-agent posthumous credit assignment (Cohen et al. 2022): PPO's actor, with a critic of the team.

The critic attends over the team's living members. Its value sees what they all observe. Its baseline also
sees what an agent's mates do, so the return less the baseline is the agent's own share of the credit.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from etude.algorithms.ppo import (
    ADAM_EPSILON,
    as_acted,
    as_now,
    clipped_surrogate,
    log_ratios,
    mean_over_signals,
    memory_before,
    movement,
    standardized,
    value_heads,
)
from etude.compiled.architecture import Network
from etude.compiled.model import Metrics, Model
from etude.core.spaces import Observations, Spaces
from etude.learning.actions import action_codes
from etude.learning.algorithm import OnPolicyAlgorithm, Prepared, Rollout, Sequences
from etude.learning.returns import generalized_advantages
from etude.learning.sequences import merged, per_step, remembered, values_after
from etude.networks.actor import Actor
from etude.networks.layers import Layers, Tensor
from etude.networks.torso import Torso
from etude.settings.behavior import BehaviorSettings
from etude.settings.hyperparameters import PPOHyperparameters

_PAIRS_AT_ONCE = 2**19  # of members; attention over a large team's whole buffer would not fit in memory


class Team(NamedTuple):
    """An agent, and then its mates. Arrays are [..., members, ...]."""

    observations: Observations
    actions: Tensor
    present: Tensor


class Targets(NamedTuple):
    """For each step, from the weights that took it."""

    log_probs: Tensor
    advantages: Tensor
    returns: Tensor  # [..., signals]
    team: Team
    actor_memory: Tensor  # before the step
    critic_memory: Tensor  # the value's, and then the baseline's


def counterfactual_advantages(returns: Tensor, baselines: Tensor, valid: Tensor | None = None) -> Tensor:
    """The arguments are [..., signals]."""
    return standardized((returns - baselines).mean(-1), valid)


def critic_loss(
    values: Tensor, baselines: Tensor, returns: Tensor, valid: Tensor | None = None
) -> tuple[Tensor, Metrics]:
    """Both learn the same returns, the baseline with half the weight, as in ML-Agents."""
    value, baseline = (mean_over_signals((it - returns) ** 2, valid) for it in (values, baselines))
    return value + baseline / 2, {"value_loss": value, "baseline_loss": baseline}


class POCA(OnPolicyAlgorithm):
    metric_names = (
        "policy_loss",
        "value_loss",
        "baseline_loss",
        "entropy",
        "approx_kl",
        "clip_fraction",
        "grad_norm",
    )

    def __init__(self, settings: BehaviorSettings, spaces: Spaces) -> None:
        hyper, self._network = settings.hyperparameters, settings.network_settings
        assert isinstance(hyper, PPOHyperparameters)
        self.actor = Actor(spaces, self._network, "gaussian", hyper.log_std_init)
        self._critic = Torso("critic", spaces, self._network, is_critic=True)
        self.critic_memory_size = 2 * self._critic.memory_size
        self._signals = settings.reward_signals.names

    def networks(self) -> dict[str, Network]:
        def actor_and_critic(layers: Layers, observations: Observations) -> None:
            memory = self.actor.blank_memory(1)
            actions, _ = self.actor.act(layers, observations, memory, None)
            seen = tuple(leaf[:, None] for leaf in observations)
            alone = Team(seen, actions[:, None], np.ones((1, 1), bool))
            self._features(layers, alone)
            self.value_after(layers.reuse(), alone, memory)

        return {"policy": Network(actor_and_critic, self._network)}

    def prepare(self, model: Model, acted: Model, rollout: Rollout, hyper: PPOHyperparameters) -> Prepared:
        log_probs, actor_before = as_acted(self.actor, acted.online("policy"), rollout)
        layers, (team, next_team) = model.online("policy"), _teams(rollout)
        values, baselines, memories = self._estimates(layers, team, rollout.first, rollout.critic_memory)
        value_memories = memories[..., : self._critic.memory_size]
        value = partial(self.value_after, layers)
        next_values = values_after(values, rollout.ends, value, next_team, value_memories)
        returns = values + generalized_advantages(
            rollout.rewards, values, next_values, rollout.discounts, rollout.cuts[..., None], hyper.lambd
        )
        advantages = counterfactual_advantages(returns, baselines, rollout.valid)
        critic_before = memory_before(rollout.critic_memory, memories)
        targets = Targets(log_probs, advantages, returns, team, actor_before, critic_before)
        return Prepared(targets, values, returns, memories)

    def update(self, model: Model, batch: Sequences, hyper: PPOHyperparameters) -> tuple[Model, Metrics]:
        first, valid, old = batch.first, batch.valid, batch.targets

        def loss(layers: Layers) -> tuple[Tensor, Metrics]:
            _, log_probs, entropies = as_now(self.actor, layers, batch, old.actor_memory[0])
            values, baselines, _ = self._estimates(layers, old.team, first, old.critic_memory[0])
            log_ratio = log_ratios(log_probs, old.log_probs, valid)
            policy = clipped_surrogate(log_ratio, old.advantages, hyper.epsilon).mean(where=valid)
            critic, metrics = critic_loss(values, baselines, old.returns, valid)
            entropy = entropies.mean(where=valid)
            total = policy + hyper.value_coef * critic - hyper.beta * entropy
            metrics |= {"policy_loss": policy, "entropy": entropy}
            return total, metrics | movement(log_ratio, hyper.epsilon, valid)

        return model.minimize("policy", loss, hyper.learning_rate, hyper.max_grad_norm, ADAM_EPSILON)

    def _estimates(
        self, layers: Layers, team: Team, first: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Values, baselines, and the memory after each step. They share every layer but the embeddings."""
        most = max(1, _PAIRS_AT_ONCE // team.present.shape[-1] ** 2)
        both, estimates, memories = per_step(partial(self._features, layers), team, at_most=most), [], []
        for index, own in enumerate(jnp.split(memory, 2, -1)):
            features, after = remembered(self._critic, layers, both[:, :, index], first, own)
            estimates.append(self._heads(layers, features, team.present))
            memories.append(after)
        return estimates[0], estimates[1], jnp.concatenate(memories, -1)

    def value_after(self, layers: Layers, team: Team, memory: Tensor) -> Tensor:
        seen = self._embedded(layers, "observation", self._encoded(layers, team))
        features = self._pooled(layers, seen, team)
        return self._heads(layers, self._critic.remember(layers, features, memory)[0], team.present)

    def _features(self, layers: Layers, team: Team) -> Tensor:
        """[batch, 2, features]: the value's, and the baseline's, which is blind to the agent's own action."""
        encoded = self._encoded(layers, team)
        seen = self._embedded(layers, "observation", encoded)
        codes = action_codes(self.actor.spaces, layers, team.actions)
        done = self._embedded(layers, "action", layers.join([encoded, *codes]))
        counterfactual = layers.xp.concatenate([seen[:, :1], done[:, 1:]], axis=1)
        both = [self._pooled(layers.reuse(), members, team) for members in (seen, counterfactual)]
        return layers.xp.stack(both, 1)

    def _encoded(self, layers: Layers, team: Team) -> Tensor:
        return self._critic.encoded(layers, merged(team.observations)).reshape(*team.present.shape, -1)

    def _embedded(self, layers: Layers, name: str, members: Tensor) -> Tensor:
        x = layers.dense(f"critic/{name}_embedding", members, self._critic.embedding_width)
        return layers.activate(self._critic.settings.activation, x)

    def _pooled(self, layers: Layers, members: Tensor, team: Team) -> Tensor:
        attended = layers.attention("critic/attention", members, team.present)
        return self._critic.hidden(layers, layers.pool(attended, team.present))

    def _heads(self, layers: Layers, features: Tensor, present: Tensor) -> Tensor:
        """A mean over members hides how many there are, so that is added."""
        size = 2 * layers.floats(present).mean(-1, keepdims=True) - 1
        return value_heads(layers, self._signals, layers.join([features, size]))


def _teams(rollout: Rollout) -> tuple[Team, Team]:
    """As each step opens, and as it closes. Outside a game, an agent is a team of one."""
    present: Tensor = jnp.ones_like(rollout.first)
    # The last to leave stays, as curiosity's value outlasts an episode, and no empty team is ever trained on.
    stays = ~(rollout.terminated & rollout.mates.next_present.any(-1)) if rollout.mates else present
    own = rollout.observations, rollout.actions, present, rollout.next_observations, stays  # as a mate's are
    members = jax.tree.map(lambda x: x[:, :, None], own)
    if rollout.mates:
        members = jax.tree.map(lambda *both: jnp.concatenate(both, 2), members, tuple(rollout.mates))
    observations, actions, present, next_observations, next_present = members
    return Team(observations, actions, present), Team(next_observations, actions, next_present)
