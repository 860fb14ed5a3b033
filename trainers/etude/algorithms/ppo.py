"""Proximal policy optimization (Schulman et al. 2017)."""

import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from etude.algorithms.actor_critic import ActorCritic, merged, per_step, unroll
from etude.compiled.backend import updates_per_call
from etude.compiled.model import Model, TrainStates, mean_losses, repeat
from etude.core.seeding import Stream
from etude.core.spaces import Array, Observations, Spaces
from etude.learning.intrinsic import intrinsic_rewards
from etude.learning.returns import RewardScale, clipped, generalized_advantages
from etude.learning.trainer import scheduled
from etude.networks.layers import Tensor, Weights
from etude.networks.normalizer import Moments
from etude.sampling.records import Rollout
from etude.settings.behavior import BehaviorSettings, PPOHyperparameters, RewardSignal

_ADAM_EPSILON = 1e-5


class PPOState(NamedTuple):
    trainables: TrainStates
    normalizer: Moments
    reward_scale: RewardScale
    critic_memory: Array  # [N, memory_size]; the sampler carries the actor's


class Coefficients(NamedTuple):
    """Passed to compiled code as arrays, so that other values reuse it."""

    learning_rate: Tensor
    epsilon: Tensor
    beta: Tensor
    lambd: Tensor
    value_coef: Tensor
    max_grad_norm: Tensor
    gammas: Tensor  # [signals]
    strengths: Tensor  # [signals]
    intrinsic_rates: Tensor  # [intrinsic signals]


class Sequences(NamedTuple):
    """A rollout that is ready to learn from, cut into sequences: [sequence_length, sequences, ...]."""

    observations: Observations
    actions: Tensor
    next_observations: Observations  # empty unless an intrinsic reward needs them
    first: Tensor  # whether the step begins an episode
    log_probs: Tensor
    advantages: Tensor
    returns: Tensor  # [..., signals]
    actor_memory: Tensor  # [1, sequences, memory_size]: before the sequence
    critic_memory: Tensor


class PPO:
    def __init__(self, settings: BehaviorSettings, spaces: Spaces, num_envs: int, seed: int) -> None:
        assert isinstance(settings.hyperparameters, PPOHyperparameters)
        self._settings = settings
        self._hyper = hyper = settings.hyperparameters
        self._num_envs = num_envs
        self._shuffling = Stream(seed, "minibatches")
        network = settings.network_settings

        self._extrinsic = settings.reward_signals.extrinsic
        self._intrinsic = intrinsic_rewards(settings.reward_signals, spaces)
        self._signals: dict[str, RewardSignal] = {"extrinsic": self._extrinsic} if self._extrinsic else {}
        self._signals |= {name: reward.settings for name, reward in self._intrinsic.items()}
        self._networks = ActorCritic(spaces, network, list(self._signals), hyper.shared_critic)
        self.actor = self._networks.actor

        others = [reward.settings.network_settings for reward in self._intrinsic.values()]
        self._model = Model(spaces, seed, [network, *others])
        self._model.add("policy", network.weight_init, self._networks.create)
        for name, reward in self._intrinsic.items():
            self._model.add(name, reward.settings.network_settings.weight_init, reward.create)
        if spaces.continuous:
            self._model.initial["actor/log_std"].fill(hyper.log_std_init)

        self._length = network.memory.sequence_length if network.memory else 1
        self.rows = self._length * math.ceil(hyper.buffer_size / (num_envs * self._length))
        self._sequences = self.rows // self._length * num_envs
        self._minibatch = min(max(1, hyper.batch_size // self._length), self._sequences)
        self.multiplications = self._model.multiplications * self._minibatch * self._length

        self._update_names = ["policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction"]
        self._update_names += [name for reward in self._intrinsic.values() for name in reward.loss_names]
        self._estimate_names = [
            "value_mean" if n == "extrinsic" else f"{n}_value_mean" for n in self._signals
        ]
        self._estimate_names += [f"{name}_reward" for name in self._intrinsic]
        self.loss_names = (*self._update_names, *self._estimate_names)
        self._compiled_prepare = jax.jit(self._prepare)
        self._compiled_updates = jax.jit(self._updates)

    def acting(self, state: PPOState, steps: int) -> tuple[Weights, float]:
        return self._model.acting("policy", state.trainables, state.normalizer), 0.0

    def learn(self, state: PPOState, rollout: Rollout, steps: int) -> tuple[PPOState, dict[str, float]]:
        rewards, reward_scale = rollout.rewards, state.reward_scale
        if self._extrinsic:
            rewards = clipped(self._extrinsic, rewards)
            if self._hyper.normalize_reward:
                reward_scale = reward_scale.including(
                    rewards, rollout.episode_steps == 0, self._extrinsic.gamma
                )
                rewards = reward_scale.apply(rewards)
        cuts = (
            rollout.terminated
            | rollout.truncated
            | ((rollout.episode_steps + 1) % self._settings.time_horizon == 0)
        )
        normalizer = self._model.observe(state.normalizer, rollout.observations)
        old_scaling, scaling = self._model.scaling(state.normalizer), self._model.scaling(normalizer)
        trainables, coefficients = state.trainables, self._coefficients(steps)
        rollout = rollout._replace(rewards=rewards)
        sequences, critic_memory, estimates = self._compiled_prepare(
            trainables, old_scaling, scaling, coefficients, rollout, cuts, state.critic_memory
        )

        minibatches = self._minibatches(steps)
        at_once = min(len(minibatches), updates_per_call(self.multiplications))
        totals = np.zeros(len(self._update_names) + 1)
        for start in range(0, len(minibatches), at_once):
            due = minibatches[start : start + at_once]
            padded = np.resize(due, (at_once, self._minibatch))
            trainables, sums = self._compiled_updates(
                trainables, scaling, coefficients, sequences, padded, len(due)
            )
            totals += np.asarray(sums)
        losses = mean_losses(self._update_names, totals, len(minibatches))
        losses |= dict(zip(self._estimate_names, np.asarray(estimates).tolist(), strict=True))
        return PPOState(trainables, normalizer, reward_scale, np.asarray(critic_memory)), losses

    def _minibatches(self, steps: int) -> Array:
        """[updates, minibatch] indices of sequences. Each epoch leaves out its own remainder."""
        rng, used = self._shuffling.at(steps), self._sequences - self._sequences % self._minibatch
        epochs = [rng.permutation(self._sequences)[:used] for _ in range(self._hyper.num_epoch)]
        return np.array(epochs, np.int32).reshape(-1, self._minibatch)

    def _prepare(
        self,
        trainables: TrainStates,
        old_scaling: Weights,
        scaling: Weights,
        coefficients: Coefficients,
        rollout: Rollout,
        cuts: Tensor,
        critic_memory: Tensor,
    ) -> tuple[Sequences, Tensor, Tensor]:
        """Score the whole rollout at once, which is far cheaper than doing it step by step while acting."""
        observations, actions, first = rollout.observations, rollout.actions, rollout.episode_steps == 0
        acted = self._model.layers("policy", trainables["policy"].weights, old_scaling)
        features, actor_memories = unroll(self.actor.torso, acted, observations, first, rollout.memory)
        log_probs, _ = self._networks.score(acted, features, observations, actions)

        layers = self._model.layers("policy", trainables["policy"].weights, scaling)
        features, critic_memories = unroll(self._networks.critic, layers, observations, first, critic_memory)
        values = self._networks.values(layers, features)
        next_values = self._networks.next_values(layers, rollout.next_observations, critic_memories)

        bonuses = []
        for name, reward in self._intrinsic.items():
            bonus = partial(reward.reward, self._model.layers(name, trainables[name].weights, scaling))
            bonuses.append(per_step(bonus, observations, actions, rollout.next_observations))
        rewards = jnp.stack([rollout.rewards, *bonuses] if self._extrinsic else bonuses, -1)
        # Intrinsic values outlast an episode's end, or the agent would avoid its goal to stay curious.
        episodic = np.array([name == "extrinsic" for name in self._signals])
        discounts = jnp.where(rollout.terminated[..., None] & episodic, 0, coefficients.gammas)
        advantages = generalized_advantages(
            rewards * coefficients.strengths,
            values,
            next_values,
            discounts,
            cuts[..., None],
            coefficients.lambd,
        )
        combined = advantages.mean(-1)
        standardized = (combined - combined.mean()) / (combined.std() + 1e-8)

        def cut_up(x: Tensor) -> Tensor:
            pieces = x.reshape(self.rows // self._length, self._length, *x.shape[1:]).swapaxes(0, 1)
            return pieces.reshape(self._length, self._sequences, *x.shape[2:])

        def starts(before: Tensor, after: Tensor) -> Tensor:
            return cut_up(jnp.concatenate([before[None], after[:-1]]))[:1]

        seen_next = rollout.next_observations if self._intrinsic else ()
        steps = observations, actions, seen_next, first, log_probs, standardized, advantages + values
        memories = starts(rollout.memory, actor_memories), starts(critic_memory, critic_memories)
        estimates = jnp.stack([*values.mean((0, 1)), *(bonus.mean() for bonus in bonuses)])
        return Sequences._make([*jax.tree.map(cut_up, steps), *memories]), critic_memories[-1], estimates

    def _updates(
        self,
        trainables: TrainStates,
        scaling: Weights,
        coefficients: Coefficients,
        sequences: Sequences,
        minibatches: Tensor,
        count: Tensor,
    ) -> Any:
        def update(trainables: TrainStates, indices: Tensor) -> tuple[TrainStates, Tensor]:
            batch = jax.tree.map(lambda x: x.at[:, indices].get(mode="promise_in_bounds"), sequences)
            policy, rate = trainables["policy"], coefficients.learning_rate
            gradient, losses = jax.grad(self._loss, has_aux=True)(
                policy.weights, scaling, coefficients, batch
            )
            updated = {
                "policy": policy.apply_gradients(gradient, rate, coefficients.max_grad_norm, _ADAM_EPSILON)
            }
            for name, rate in zip(self._intrinsic, coefficients.intrinsic_rates, strict=True):
                loss = partial(self._intrinsic_loss, name, scaling, batch)
                gradient, more = jax.grad(loss, has_aux=True)(trainables[name].weights)
                updated[name] = trainables[name].apply_gradients(gradient, rate)
                losses += more
            return updated, jnp.stack(losses)

        return repeat(update, trainables, minibatches, count)

    def _loss(
        self, weights: Tensor, scaling: Weights, coefficients: Coefficients, batch: Sequences
    ) -> tuple[Tensor, list[Tensor]]:
        layers, critic = self._model.layers("policy", weights, scaling), self._networks.critic
        features, _ = unroll(self.actor.torso, layers, batch.observations, batch.first, batch.actor_memory[0])
        log_probs, entropies = self._networks.score(layers, features, batch.observations, batch.actions)
        if critic is not self.actor.torso:
            features, _ = unroll(critic, layers, batch.observations, batch.first, batch.critic_memory[0])

        log_ratio = log_probs - batch.log_probs
        ratio = jnp.exp(log_ratio)
        clipped_ratio = jnp.clip(ratio, 1 - coefficients.epsilon, 1 + coefficients.epsilon)
        policy_loss = -jnp.minimum(ratio * batch.advantages, clipped_ratio * batch.advantages).mean()
        value_loss = ((self._networks.values(layers, features) - batch.returns) ** 2).mean()
        entropy = entropies.mean()
        loss = policy_loss + coefficients.value_coef * value_loss - coefficients.beta * entropy
        approx_kl, clip_fraction = (ratio - 1 - log_ratio).mean(), (ratio != clipped_ratio).mean()
        return loss, [policy_loss, value_loss, entropy, approx_kl, clip_fraction]

    def _intrinsic_loss(self, name: str, scaling: Weights, batch: Sequences, weights: Tensor) -> Any:
        transitions = merged((batch.observations, batch.actions, batch.next_observations))
        return self._intrinsic[name].loss(self._model.layers(name, weights, scaling), *transitions)

    def _coefficients(self, steps: int) -> Coefficients:
        hyper, signals = self._hyper, self._signals.values()
        values = Coefficients(
            **self._schedules(steps),
            lambd=hyper.lambd,
            value_coef=hyper.value_coef,
            max_grad_norm=hyper.max_grad_norm,
            gammas=[signal.gamma for signal in signals],
            strengths=[signal.strength for signal in signals],
            intrinsic_rates=[reward.settings.learning_rate for reward in self._intrinsic.values()],
        )
        return Coefficients._make(np.array(value, np.float32) for value in values)

    def _schedules(self, steps: int) -> dict[str, float]:
        hyper, progress = self._hyper, steps / self._settings.max_steps
        return {
            "learning_rate": scheduled(hyper.learning_rate_schedule, hyper.learning_rate, progress),
            "epsilon": scheduled(hyper.epsilon_schedule, hyper.epsilon, progress, hyper.epsilon_final),
            "beta": scheduled(hyper.beta_schedule, hyper.beta, progress),
        }

    def report(self, state: PPOState, steps: int) -> dict[str, float]:
        return self._schedules(steps) | {"updates": int(state.trainables["policy"].updates)}

    def start(self, weights: Weights | None) -> PPOState:
        reward_scale = RewardScale(Moments.empty(), np.zeros(self._num_envs))
        return PPOState(
            *self._model.load(weights, None), reward_scale, self.actor.blank_memory(self._num_envs)
        )

    def weights(self, state: PPOState) -> Weights:
        return self._model.weights(state.trainables, state.normalizer)

    def save(self, state: PPOState) -> dict[str, Any]:
        return {
            "optimizers": self._model.save_optimizers(state.trainables),
            "return_moments": state.reward_scale.moments.to_data(),
            "return_sums": state.reward_scale.sums,
            "critic_memory": state.critic_memory,
        }

    def load(self, weights: Weights, saved: dict[str, Any]) -> tuple[PPOState, bool]:
        reward_scale = RewardScale(Moments.from_data(saved["return_moments"]), saved["return_sums"])
        return PPOState(
            *self._model.load(weights, saved["optimizers"]), reward_scale, saved["critic_memory"]
        ), True
