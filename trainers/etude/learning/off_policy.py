"""What SAC and DQN share: the replay buffer, when to update, and the state."""

import logging
import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np

from etude.compiled.backend import updates_per_call
from etude.compiled.model import Model, TrainStates, mean_losses, repeat
from etude.core.seeding import Stream
from etude.core.spaces import Array
from etude.learning.replay import Replay, ReplayState, Transitions
from etude.learning.returns import clipped
from etude.learning.trainer import scheduled
from etude.networks.actor import Actor
from etude.networks.layers import Tensor, Weights
from etude.networks.normalizer import Moments
from etude.sampling.records import Rollout
from etude.settings.behavior import BehaviorSettings, OffPolicyHyperparameters

log = logging.getLogger(__name__)

_OBSERVED_NUMBERS_PER_CALL = 2**24  # bounds the memory of the batches that are gathered for one call


class Networks(NamedTuple):
    trainables: TrainStates
    target: Tensor  # the delayed copy of the value function's weights


class OffPolicyState(NamedTuple):
    networks: Networks
    normalizer: Moments
    window: ReplayState
    updates: int


class Batch(NamedTuple):
    transitions: Transitions
    noise: Tensor  # [batch, noise_width], standard normal


class Draw(NamedTuple):
    """The random part of one compiled call's batches."""

    slots: Array
    noise: Array


class Early(NamedTuple):
    """Updates under way for the iteration that will begin from this state."""

    state: OffPolicyState
    steps: int
    result: tuple[Networks, Tensor]


class OffPolicyTrainer(ABC):
    """A `Trainer` that learns from replay. A subclass makes the networks and supplies the gradient step."""

    loss_names: tuple[str, ...]
    _hyper: OffPolicyHyperparameters
    _target_group: str
    _n_step = 1
    _noise_width = 0

    def __init__(
        self, settings: BehaviorSettings, actor: Actor, model: Model, num_envs: int, seed: int
    ) -> None:
        hyper, extrinsic = settings.hyperparameters, settings.reward_signals.extrinsic
        assert isinstance(hyper, OffPolicyHyperparameters) and extrinsic is not None
        self.actor = actor
        self.rows = math.ceil((hyper.train_freq or hyper.steps_per_update) / num_envs)
        self.multiplications = model.multiplications * hyper.batch_size
        self._model = model
        self._hyper = hyper
        self._extrinsic = extrinsic
        self._max_steps = settings.max_steps
        self._num_envs = num_envs
        self._batches = Stream(seed, "batches")
        per_iteration = self.rows * num_envs
        whole_run = settings.max_steps + per_iteration
        self._replay = Replay(actor.spaces, num_envs, hyper.buffer_size, self.rows, whole_run)
        observed = hyper.batch_size * sum(part.size for part in actor.spaces.observations)
        self._at_once = min(
            math.ceil(per_iteration / hyper.steps_per_update),
            updates_per_call(self.multiplications),
            max(1, _OBSERVED_NUMBERS_PER_CALL // observed),
        )
        self._compiled_updates = jax.jit(self._updates)
        self._early: Early | None = None

    @abstractmethod
    def _constants(self) -> Any:
        """The hyperparameters that `_update` gets as arrays, so that other values reuse its compiled code."""

    @abstractmethod
    def _update(
        self, networks: Networks, batch: Batch, scaling: Weights, learning_rate: Tensor, constants: Any
    ) -> tuple[Networks, Tensor]:
        """One gradient step, and the values of `loss_names`."""

    def _exploration(self, steps: int) -> float:
        return 1.0 if steps < self._hyper.buffer_init_steps else 0.0

    def _before_updates(self, networks: Networks, steps: int) -> Networks:
        """What the iteration that began at `steps` starts from."""
        return networks

    def acting(self, state: OffPolicyState, steps: int) -> tuple[Weights, float]:
        weights = self._model.acting("actor", state.networks.trainables, state.normalizer)
        return weights, self._exploration(steps)

    def learn(
        self, state: OffPolicyState, rollout: Rollout, steps: int
    ) -> tuple[OffPolicyState, dict[str, float]]:
        rewards = clipped(self._extrinsic, rollout.rewards) * self._extrinsic.strength
        window = self._replay.add(state.window, rollout._replace(rewards=rewards))
        normalizer = self._model.observe(state.normalizer, rollout.observations)
        due, early = self._updates_due(window) - self._updates_due(state.window), self._early
        if early and early.state is state and early.steps == steps:
            networks, sums = early.result
        else:
            networks, sums = self._before_updates(state.networks, steps), np.zeros(len(self.loss_names) + 1)
            for done in range(0, due, self._at_once):
                draw, count = self._draw(window, state.updates + done), min(self._at_once, due - done)
                networks, more = self._start_updates(networks, normalizer, window, draw, count, steps)
                sums += np.asarray(more)
        state = OffPolicyState(networks, normalizer, window, state.updates + due)
        self._early = self._start_early(state, steps + rollout.rewards.size)
        return state, mean_losses(self.loss_names, np.asarray(sums), due) if due else {}

    def _start_early(self, state: OffPolicyState, steps: int) -> Early | None:
        """Start the next iteration's updates now, to run while it samples, if they need none of its steps.

        Batches are drawn by number, so this is known beforehand, and the results are the same either way.
        With an update for each step, it is nearly always so once the buffer is much larger than a batch.
        """
        if self._model.normalizes or steps >= self._max_steps:
            return None
        window = self._replay.after(state.window, self.rows)
        due = self._updates_due(window) - self._updates_due(state.window)
        if not 0 < due <= self._at_once:
            return None
        draw = self._draw(window, state.updates)
        if not self._replay.holds(state.window, draw.slots, self._n_step):
            return None
        networks = self._before_updates(state.networks, steps)
        return Early(state, steps, self._start_updates(networks, state.normalizer, window, draw, due, steps))

    def _updates_due(self, window: ReplayState) -> int:
        """How many updates the steps so far are worth. Differences of this carry fractions forward."""
        hyper = self._hyper
        past_warm_up = window.stop * self._num_envs - max(hyper.buffer_init_steps, hyper.batch_size)
        return max(0, math.floor(past_warm_up / hyper.steps_per_update + 1e-9))

    def _draw(self, window: ReplayState, update: int) -> Draw:
        rng, count = self._batches.at(update), self._at_once * self._hyper.batch_size
        slots = self._replay.draw(window, rng, count)
        return Draw(slots, rng.standard_normal((count, self._noise_width), np.float32))

    def _start_updates(
        self, networks: Networks, normalizer: Moments, window: ReplayState, draw: Draw, count: int, steps: int
    ) -> Any:
        """The networks after `count` updates, and their summed losses. JAX returns before it has them."""
        transitions = self._replay.transitions(window, draw.slots, self._extrinsic.gamma, self._n_step)
        fixed = self._model.scaling(normalizer), np.float32(self._learning_rate(steps)), self._on_device
        return self._compiled_updates(networks, Batch(transitions, draw.noise), count, *fixed)

    def _updates(self, networks: Networks, batches: Batch, count: Tensor, *fixed: Any) -> Any:
        shape = self._at_once, self._hyper.batch_size
        batches = jax.tree.map(lambda x: x.reshape(*shape, *x.shape[1:]), batches)
        return repeat(lambda networks, batch: self._update(networks, batch, *fixed), networks, batches, count)

    @cached_property
    def _on_device(self) -> Any:
        return jax.device_put(jax.tree.map(np.float32, self._constants()))

    def _learning_rate(self, steps: int) -> float:
        return scheduled(
            self._hyper.learning_rate_schedule, self._hyper.learning_rate, steps / self._max_steps
        )

    def report(self, state: OffPolicyState, steps: int) -> dict[str, float]:
        size = self._replay.size(state.window)
        return {"learning_rate": self._learning_rate(steps), "updates": state.updates, "replay_size": size}

    def start(self, weights: Weights | None) -> OffPolicyState:
        trainables, normalizer = self._model.load(weights, None)
        networks = Networks(trainables, trainables[self._target_group].weights)
        return OffPolicyState(networks, normalizer, self._replay.start(), 0)

    def weights(self, state: OffPolicyState) -> Weights:
        return self._model.weights(state.networks.trainables, state.normalizer)

    def save(self, state: OffPolicyState) -> dict[str, Any]:
        return {
            "optimizers": self._model.save_optimizers(state.networks.trainables),
            "target": self._model.packings[self._target_group].views(state.networks.target),
            "updates": state.updates,
            "replay": self._replay.save(state.window) if self._hyper.save_replay_buffer else None,
        }

    def load(self, weights: Weights, saved: dict[str, Any]) -> tuple[OffPolicyState, bool]:
        trainables, normalizer = self._model.load(weights, saved["optimizers"])
        networks = Networks(trainables, self._model.packings[self._target_group].pack(saved["target"]))
        whole = saved["replay"] is not None
        if not whole:
            log.warning("The replay buffer was not saved (save_replay_buffer), so it is refilled first.")
        window = self._replay.load(saved["replay"]) if whole else self._replay.start()
        return OffPolicyState(networks, normalizer, window, saved["updates"]), whole
