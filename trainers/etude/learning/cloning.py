"""Behavioral cloning: further gradient steps of the actor, on demonstrations, with an Adam of their own."""

import logging
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from etude.compiled.architecture import Architecture
from etude.compiled.model import Metrics, Model, TrainState
from etude.compiled.repeating import by_update, mean_metrics, repeat, updates_per_call
from etude.core.seeding import Stream
from etude.core.spaces import Array, Observations
from etude.errors import TrainingError
from etude.learning.actions import branch_log_probs, select
from etude.learning.batches import sequences_from
from etude.learning.demonstrations import Shown
from etude.learning.hyperparameters import linear
from etude.learning.recall import History, burned_in, of_first_observations, recall
from etude.networks.actor import Actor, PolicyOutput
from etude.networks.layers import Layers, Tensor, Weights
from etude.networks.normalizer import Moments
from etude.settings.behavior import BehaviorSettings

log = logging.getLogger(__name__)

METRIC_NAMES = ("cloning_loss",)

_PASSES = 3
_MEASURED_BATCHES = 16  # for the loss after pretraining
_MARGIN = 0.8
_SPREAD, _SPREAD_WEIGHT = 0.2, 0.1


def cloning_errors(actor: Actor, layers: Layers, output: PolicyOutput, actions: Tensor) -> Tensor:
    """[batch]: the mean squared error of the likeliest continuous values, plus the branches' mean loss.

    That is cross-entropy or, for action values, the large-margin loss of Hester et al. 2018.
    """
    spaces, errors = actor.spaces, jnp.zeros(len(actions))
    if output.mean is not None:
        likeliest = actor.squash(layers, output.mean) if actor.head == "squashed" else output.mean
        errors += ((likeliest - actions[:, : spaces.continuous]) ** 2).mean(-1)
    if actor.is_greedy:
        others = jnp.arange(spaces.choices) != actions[:, :1]
        return errors + (output.logits + _MARGIN * others).max(-1) - select(output.logits, actions[:, 0])
    for column, log_probs in enumerate(branch_log_probs(spaces, output.logits), spaces.continuous):
        errors -= select(log_probs, actions[:, column]) / len(spaces.branches)
    return errors


def spread_errors(output: PolicyOutput) -> Tensor:
    """Sampled actions then resemble the teacher's and still explore. A likelihood would shrink them to 0."""
    if output.mean is None:
        return jnp.zeros(len(output.logits))
    return jnp.broadcast_to((output.log_std - math.log(_SPREAD)) ** 2, output.mean.shape).mean(-1)


class _Batch(NamedTuple):
    observations: Observations
    actions: Array
    valid: Array | None
    history: History | None


class Cloned(NamedTuple):
    model: Model
    adam: TrainState  # with no weights: those are the model's
    totals: list[Tensor]  # for `mean_metrics`; none once cloning has ended


class Cloning:
    def __init__(
        self, settings: BehaviorSettings, actor: Actor, architecture: Architecture, shown: Shown, seed: int
    ) -> None:
        assert settings.behavioral_cloning is not None
        self._settings = own = settings.behavioral_cloning
        self._actor, self._shown = actor, shown["behavioral_cloning"]
        self._architecture, self._network = architecture, architecture.acting_network
        self._rate = own.strength * settings.hyperparameters.learning_rate
        self._drawing = Stream(seed, "cloning")
        memory = settings.network_settings.memory
        self._length = memory.sequence_length if memory else 1
        self._firsts = self._shown.firsts(self._length)
        wanted = (own.batch_size or settings.hyperparameters.batch_size) // self._length
        self._drawn = max(1, min(wanted, len(self._firsts)))  # sequences in a batch
        rows = self._drawn * self._length
        numbers = rows * (2 + bool(memory)) * sum(leaf.size for leaf in actor.spaces.observations)
        self._most_at_once = updates_per_call(architecture.multiplications * rows, numbers)
        self._compiled_updates = jax.jit(self._updates)

    def pretrained(
        self, model: Model, adam: TrainState, moments: Moments
    ) -> tuple[Model, TrainState, Metrics]:
        """The metrics are those of the weights that it ends with."""
        if not (count := self._settings.pretrain_steps) or not self._rate:
            return model, adam, {}
        log.info("Cloning %s recorded steps, for %s gradient steps.", f"{self._shown.steps:,}", f"{count:,}")
        rng, at_once = self._drawing.at(0), min(count, self._most_at_once)
        normalizer = self._architecture.normalizer(moments)
        for done in range(0, count, at_once):
            firsts = rng.choice(self._firsts, (min(count - done, at_once), self._drawn))
            model, adam, totals = self._trained(model, adam, normalizer, self._rate, firsts, at_once)
            _finite_metrics(totals)
        # A call's mean goes back to its first step, so the loss is measured by steps that move nothing.
        firsts = rng.choice(self._firsts, (_MEASURED_BATCHES, self._drawn))
        metrics = _finite_metrics(self._trained(model, adam, normalizer, 0.0, firsts, at_once).totals)
        log.info("The cloning loss is now %.3g.", metrics["cloning_loss"])
        return model, adam, metrics

    def in_passes(self, model: Model, adam: TrainState, normalizer: Weights, steps: int) -> Cloned:
        """After an update of an on-policy trainer, which began at these steps."""
        if not (rate := self._rate_at(steps)):
            return Cloned(model, adam, [])
        rng, most = self._drawing.at(steps + 1), self._settings.samples_per_update // self._length
        count = (min(most, len(self._firsts)) if most >= self._drawn else len(self._firsts)) // self._drawn
        passes = range(self._settings.num_epoch or _PASSES)
        firsts = np.concatenate(
            [rng.choice(self._firsts, (count, self._drawn), replace=False) for _ in passes]
        )
        return self._trained(model, adam, normalizer, rate, firsts, len(firsts))

    def in_step(
        self, model: Model, adam: TrainState, normalizer: Weights, steps: int, updates: int, at_once: int
    ) -> Cloned:
        """After this many updates of an off-policy trainer, as many of its own."""
        if not (rate := self._rate_at(steps)):
            return Cloned(model, adam, [])
        firsts = self._drawing.at(steps + 1).choice(self._firsts, (updates, self._drawn))
        return self._trained(model, adam, normalizer, rate, firsts, at_once)

    def save(self, adam: TrainState) -> dict[str, Any]:
        return self._architecture.save_adam(self._network, adam)

    def load(self, saved: Mapping[str, Any] | None) -> TrainState:
        """The saved Adam, or a new one."""
        return self._architecture.load_adam(self._network, saved)

    def _rate_at(self, steps: int) -> float:
        return linear(self._rate, 0, steps / self._settings.steps) if self._settings.steps else self._rate

    def _trained(
        self, model: Model, adam: TrainState, normalizer: Weights, rate: float, firsts: Array, at_once: int
    ) -> Cloned:
        """`firsts` is [updates, sequences]."""
        totals: list[Tensor] = []
        at_once = min(at_once, self._most_at_once)
        for start in range(0, len(firsts), at_once):
            due = firsts[start : start + at_once]
            batches = by_update(self._gathered(np.resize(due, at_once * self._drawn)), at_once)
            if totals:
                totals[-1].block_until_ready()  # or the batches of all calls would wait in memory
            model, adam, sums = self._compiled_updates(model, adam, normalizer, rate, batches, len(due))
            totals.append(sums)
        return Cloned(model, adam, totals)

    def _gathered(self, firsts: Array) -> _Batch:
        replay, state, ids, valid, history = self._shown.replay, self._shown.state, firsts, None, None
        if self._actor.torso.memory_size:
            ids, valid, history = sequences_from(replay, state, firsts, self._length, 1, self._length)
        runs = replay.gather(state, ids, 1)
        return _Batch(runs.observations, runs.actions, valid, history)

    def _updates(
        self,
        model: Model,
        adam: TrainState,
        normalizer: Weights,
        rate: Tensor,
        batches: _Batch,
        count: Tensor,
    ) -> tuple[Model, TrainState, Tensor]:
        actor, name, trainers = self._actor, self._network, model.states[self._network]

        def update(model: Model, batch: _Batch) -> tuple[Model, Metrics]:
            def loss(layers: Layers) -> tuple[Tensor, Metrics]:
                history = batch.history and of_first_observations(batch.history)
                history = burned_in(actor.torso, layers, history)
                features = recall(actor.torso, layers, batch.observations, history)
                output = actor.output(layers, features, batch.observations)
                error = cloning_errors(actor, layers, output, batch.actions).mean(where=batch.valid)
                spread = spread_errors(output).mean(where=batch.valid)
                return error + _SPREAD_WEIGHT * spread, {"cloning_loss": error}

            return model.minimize(name, loss, rate)

        model = model.with_state(name, adam._replace(weights=trainers.weights))
        model, sums = repeat(update, METRIC_NAMES, model, normalizer, batches, count)
        adam = model.states[name]
        model = model.with_state(name, trainers._replace(weights=adam.weights))
        return model, adam._replace(weights=None), sums


def _finite_metrics(totals: list[Tensor]) -> Metrics:
    metrics = mean_metrics(METRIC_NAMES, totals)
    if not math.isfinite(metrics["cloning_loss"]):
        raise TrainingError("Cloning gave a non-finite loss. Try a lower strength, or normalize: true.")
    return metrics
