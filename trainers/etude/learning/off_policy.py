"""The trainer of algorithms that learn from replay: when to update, learned rewards and compiled calls."""

import logging
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from etude.compiled.architecture import Architecture
from etude.compiled.model import Metrics, Model, TrainState
from etude.compiled.repeating import by_update, mean_metrics, repeat, updates_per_call
from etude.core.seeding import Stream
from etude.core.trajectory import Trajectory
from etude.environments.goals import Goals
from etude.learning.algorithm import OffPolicyAlgorithm, Transitions
from etude.learning.auxiliary import AuxiliaryLoss
from etude.learning.batches import Batch, Draws, make_batches
from etude.learning.cloning import METRIC_NAMES, Cloning
from etude.learning.demonstrations import Shown, primed
from etude.learning.hindsight import Hindsight
from etude.learning.hyperparameters import Traced
from etude.learning.recall import acting_memories, of_first_observations
from etude.learning.replay import Replay, ReplayState
from etude.learning.sequences import merged
from etude.learning.signals import Signals
from etude.learning.signals.batch import SignalBatch
from etude.networks.layers import Layers, Tensor, Weights
from etude.networks.normalizer import Moments
from etude.sampling.records import Player
from etude.settings.behavior import BehaviorSettings
from etude.settings.hyperparameters import OffPolicyHyperparameters

log = logging.getLogger(__name__)


class _Updates(NamedTuple):
    """Gradient steps that are under way. JAX returns from a call before it has the results."""

    draws: Draws  # all their batches are drawn at once
    fixed: tuple[Weights, Tensor, list[float]]  # the normalizer, the hyperparameters, the signals' rates
    model: Model  # after the first compiled call
    sums: Tensor


class OffPolicyState(NamedTuple):
    model: Model
    moments: Moments  # of the observations
    replay: ReplayState
    updates: int
    ahead: int = 0  # steps: updates are begun for as many as are wanted, and a game may give more or fewer
    cloning: TrainState | None = None  # its Adam
    begun: _Updates | None = None  # what `begin` gives for this state, if that is known; it is never saved


class OffPolicyTrainer:
    """An iteration's updates draw on the steps stored before it, and so can run while it samples."""

    def __init__(
        self,
        algorithm: OffPolicyAlgorithm,
        settings: BehaviorSettings,
        lanes: int,
        seed: int,
        goals: Goals | None,
        shown: Shown,
    ) -> None:
        hyper, spaces = settings.hyperparameters, algorithm.actor.spaces
        assert isinstance(hyper, OffPolicyHyperparameters)
        self.actor = algorithm.actor
        self._signals = signals = Signals(settings.reward_signals, spaces, shown)
        self._auxiliary = auxiliary = AuxiliaryLoss(self.actor)
        networks = auxiliary.beside(algorithm.networks()) | signals.networks()
        self._architecture = Architecture(networks, spaces, seed)
        own = *algorithm.metric_names, *auxiliary.metric_names
        self._update_names = (*own, *signals.loss_names, *signals.reward_names)
        self.metric_names = self._update_names
        self._algorithm = algorithm
        self._settings = settings
        self._hyper = hyper
        self._traced = Traced(hyper)
        self._constants: Tensor = None  # the hyperparameters on the device, if no schedule changes them
        self._max_steps = settings.max_steps
        self._drawing = Stream(seed, "batches")
        self.multiplications = self._architecture.multiplications * hyper.batch_size

        self._wanted = lanes * math.ceil((hyper.train_freq or hyper.steps_per_update) / lanes)
        most = self._wanted + 2 * lanes  # a game's last tick, and rounding among Ray's workers, add these
        self._memory_size = size = self.actor.torso.memory_size
        looks_back = bool(size or hyper.hindsight)
        self._replay = Replay(
            spaces, lanes, hyper.buffer_size, most, settings.max_steps + most, looks_back, size
        )
        self._hindsight = None
        if hyper.hindsight:
            assert goals is not None
            self._hindsight = Hindsight(hyper.hindsight, goals, self._replay)
        self._batches = make_batches(
            self._replay, algorithm, settings, signals, self._hindsight, shown.get("demonstrations")
        )
        self._shown, self._cloning = shown, None
        if settings.behavioral_cloning:
            self._cloning = Cloning(settings, self.actor, self._architecture, shown, seed)
            self.metric_names += METRIC_NAMES
        self._at_once = min(
            math.ceil(self._wanted / hyper.steps_per_update),
            updates_per_call(self.multiplications, self._batches.observed_numbers),
        )
        self._compiled_updates = jax.jit(self._updates)

    def rehearse(self, steps: Trajectory) -> Weights:
        model, moments = self._architecture.load(None, None)
        size, count = self._memory_size, steps.steps
        replay = Replay(self.actor.spaces, len(steps.memory), count, count, count, bool(size), size)
        memories = np.zeros((*steps.rewards.shape, size), np.float32) if size else None
        stored = replay.add(replay.start(), steps, memories)
        batches = make_batches(replay, self._algorithm, self._settings, self._signals, None, None)
        batch = batches.gather(stored, batches.draw(stored, self._drawing.at(0), self._at_once))
        fixed = self._architecture.normalizer(moments), self._traced.array(0), self._signals.learning_rates
        jax.eval_shape(self._updates, model, *fixed, batch, 1)
        self._algorithm.epsilon(0)
        return self._architecture.acting(self._algorithm.advance(model, 0, count), moments)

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
        (moments, replay), before = self._store(state, rollout), state.replay.stop
        covered = before + (self._wanted if started else state.ahead)  # by the updates so far
        if not started and covered < replay.stop:  # as when replay did not yet hold a batch
            if due := self._updates_due(replay.stop) - self._updates_due(covered):
                filled = OffPolicyState(model, moments, replay, updates)
                model, updates, totals = self._finish(filled, self._start(filled, due, steps))
            covered = replay.stop
        reached, cloning, cloned = steps + replay.stop - before, state.cloning, list[Tensor]()
        if self._cloning and cloning and totals:
            normalizer, made = self._architecture.normalizer(moments), updates - state.updates
            model, cloning, cloned = self._cloning.in_step(
                model, cloning, normalizer, steps, made, self._at_once
            )
        model = self._algorithm.advance(model, steps, reached)
        after = model, moments, replay, updates, covered - replay.stop, cloning
        # Before waiting for the metrics, so that JAX has its next work when it is done with this.
        begun = self.begin(OffPolicyState(*after), reached) if reached < self._max_steps else None
        metrics = mean_metrics(self._update_names, totals) if totals else {}
        if cloned:
            metrics |= mean_metrics(METRIC_NAMES, cloned)
        return OffPolicyState(*after, begun), metrics

    def _store(self, state: OffPolicyState, rollout: Trajectory) -> tuple[Moments, ReplayState]:
        memories = None
        if self._memory_size:
            acted = Layers(self._architecture.acting(state.model, state.moments))
            memories = acting_memories(self.actor.torso, acted, rollout)
        observed = self._hindsight.observed(rollout.observed) if self._hindsight else rollout.observed
        moments = self._architecture.observe(state.moments, observed)
        return moments, self._replay.add(state.replay, rollout, memories)

    def _updates_due(self, steps: int) -> int:
        """How many updates this many stored steps are worth. Differences of this carry fractions forward."""
        hyper = self._hyper
        past_warm_up = steps - max(hyper.buffer_init_steps, hyper.batch_size)
        return max(0, math.floor(past_warm_up / hyper.steps_per_update + 1e-9))

    def _start(self, state: OffPolicyState, due: int, steps: int) -> _Updates:
        draws = self._batches.draw(state.replay, self._drawing.at(state.updates), due)
        normalizer = self._architecture.normalizer(state.moments)
        fixed = normalizer, self._hyperparameters(steps), self._signals.learning_rates
        return _Updates(draws, fixed, *self._call(state.model, state.replay, draws, 0, fixed))

    def _finish(self, state: OffPolicyState, updates: _Updates) -> tuple[Model, int, list[Tensor]]:
        """The model and the count of updates after all of them, and the sums of each call's metrics."""
        draws, fixed, model, sums = updates
        totals = [sums]
        for first in range(self._at_once, draws.updates, self._at_once):
            totals[-1].block_until_ready()  # or the batches of all calls would wait in memory
            model, sums = self._call(model, state.replay, draws, first, fixed)
            totals.append(sums)
        return model, state.updates + draws.updates, totals

    def _call(
        self, model: Model, replay: ReplayState, draws: Draws, first: int, fixed: Any
    ) -> tuple[Model, Tensor]:
        """As many of these updates as one compiled call takes, from the `first` on."""
        count = min(draws.updates - first, self._at_once)
        if draws.updates != self._at_once:
            draws = draws.part(first, self._at_once)
        batches = self._batches.gather(replay, draws)
        result: tuple[Model, Tensor] = self._compiled_updates(model, *fixed, batches, count)
        return result

    def _updates(
        self, model: Model, normalizer: Weights, floats: Tensor, rates: Tensor, batches: Batch, count: Tensor
    ) -> tuple[Model, Tensor]:
        hyper = self._traced.read(floats)

        def update(model: Model, batch: Batch) -> tuple[Model, Metrics]:
            transitions, rewards = self._transitions(model, batch)
            steps = batch.observations, batch.actions, batch.next_observations
            model, metrics = self._auxiliary.update(
                lambda model: self._algorithm.update(model, transitions, hyper), model, steps, batch.valid
            )
            if batch.steps:
                before, actions, after = jax.tree.map(lambda x: x[:, 0], batch.steps[:3])
                model, losses = self._signals.update(
                    model, rates, SignalBatch(before, actions, after, batch.valid, batch.expert)
                )
                metrics |= losses
            return model, metrics | rewards

        return repeat(update, self._update_names, model, normalizer, by_update(batches, self._at_once), count)

    def _transitions(self, model: Model, batch: Batch) -> tuple[Transitions, Metrics]:
        """With the learned rewards as the signals give them now, and the mean of each."""
        returns: list[Tensor] = [] if batch.returns is None else [batch.returns]
        discounts: list[Tensor] = [] if batch.discounts is None else [batch.discounts]
        means = []
        if steps := batch.steps:
            for n, (name, signal) in enumerate(self._signals.learned.items()):
                rewards = signal.reward(model.online(name), *merged(steps[:3]))
                rewards = rewards.reshape(len(steps.actions), -1)
                returns.append((steps.weights[:, n] * rewards).sum(-1))
                discounts.append(steps.discounts[:, n])
                means.append(rewards[:, 0].mean(where=batch.valid))
        transitions = Transitions(
            batch.observations,
            batch.actions,
            jnp.stack(returns, -1),
            jnp.stack(discounts, -1),
            batch.next_observations,
            batch.noise,
            batch.valid,
            batch.history and of_first_observations(batch.history),
            batch.history,
        )
        return transitions, dict(zip(self._signals.reward_names, means, strict=True))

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
        if self._algorithm.epsilon(steps) is not None:
            report["epsilon"] = self._exploration(steps)
        return report

    def start(self, weights: Weights | None) -> OffPolicyState:
        model, moments = self._architecture.load(weights, None)
        moments = primed(moments, self._architecture, self._shown)
        cloning = self._cloning.load(None) if self._cloning else None
        return OffPolicyState(model, moments, self._replay.start(), 0, cloning=cloning)

    def pretrain(self, state: OffPolicyState) -> tuple[OffPolicyState, Metrics]:
        if not (self._cloning and state.cloning):
            return state, {}
        model, cloning, metrics = self._cloning.pretrained(state.model, state.cloning, state.moments)
        return state._replace(model=model, cloning=cloning), metrics

    def widened(self, state: OffPolicyState, lanes: int, mates: int) -> OffPolicyState:
        return state._replace(replay=self._replay.widened(state.replay, lanes, self._wanted + 2 * lanes))

    def weights(self, state: OffPolicyState) -> Weights:
        return self._architecture.weights(state.model, state.moments)

    def save(self, state: OffPolicyState) -> dict[str, Any]:
        replay = self._replay.save(state.replay) if self._hyper.save_replay_buffer else None
        return (
            self._architecture.save(state.model)
            | {"updates": state.updates, "replay": replay}
            | ({"ahead": state.ahead} if state.ahead else {})
            | ({"cloning": self._cloning.save(state.cloning)} if self._cloning and state.cloning else {})
        )

    def load(self, weights: Weights, saved: dict[str, Any]) -> tuple[OffPolicyState, bool]:
        whole = saved["replay"] is not None
        if not whole:
            log.warning("The replay buffer was not saved (save_replay_buffer), so it is refilled first.")
        replay = self._replay.load(saved["replay"]) if whole else self._replay.start()
        model, moments = self._architecture.load(weights, saved)
        ahead = saved.get("ahead", 0) if whole else 0
        cloning = self._cloning.load(saved.get("cloning")) if self._cloning else None
        return OffPolicyState(model, moments, replay, saved["updates"], ahead, cloning), whole
