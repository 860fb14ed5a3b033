"""From replay to batches: which steps are drawn, their returns, and the sequences around them."""

from typing import NamedTuple

import jax
import numpy as np

from etude.compiled.repeating import by_update
from etude.core.spaces import Array, Observations
from etude.learning.algorithm import OffPolicyAlgorithm
from etude.learning.demonstrations import Demonstrations
from etude.learning.hindsight import Hindsight
from etude.learning.recall import History
from etude.learning.replay import Replay, ReplayState, Runs
from etude.learning.returns import clipped, n_step_returns
from etude.learning.signals import Signals
from etude.learning.signals.batch import Expert
from etude.settings.behavior import BehaviorSettings
from etude.settings.hyperparameters import OffPolicyHyperparameters


class Draws(NamedTuple):
    """All that is random in some updates. Along each array, their shares lie one after another."""

    updates: int
    ids: Array  # of steps; with memory, one in each sequence
    noise: Array
    chances: Array | None  # for hindsight
    expert: Array | None  # for GAIL
    shown: "Draws | None" = None  # among demonstrations

    def part(self, first: int, updates: int) -> "Draws":
        """This many updates' draws from the `first` on, repeated if there are too few."""

        def own(x: Array) -> Array:
            size = len(x) // self.updates
            return np.resize(x[first * size : (first + updates) * size], (updates * size, *x.shape[1:]))

        chances, expert = (None if it is None else own(it) for it in (self.chances, self.expert))
        shown = self.shown and self.shown.part(first, updates)
        return Draws(updates, own(self.ids), own(self.noise), chances, expert, shown)


class Steps(NamedTuple):
    """Each step of a batch's returns, whose learned rewards are yet to be computed: [rows, n_step, ...]."""

    observations: Observations
    actions: Array
    next_observations: Observations
    weights: Array  # [rows, learned signals, n_step]: what each reward counts for in the return
    discounts: Array  # [rows, learned signals]


class Batch(NamedTuple):
    """`Transitions`, as far as they can be made without a network. Arrays are [rows, ...]."""

    observations: Observations
    actions: Array
    returns: Array | None  # of the extrinsic signal, if there is one
    discounts: Array | None
    next_observations: Observations
    noise: Array
    steps: Steps | None  # with learned signals
    valid: Array | None = None  # with memory
    history: History | None = None  # of the next observations
    expert: Expert | None = None  # for GAIL


class Batches:
    def __init__(
        self,
        replay: Replay,
        algorithm: OffPolicyAlgorithm,
        settings: BehaviorSettings,
        signals: Signals,
        hindsight: Hindsight | None,
        drawn: int,
        firsts: Array | None = None,
    ) -> None:
        """An update has `drawn` steps, or sequences. Those begin at `firsts`, if these are given."""
        hyper, memory = settings.hyperparameters, settings.network_settings.memory
        assert isinstance(hyper, OffPolicyHyperparameters)
        self._replay, self._signals, self._hindsight = replay, signals, hindsight
        self._extrinsic = settings.reward_signals.extrinsic
        self._n_step, self._noise_width = hyper.n_step, algorithm.noise_width
        self._length = memory.sequence_length if memory else 0
        self._burn_in = self._length if algorithm.burns_in else 0
        self._drawn, self._firsts = drawn, firsts
        self._rows = self._drawn * (self._length or 1)  # in one update's batch
        copies = 1 + bool(memory) + self._n_step * bool(signals.learned)
        observed = sum(leaf.size for leaf in algorithm.actor.spaces.observations)
        self.observed_numbers = self._rows * copies * observed

    def draw(self, state: ReplayState, rng: np.random.Generator, updates: int) -> Draws:
        count = updates * self._drawn
        if self._firsts is None:
            ids = self._replay.draw(state, rng, count)
        else:
            ids = rng.choice(self._firsts, count)
        noise = rng.standard_normal((updates * self._rows, self._noise_width), np.float32)
        chances = rng.random((len(ids), 2)) if self._hindsight else None
        return Draws(updates, ids, noise, chances, self._signals.draw_expert(rng, len(noise)))

    def gather(self, state: ReplayState, draws: Draws) -> Batch:
        ids, valid, history = self._sequences(state, draws.ids) if self._length else (draws.ids, None, None)
        runs = self._replay.gather(state, ids, self._n_step)
        steps = self._steps(state, ids, runs) if self._signals.learned else None
        if self._hindsight and draws.chances is not None:
            self._hindsight.relabel(state, ids, runs, draws.chances)
        returns = discounts = None
        if extrinsic := self._extrinsic:
            rewards = clipped(extrinsic, runs.rewards)
            if extrinsic.strength != 1:
                rewards = rewards * extrinsic.strength
            rewards = rewards.astype(np.float32)
            returns, discounts = n_step_returns(rewards, runs.terminated, runs.cuts, extrinsic.gamma)
        return Batch(
            runs.observations,
            runs.actions,
            returns,
            discounts,
            runs.next_observations,
            draws.noise,
            steps,
            valid,
            history,
            self._signals.expert(draws.expert),
        )

    def _sequences(self, state: ReplayState, ids: Array) -> tuple[Array, Array, History]:
        """The steps around each of these, and which are no padding. A sequence stays within its episode.

        With the drawn step in its middle, an episode's first steps are trained on as often as its last.
        """
        if self._firsts is None:
            ids = self._replay.walk(state, ids, self._length // 2 + 1, backwards=True)[:, -1]
        return sequences_from(self._replay, state, ids, self._length, self._n_step, self._burn_in)

    def _steps(self, state: ReplayState, ids: Array, runs: Runs) -> Steps:
        each = _each(self._replay, state, self._replay.walk(state, ids, self._n_step))
        # A return is linear in its rewards, so the return of a single 1 is that step's weight.
        ones = np.broadcast_to(np.eye(self._n_step)[:, None], (*runs.cuts.shape, self._n_step))
        weights, discounts = [], []
        for name, signal in self._signals.learned.items():
            own, terminated = self._signals.settings[name], runs.terminated[..., None] & signal.episodic
            weight, discount = n_step_returns(
                ones * own.strength, terminated, runs.cuts[..., None], own.gamma
            )
            weights.append(weight)
            discounts.append(discount[:, 0])
        return Steps(
            each.observations,
            each.actions,
            each.next_observations,
            np.stack(weights, 1),
            np.stack(discounts, 1),
        )


class Mixture:
    """Batches of which a share is demonstrations (Ball et al. 2023). It is used as `Batches` are."""

    def __init__(self, own: Batches, shown: Batches, demonstrations: Demonstrations) -> None:
        self._own, self._shown, self._state = own, shown, demonstrations.state
        self.observed_numbers = own.observed_numbers + shown.observed_numbers

    def draw(self, state: ReplayState, rng: np.random.Generator, updates: int) -> Draws:
        return self._own.draw(state, rng, updates)._replace(shown=self._shown.draw(self._state, rng, updates))

    def gather(self, state: ReplayState, draws: Draws) -> Batch:
        assert draws.shown is not None

        def mixed(*parts: Array) -> Array:
            joined = np.concatenate(by_update(parts, draws.updates), 1)
            return joined.reshape(sum(map(len, parts)), *parts[0].shape[1:])

        batch: Batch = jax.tree.map(
            mixed, self._own.gather(state, draws), self._shown.gather(self._state, draws.shown)
        )
        return batch


def make_batches(
    replay: Replay,
    algorithm: OffPolicyAlgorithm,
    settings: BehaviorSettings,
    signals: Signals,
    hindsight: Hindsight | None,
    shown: Demonstrations | None,
) -> Batches | Mixture:
    hyper, memory = settings.hyperparameters, settings.network_settings.memory
    assert isinstance(hyper, OffPolicyHyperparameters)
    length = memory.sequence_length if memory else 1
    drawn = hyper.batch_size // length
    if not (shown and hyper.demonstrations and hyper.demonstrations.share):
        return Batches(replay, algorithm, settings, signals, hindsight, drawn)
    theirs = max(1, round(hyper.demonstrations.share * drawn))
    return Mixture(
        Batches(replay, algorithm, settings, signals, hindsight, max(1, drawn - theirs)),
        Batches(shown.replay, algorithm, settings, signals, None, theirs, shown.firsts(length)),
        shown,
    )


def sequences_from(
    replay: Replay, state: ReplayState, firsts: Array, length: int, n_step: int, burn_in: int
) -> tuple[Array, Array, History]:
    """Their steps, which of those are no padding, and the history of the next observations."""
    path = replay.walk(state, firsts, length + n_step - 1)
    counts = 1 + np.count_nonzero(np.diff(path), axis=1, keepdims=True)
    pairs = zip(replay.observations(firsts), _each(replay, state, path).next_observations, strict=True)
    observations = tuple([np.concatenate([start[:, None], later], 1) for start, later in pairs])
    places = np.minimum(np.arange(length) + n_step, counts).astype(np.int32)
    before = replay.walk(state, firsts, burn_in + 1, backwards=True)[:, ::-1]
    earlier = replay.observations(before[:, :-1]) if burn_in else ()
    restarts = np.diff(before, prepend=before[:, :1]) == 0
    history = History(observations, places, replay.memory(firsts), earlier, restarts)
    return path[:, :length].ravel(), (np.arange(length) < counts).ravel(), history


def _each(replay: Replay, state: ReplayState, ids: Array) -> Runs:
    """Single steps, whose observations and actions have the ids' two axes."""
    runs = replay.gather(state, ids.ravel(), 1)

    def shaped(*arrays: Array) -> tuple[Array, ...]:
        return tuple([x.reshape(*ids.shape, *x.shape[1:]) for x in arrays])

    return runs._replace(
        observations=shaped(*runs.observations),
        actions=shaped(runs.actions)[0],
        next_observations=shaped(*runs.next_observations),
    )
