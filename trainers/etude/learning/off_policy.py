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
from etude.core.spaces import Array
from etude.core.trajectory import Trajectory
from etude.learning.algorithm import OffPolicyAlgorithm, Transitions
from etude.learning.hyperparameters import Traced
from etude.learning.replay import Replay, ReplayState
from etude.learning.returns import clipped, n_step_returns
from etude.networks.layers import Tensor, Weights
from etude.networks.normalizer import Moments
from etude.sampling.records import Player
from etude.settings.behavior import BehaviorSettings
from etude.settings.hyperparameters import OffPolicyHyperparameters

log = logging.getLogger(__name__)

_OBSERVED_NUMBERS_PER_CALL = 2**24  # bounds the memory of the batches that are gathered for one call


class _Updates(NamedTuple):
    """Gradient steps that are under way. JAX returns from a call before it has the results."""

    ids: Array  # [updates * batch_size]: all their batches are drawn at once
    noise: Array
    fixed: tuple[Weights, Tensor]  # the normalizer and the hyperparameters
    model: Model  # after the first compiled call
    sums: Tensor


class OffPolicyState(NamedTuple):
    model: Model
    moments: Moments  # of the observations
    replay: ReplayState
    updates: int
    ahead: int = 0  # steps: updates are begun for as many as are wanted, and a game may give more or fewer
    begun: _Updates | None = None  # what `begin` gives for this state, if that is known; it is never saved


class OffPolicyTrainer:
    """An iteration's updates draw on the steps stored before it, and so can run while it samples."""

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
        self._batches = Stream(seed, "batches")
        self._architecture = Architecture(algorithm.networks(), self.actor.spaces, seed)
        self.multiplications = self._architecture.multiplications * hyper.batch_size

        self._wanted = per_iteration = lanes * math.ceil((hyper.train_freq or hyper.steps_per_update) / lanes)
        most = per_iteration + 2 * lanes  # a game's last tick, and rounding among Ray's workers, add these
        self._replay = Replay(self.actor.spaces, lanes, hyper.buffer_size, most, settings.max_steps + most)
        observed = hyper.batch_size * sum(leaf.size for leaf in self.actor.spaces.observations)
        self._at_once = min(
            math.ceil(per_iteration / hyper.steps_per_update),
            updates_per_call(self.multiplications),
            max(1, _OBSERVED_NUMBERS_PER_CALL // observed),
        )
        self._compiled_updates = jax.jit(self._updates)

    def steps_wanted(self, state: OffPolicyState) -> int:
        return self._wanted

    def has_backlog(self, state: OffPolicyState) -> bool:
        return False

    def acting(self, state: OffPolicyState, steps: int) -> Player:
        return Player(self._architecture.acting(state.model, state.moments), self._exploration(steps))

    def begin(self, state: OffPolicyState, steps: int) -> _Updates | None:
        if state.begun or self._replay.size(state.replay) < self._hyper.batch_size:
            return state.begun
        stored = state.replay.stop
        due = self._updates_due(stored + self._wanted) - self._updates_due(stored + state.ahead)
        return self._start(state, due, steps) if due > 0 else None

    def learn(
        self, state: OffPolicyState, rollout: Trajectory, steps: int, started: _Updates | None
    ) -> tuple[OffPolicyState, Metrics]:
        model, updates, totals = self._finish(state, started) if started else (state.model, state.updates, [])
        replay, before = self._replay.add(state.replay, rollout), state.replay.stop
        moments = self._architecture.observe(state.moments, rollout.observed)
        covered = before + (self._wanted if started else state.ahead)  # by the updates so far
        if not started and covered < replay.stop:  # as when replay did not yet hold a batch
            if due := self._updates_due(replay.stop) - self._updates_due(covered):
                filled = OffPolicyState(model, moments, replay, updates)
                model, updates, totals = self._finish(filled, self._start(filled, due, steps))
            covered = replay.stop
        reached = steps + replay.stop - before
        after = (
            self._algorithm.advance(model, steps, reached),
            moments,
            replay,
            updates,
            covered - replay.stop,
        )
        # Before waiting for the metrics, so that JAX has its next work when it is done with this.
        begun = self.begin(OffPolicyState(*after), reached) if reached < self._max_steps else None
        metrics = mean_metrics(self.metric_names, totals, updates - state.updates) if totals else {}
        return OffPolicyState(*after, begun), metrics

    def _updates_due(self, steps: int) -> int:
        """How many updates this many stored steps are worth. Differences of this carry fractions forward."""
        hyper = self._hyper
        past_warm_up = steps - max(hyper.buffer_init_steps, hyper.batch_size)
        return max(0, math.floor(past_warm_up / hyper.steps_per_update + 1e-9))

    def _start(self, state: OffPolicyState, due: int, steps: int) -> _Updates:
        rng, count = self._batches.at(state.updates), due * self._hyper.batch_size
        ids = self._replay.draw(state.replay, rng, count)
        noise = rng.standard_normal((count, self._algorithm.noise_width), np.float32)
        fixed = self._architecture.normalizer(state.moments), self._hyperparameters(steps)
        return _Updates(ids, noise, fixed, *self._call(state.model, state.replay, ids, noise, fixed))

    def _finish(self, state: OffPolicyState, updates: _Updates) -> tuple[Model, int, list[Tensor]]:
        """The model and the count of updates after all of them, and the sums of each call's metrics."""
        ids, noise, fixed, model, sums = updates
        totals, per_call = [sums], self._at_once * self._hyper.batch_size
        for start in range(per_call, len(ids), per_call):
            totals[-1].block_until_ready()  # or the batches of all calls would wait in memory
            model, sums = self._call(model, state.replay, ids[start:], noise[start:], fixed)
            totals.append(sums)
        return model, state.updates + len(ids) // self._hyper.batch_size, totals

    def _call(
        self, model: Model, replay: ReplayState, ids: Array, noise: Array, fixed: Any
    ) -> tuple[Model, Tensor]:
        """As many of these updates as one compiled call takes."""
        size = self._at_once * self._hyper.batch_size
        count = min(len(ids), size) // self._hyper.batch_size
        if len(ids) != size:
            ids, noise = np.resize(ids[:size], size), np.resize(noise[:size], (size, noise.shape[1]))
        runs, extrinsic = self._replay.gather(replay, ids, self._algorithm.n_step), self._extrinsic
        rewards = clipped(extrinsic, runs.rewards)
        rewards = (rewards if extrinsic.strength == 1 else rewards * extrinsic.strength).astype(np.float32)
        returns, discounts = n_step_returns(rewards, runs.terminated, runs.cuts, extrinsic.gamma)
        batches = Transitions(
            runs.observations, runs.actions, returns, discounts, runs.next_observations, noise
        )
        result: tuple[Model, Tensor] = self._compiled_updates(model, *fixed, batches, count)
        return result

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
        return (
            self._architecture.save(state.model)
            | {"updates": state.updates, "replay": replay}
            | ({"ahead": state.ahead} if state.ahead else {})
        )

    def load(self, weights: Weights, saved: dict[str, Any]) -> tuple[OffPolicyState, bool]:
        whole = saved["replay"] is not None
        if not whole:
            log.warning("The replay buffer was not saved (save_replay_buffer), so it is refilled first.")
        replay = self._replay.load(saved["replay"]) if whole else self._replay.start()
        model, moments = self._architecture.load(weights, saved)
        return OffPolicyState(model, moments, replay, saved["updates"], saved.get("ahead", 0) * whole), whole
