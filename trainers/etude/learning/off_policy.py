"""The trainer of algorithms that learn from replay: when to update, batches and compiled calls."""

import logging
import math
from typing import Any, NamedTuple

import jax
import numpy as np

from etude.compiled.architecture import Architecture
from etude.compiled.model import Metrics, Model
from etude.compiled.repeating import mean_metrics, repeat, updates_per_call
from etude.core.seeding import Stream
from etude.core.trajectory import Trajectory
from etude.learning.algorithm import OffPolicyAlgorithm, Transitions
from etude.learning.hyperparameters import Traced
from etude.learning.replay import Replay, ReplayState
from etude.learning.returns import clipped
from etude.networks.layers import Tensor, Weights
from etude.networks.normalizer import Moments
from etude.settings.behavior import BehaviorSettings
from etude.settings.hyperparameters import OffPolicyHyperparameters

log = logging.getLogger(__name__)

_OBSERVED_NUMBERS_PER_CALL = 2**24  # bounds the memory of the batches that are gathered for one call


class OffPolicyState(NamedTuple):
    model: Model
    moments: Moments  # of the observations
    replay: ReplayState
    updates: int


class OffPolicyTrainer:
    def __init__(
        self, algorithm: OffPolicyAlgorithm, settings: BehaviorSettings, lanes: int, seed: int
    ) -> None:
        hyper, extrinsic = settings.hyperparameters, settings.reward_signals.extrinsic
        assert isinstance(hyper, OffPolicyHyperparameters) and extrinsic is not None
        self.actor = algorithm.actor
        self.metric_names = algorithm.metric_names
        self._algorithm = algorithm
        self._hyper = hyper
        self._traced = Traced(hyper)
        self._constants: Tensor = None  # the hyperparameters on the device, if no schedule changes them
        self._extrinsic = extrinsic
        self._max_steps = settings.max_steps
        self._lanes = lanes
        self._batches = Stream(seed, "batches")
        self._architecture = Architecture(algorithm.networks(), self.actor.spaces, seed)
        self.multiplications = self._architecture.multiplications * hyper.batch_size

        self.rows = math.ceil((hyper.train_freq or hyper.steps_per_update) / lanes)
        per_iteration = self.rows * lanes
        whole_run = settings.max_steps + per_iteration
        self._replay = Replay(self.actor.spaces, lanes, hyper.buffer_size, self.rows, whole_run)
        observed = hyper.batch_size * sum(leaf.size for leaf in self.actor.spaces.observations)
        self._at_once = min(
            math.ceil(per_iteration / hyper.steps_per_update),
            updates_per_call(self.multiplications),
            max(1, _OBSERVED_NUMBERS_PER_CALL // observed),
        )
        self._compiled_updates = jax.jit(self._updates)

    def acting(self, state: OffPolicyState, steps: int) -> tuple[Weights, float]:
        return self._architecture.acting(state.model, state.moments), self._exploration(steps)

    def learn(self, state: OffPolicyState, rollout: Trajectory, steps: int) -> tuple[OffPolicyState, Metrics]:
        rewards = clipped(self._extrinsic, rollout.rewards) * self._extrinsic.strength
        replay = self._replay.add(state.replay, rollout._replace(rewards=rewards))
        moments = self._architecture.observe(state.moments, rollout.observations)
        due = self._updates_due(replay) - self._updates_due(state.replay)
        model = self._algorithm.advance(state.model, steps, steps + rewards.size)
        totals = np.zeros(len(self.metric_names) + 1)
        fixed = self._architecture.normalizer(moments), self._hyperparameters(steps)
        for done in range(0, due, self._at_once):
            rng, count = self._batches.at(state.updates + done), self._at_once * self._hyper.batch_size
            ids = self._replay.draw(replay, rng, count)
            batches = self._replay.transitions(replay, ids, self._extrinsic.gamma, self._algorithm.n_step)
            noise = rng.standard_normal((count, self._algorithm.noise_width), np.float32)
            model, sums = self._compiled_updates(
                model, *fixed, batches._replace(noise=noise), min(self._at_once, due - done)
            )
            totals += np.asarray(sums)
        state = OffPolicyState(model, moments, replay, state.updates + due)
        return state, mean_metrics(self.metric_names, totals, due) if due else {}

    def _updates_due(self, replay: ReplayState) -> int:
        """How many updates the steps so far are worth. Differences of this carry fractions forward."""
        hyper = self._hyper
        past_warm_up = replay.stop * self._lanes - max(hyper.buffer_init_steps, hyper.batch_size)
        return max(0, math.floor(past_warm_up / hyper.steps_per_update + 1e-9))

    def _updates(
        self, model: Model, normalizer: Weights, floats: Tensor, batches: Transitions, count: Tensor
    ) -> tuple[Model, Tensor]:
        shape, hyper = (self._at_once, self._hyper.batch_size), self._traced.read(floats)

        def update(model: Model, batch: Transitions) -> tuple[Model, Metrics]:
            return self._algorithm.update(model, batch, hyper)

        batches = jax.tree.map(lambda x: x.reshape(*shape, *x.shape[1:]), batches)
        return repeat(update, self.metric_names, model, normalizer, batches, count)

    def _hyperparameters(self, steps: int) -> Tensor:
        if not self._traced.is_constant:
            return self._traced.array(steps / self._max_steps)
        if self._constants is None:
            self._constants = jax.device_put(self._traced.array(0))
        return self._constants

    def _exploration(self, steps: int) -> float:
        return 1.0 if steps < self._hyper.buffer_init_steps else self._algorithm.epsilon(steps) or 0.0

    def report(self, state: OffPolicyState, steps: int) -> dict[str, float]:
        report = self._traced.scheduled(steps / self._max_steps)
        report |= {"updates": state.updates, "replay_size": self._replay.size(state.replay)}
        return report | (
            {} if self._algorithm.epsilon(steps) is None else {"epsilon": self._exploration(steps)}
        )

    def start(self, weights: Weights | None) -> OffPolicyState:
        return OffPolicyState(*self._architecture.load(weights, None), self._replay.start(), 0)

    def weights(self, state: OffPolicyState) -> Weights:
        return self._architecture.weights(state.model, state.moments)

    def save(self, state: OffPolicyState) -> dict[str, Any]:
        replay = self._replay.save(state.replay) if self._hyper.save_replay_buffer else None
        return self._architecture.save(state.model) | {"updates": state.updates, "replay": replay}

    def load(self, weights: Weights, saved: dict[str, Any]) -> tuple[OffPolicyState, bool]:
        whole = saved["replay"] is not None
        if not whole:
            log.warning("The replay buffer was not saved (save_replay_buffer), so it is refilled first.")
        replay = self._replay.load(saved["replay"]) if whole else self._replay.start()
        return OffPolicyState(*self._architecture.load(weights, saved), replay, saved["updates"]), whole
