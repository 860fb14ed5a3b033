"""The trainer of algorithms that learn from fresh rollouts: rewards, minibatches and compiled calls."""

import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from etude.compiled.architecture import Architecture
from etude.compiled.model import Metrics, Model, TrainState
from etude.compiled.repeating import by_update, has_stopped, mean_metrics, repeat, updates_per_call
from etude.core.seeding import Stream
from etude.core.spaces import Array
from etude.core.trajectory import Trajectory, padded
from etude.learning.algorithm import OnPolicyAlgorithm, Prepared, Rollout, Sequences
from etude.learning.auxiliary import AuxiliaryLoss
from etude.learning.backlog import Backlog, backlog_from_data, backlog_to_data
from etude.learning.cloning import METRIC_NAMES, Cloning
from etude.learning.demonstrations import Shown, primed
from etude.learning.hyperparameters import Traced
from etude.learning.returns import RewardScale, clipped, explained_variance
from etude.learning.sequences import last_memory, merged, per_step
from etude.learning.signals import Signals
from etude.learning.signals.batch import Expert, SignalBatch
from etude.networks.actor import PolicyOutput
from etude.networks.layers import Tensor, Weights
from etude.networks.normalizer import Moments
from etude.sampling.records import Player
from etude.settings.behavior import BehaviorSettings
from etude.settings.hyperparameters import OnPolicyHyperparameters

_KL_MARGIN = 1.5  # as in Stable-Baselines3, so that its values of `target_kl` carry over


class OnPolicyState(NamedTuple):
    model: Model
    moments: Moments  # of the observations
    reward_scale: RewardScale
    critic_memory: Array  # [lanes, memory_size]; the sampler carries the actor's
    backlog: Backlog = Backlog()  # too few steps for an update, all taken with these weights
    cloning: TrainState | None = None  # its Adam


class _Numbers(NamedTuple):
    """Passed to compiled code as arrays, so that other values reuse it."""

    hyper: Array
    gammas: Array  # [signals]
    strengths: Array  # [signals]
    signal_rates: Array  # [learned signals]


class OnPolicyTrainer:
    def __init__(
        self,
        algorithm: OnPolicyAlgorithm,
        settings: BehaviorSettings,
        lanes: int,
        seed: int,
        shown: Shown,
    ) -> None:
        assert isinstance(settings.hyperparameters, OnPolicyHyperparameters)
        self.actor = algorithm.actor
        self._algorithm = algorithm
        self._settings = settings
        self._hyper = hyper = settings.hyperparameters
        self._traced = Traced(hyper)
        self._lanes = lanes
        self._shuffling = Stream(seed, "minibatches")
        self._signals = signals = Signals(settings.reward_signals, self.actor.spaces, shown)
        self._auxiliary = auxiliary = AuxiliaryLoss(self.actor)
        networks = auxiliary.beside(algorithm.networks()) | signals.networks()
        self._architecture = Architecture(networks, self.actor.spaces, seed)

        memory = settings.network_settings.memory
        self._length = memory.sequence_length if memory else 1
        self._sequences = lanes * math.ceil(hyper.buffer_size / (lanes * self._length))
        self._minibatch = min(max(1, hyper.batch_size // self._length), self._sequences)
        self._rows = rows = self._minibatch * self._length
        self.multiplications = self._architecture.multiplications * rows
        updates = hyper.num_epoch * (self._sequences // self._minibatch)
        of_experts = rows * sum(leaf.size for leaf in self.actor.spaces.observations) * ("gail" in shown)
        self._at_once = min(updates, updates_per_call(self.multiplications, of_experts))

        self._update_names = [*algorithm.metric_names, *auxiliary.metric_names, *signals.loss_names]
        self._estimate_names = [
            *settings.reward_signals.value_names,
            *signals.reward_names,
            "explained_variance",
        ]
        self.metric_names = (*self._update_names, *self._estimate_names)
        self._shown, self._cloning = shown, None
        if settings.behavioral_cloning:
            self._cloning = Cloning(settings, self.actor, self._architecture, shown, seed)
            self.metric_names += METRIC_NAMES
        self._drawing_experts = Stream(seed, "experts")
        self._compiled_prepare = jax.jit(self._prepare)
        self._compiled_updates = jax.jit(self._updates)

    def rehearse(self, steps: Trajectory) -> Weights:
        model, moments = self._architecture.load(None, None)
        normalizer, numbers = self._architecture.normalizer(moments), self._numbers(0)
        memory = np.zeros((len(steps.memory), self._algorithm.critic_memory_size), np.float32)
        given = model, normalizer, normalizer, numbers, steps, *self._cuts_and_ends(steps), memory
        sequences, minibatches = jax.eval_shape(self._prepare, *given)[0], np.zeros((2, 7), np.int32)
        expert = self._signals.expert(np.zeros((minibatches.size * self._length, 2), np.int64))
        jax.eval_shape(self._updates, model, normalizer, numbers, sequences, minibatches, expert, 2)
        return self._architecture.acting(model, moments)

    def steps_wanted(self, state: OnPolicyState) -> int:
        return max(1, self._sequences * self._length - state.backlog.steps)

    def has_backlog(self, state: OnPolicyState) -> bool:
        return state.backlog.steps > 0

    def acting(self, state: OnPolicyState, steps: int) -> Player:
        return Player(self._architecture.acting(state.model, state.moments))

    def begin(self, state: OnPolicyState, steps: int) -> None:
        """Its updates need the steps that are about to be sampled."""

    def learn(
        self, state: OnPolicyState, rollout: Trajectory, steps: int, started: None
    ) -> tuple[OnPolicyState, Metrics]:
        if (backlog := state.backlog.including(rollout)).steps < self._sequences * self._length:
            return state._replace(backlog=backlog), {}
        rollout, steps = backlog.joined(), steps - state.backlog.steps  # schedules go by where it began
        rollout, reward_scale = self._with_scaled_rewards(self._padded(rollout), state.reward_scale)
        cuts, ends = self._cuts_and_ends(rollout)
        moments = self._architecture.observe(state.moments, rollout.observed)
        before = self._architecture.normalizer(state.moments)
        normalizer = self._architecture.normalizer(moments)
        model, numbers = state.model, self._numbers(steps)
        sequences, critic_memory, estimates = self._compiled_prepare(
            model, before, normalizer, numbers, rollout, cuts, ends, state.critic_memory
        )
        model, metrics = self._in_passes(model, normalizer, numbers, sequences, rollout.valid, steps)
        metrics |= dict(zip(self._estimate_names, np.asarray(estimates).tolist(), strict=True))
        cloning = state.cloning
        if self._cloning and cloning:
            model, cloning, totals = self._cloning.in_passes(model, cloning, normalizer, steps)
            metrics |= mean_metrics(METRIC_NAMES, totals) if totals else {}
        after = OnPolicyState(model, moments, reward_scale, np.asarray(critic_memory), cloning=cloning)
        return after, metrics

    def _in_passes(
        self,
        model: Model,
        normalizer: Weights,
        numbers: _Numbers,
        sequences: Sequences,
        valid: Array | None,
        steps: int,
    ) -> tuple[Model, Metrics]:
        """`num_epoch` passes over the sequences, in as few compiled calls as may be."""
        minibatches, rows, at_once = self._minibatches(steps, valid), self._rows, self._at_once
        experts = self._signals.draw_expert(self._drawing_experts.at(steps), len(minibatches) * rows)
        totals = []
        for start in range(0, len(minibatches), at_once):
            due = minibatches[start : start + at_once]
            filled = np.resize(due, (at_once, self._minibatch))
            drawn = None if experts is None else np.resize(experts[start * rows :], (at_once * rows, 2))
            model, sums = self._compiled_updates(
                model, normalizer, numbers, sequences, filled, self._signals.expert(drawn), len(due)
            )
            totals.append(sums)
            if has_stopped(sums):
                break
        return model, mean_metrics(self._update_names, totals)

    def _padded(self, rollout: Trajectory) -> Trajectory:
        """To whole sequences, and to one of a few heights, since each is compiled for."""
        if rollout.valid is None:
            return rollout
        sequences = math.ceil(len(rollout.rewards) / self._length)
        unit = 1 << max(0, (sequences - 1).bit_length() - 3)  # four heights to each doubling
        return rollout.padded(self._length * unit * math.ceil(sequences / unit))

    def _cuts_and_ends(self, rollout: Trajectory) -> tuple[Array, Array]:
        """As `Rollout` has them."""
        ended = rollout.terminated | rollout.truncated
        ended[:-1] |= rollout.episode_steps[1:] == 0  # above padding, and where an episode was abandoned
        cuts = ended | ((rollout.episode_steps + 1) % self._settings.time_horizon == 0)
        ended[-1] = True
        if all(self._signals.episodic):
            ended &= ~_has_no_future(rollout)
        found = np.flatnonzero(ended if rollout.valid is None else ended & rollout.valid)
        ends = np.full(ended.size, ended.size, np.int32)
        ends[: len(found)] = found
        return cuts, ends

    def _with_scaled_rewards(self, rollout: Trajectory, scale: RewardScale) -> tuple[Trajectory, RewardScale]:
        if (extrinsic := self._settings.reward_signals.extrinsic) is None:
            return rollout, scale
        rewards = clipped(extrinsic, rollout.rewards)
        if self._hyper.normalize_reward:
            scale = scale.including(rewards, rollout.episode_steps == 0, extrinsic.gamma, rollout.valid)
            rewards = scale.apply(rewards)
        return rollout._replace(rewards=rewards), scale

    def _numbers(self, steps: int) -> _Numbers:
        signals = self._signals.settings
        return _Numbers(
            self._traced.array(steps / self._settings.max_steps),
            np.array([own.gamma for own in signals.values()], np.float32),
            np.array([own.strength for own in signals.values()], np.float32),
            np.array(self._signals.learning_rates, np.float32),
        )

    def _minibatches(self, steps: int, valid: Array | None) -> Array:
        """[updates, minibatch] indices of sequences with steps. Each epoch leaves out its own remainder."""
        sequences = np.arange(self._sequences) if valid is None else np.flatnonzero(valid[:: self._length])
        rng, used = self._shuffling.at(steps), len(sequences) - len(sequences) % self._minibatch
        epochs = [rng.permutation(sequences)[:used] for _ in range(self._hyper.num_epoch)]
        return np.array(epochs, np.int32).reshape(-1, self._minibatch)

    def _prepare(
        self,
        model: Model,
        before: Weights,
        normalizer: Weights,
        numbers: _Numbers,
        steps: Trajectory,
        cuts: Tensor,
        ends: Tensor,
        critic_memory: Tensor,
    ) -> tuple[Sequences, Tensor, Tensor]:
        """The rollout cut into sequences, the critic's last memory, and the values of `_estimate_names`."""
        acted, model = model.normalized_by(before), model.normalized_by(normalizer)
        seen = steps.observations, steps.actions, steps.next_observations
        learned = self._signals.learned
        bonuses = [per_step(partial(it.reward, model.online(name)), *seen) for name, it in learned.items()]
        rewards = [steps.rewards, *bonuses] if "extrinsic" in self._signals.settings else bonuses
        rollout = Rollout(
            steps.observations,
            steps.actions,
            jnp.stack(rewards, -1) * numbers.strengths,
            jnp.where(_has_no_future(steps)[..., None] & np.array(self._signals.episodic), 0, numbers.gammas),
            steps.next_observations,
            steps.episode_steps == 0,
            cuts,
            ends,
            steps.memory,
            critic_memory,
            steps.valid,
            PolicyOutput(*steps.outputs) if steps.outputs else None,
            steps.terminated,
            steps.mates,
        )
        prepared = self._algorithm.prepare(model, acted, rollout, self._traced.read(numbers.hyper))
        _check_shapes(prepared, rollout)

        def cut_up(x: Tensor) -> Tensor:
            rows, lanes, *rest = x.shape
            pieces = x.reshape(rows // self._length, self._length, lanes, *rest).swapaxes(0, 1)
            return pieces.reshape(self._length, rows // self._length * lanes, *rest)

        next_observations = steps.next_observations if learned or self._auxiliary.encoder else ()
        valid = steps.valid if self._length > 1 else None  # a sequence of one step has no padding
        whole = Sequences(
            steps.observations, steps.actions, next_observations, rollout.first, valid, prepared.targets
        )
        values = prepared.values.mean((0, 1), where=None if steps.valid is None else steps.valid[..., None])
        explained = explained_variance(prepared.values[..., 0], prepared.returns[..., 0], steps.valid)
        estimates = jnp.stack([*values, *(bonus.mean(where=steps.valid) for bonus in bonuses), explained])
        memories = prepared.critic_memories
        return (
            jax.tree.map(cut_up, whole),
            critic_memory if memories is None else last_memory(critic_memory, memories, steps.valid),
            estimates,
        )

    def _updates(
        self,
        model: Model,
        normalizer: Weights,
        numbers: _Numbers,
        sequences: Sequences,
        minibatches: Tensor,
        experts: Expert | None,
        count: Tensor,
    ) -> tuple[Model, Tensor]:
        hyper = self._traced.read(numbers.hyper)

        def update(model: Model, inputs: tuple[Tensor, Expert | None]) -> tuple[Model, Metrics]:
            indices, expert = inputs
            batch = jax.tree.map(lambda x: x.at[:, indices].get(mode="promise_in_bounds"), sequences)
            steps: tuple[Any, Any, Any, Any] = merged(
                (batch.observations, batch.actions, batch.next_observations, batch.valid)
            )
            model, metrics = self._auxiliary.update(
                lambda model: self._algorithm.update(model, batch, hyper), model, steps[:3], steps[3]
            )
            model, losses = self._signals.update(model, numbers.signal_rates, SignalBatch(*steps, expert))
            return model, metrics | losses

        def has_moved_too_far(metrics: Metrics) -> Tensor:
            if "approx_kl" not in metrics:
                raise ValueError("update returns no 'approx_kl', which target_kl needs.")
            return metrics["approx_kl"] > _KL_MARGIN * hyper.target_kl

        stops = has_moved_too_far if self._hyper.target_kl else None
        experts = by_update(experts, len(minibatches))
        return repeat(update, self._update_names, model, normalizer, (minibatches, experts), count, stops)

    def report(self, state: OnPolicyState, steps: int) -> dict[str, float]:
        updates = int(state.model.updates(state.model.acting_network))
        return self._traced.scheduled(steps / self._settings.max_steps) | {"updates": updates}

    def start(self, weights: Weights | None) -> OnPolicyState:
        model, moments = self._architecture.load(weights, None)
        moments = primed(moments, self._architecture, self._shown)
        cloning = self._cloning.load(None) if self._cloning else None
        reward_scale = RewardScale(Moments.empty(), np.zeros(self._lanes))
        critic_memory = np.zeros((self._lanes, self._algorithm.critic_memory_size), np.float32)
        return OnPolicyState(model, moments, reward_scale, critic_memory, cloning=cloning)

    def pretrain(self, state: OnPolicyState) -> tuple[OnPolicyState, Metrics]:
        if not (self._cloning and state.cloning):
            return state, {}
        model, cloning, metrics = self._cloning.pretrained(state.model, state.cloning, state.moments)
        return state._replace(model=model, cloning=cloning), metrics

    def widened(self, state: OnPolicyState, lanes: int, mates: int) -> OnPolicyState:
        waiting = tuple(rollout.widened(lanes, mates) for rollout in state.backlog.rollouts)
        return state._replace(
            reward_scale=state.reward_scale._replace(sums=padded(state.reward_scale.sums, [lanes])),
            critic_memory=padded(state.critic_memory, [lanes]),
            backlog=state.backlog._replace(rollouts=waiting),
        )

    def weights(self, state: OnPolicyState) -> Weights:
        return self._architecture.weights(state.model, state.moments)

    def save(self, state: OnPolicyState) -> dict[str, Any]:
        return (
            self._architecture.save(state.model)
            | {
                "return_moments": state.reward_scale.moments.to_data(),
                "return_sums": state.reward_scale.sums,
                "critic_memory": state.critic_memory,
            }
            | ({"backlog": backlog_to_data(state.backlog)} if state.backlog.steps else {})
            | ({"cloning": self._cloning.save(state.cloning)} if self._cloning and state.cloning else {})
        )

    def load(self, weights: Weights, saved: dict[str, Any]) -> tuple[OnPolicyState, bool]:
        model, moments = self._architecture.load(weights, saved)
        reward_scale = RewardScale(Moments.from_data(saved["return_moments"]), saved["return_sums"])
        backlog = backlog_from_data(saved["backlog"]) if "backlog" in saved else Backlog()
        cloning = self._cloning.load(saved.get("cloning")) if self._cloning else None
        return OnPolicyState(model, moments, reward_scale, saved["critic_memory"], backlog, cloning), True


def _check_shapes(prepared: Prepared, rollout: Rollout) -> None:
    whole = rollout.rewards.shape
    for name, found in (("values", prepared.values.shape), ("returns", prepared.returns.shape)):
        if found != whole:
            raise ValueError(f"prepare must return {name} of [T, B, signals], here {whole}, and not {found}.")
    for found in (it.shape for it in jax.tree.leaves(prepared.targets)):
        if found[:2] != whole[:2]:
            raise ValueError(
                f"prepare must return targets of [T, B, ...], here from {whole[:2]}, and not {found}."
            )


def _has_no_future(steps: Trajectory) -> Tensor:
    """An agent that leaves living mates behind is credited with what they go on to earn."""
    return steps.terminated & ~steps.mates.next_present.any(-1) if steps.mates else steps.terminated
