"""Hindsight experience replay (Andrychowicz et al. 2017): what was reached stands in for the goal."""

import numpy as np

from etude.core.spaces import Array, Observations
from etude.environments.goals import Goals
from etude.learning.replay import Replay, ReplayState, Runs
from etude.settings.hyperparameters import HindsightSettings


class Hindsight:
    """Only the steps of episodes that have ended get new goals."""

    def __init__(self, settings: HindsightSettings, goals: Goals, replay: Replay) -> None:
        self._strategy, self._share = settings.strategy, settings.goals / (settings.goals + 1)
        self._goals, self._replay = goals, replay
        self._episodes = _Episodes(replay)

    def relabel(self, state: ReplayState, ids: Array, runs: Runs, chances: Array) -> None:
        """Change the goals, rewards and terminations of these steps' runs. `chances` is [batch, 2]."""
        replay, goals = self._replay, self._goals
        is_listed, first, own, stop = self._episodes.around(state, ids)
        if not (rows := np.flatnonzero(is_listed & (chances[:, 0] < self._share))).size:
            return
        reached = self._choose(state, first[rows], own[rows], stop[rows], chances[rows, 1])
        goal = goals.as_desired(replay.gather(state, reached, 1).next_observations[goals.achieved])
        runs.observations[goals.desired][rows] = runs.next_observations[goals.desired][rows] = goal

        length = len(runs.rewards)
        steps = replay.gather(state, replay.walk(state, ids[rows], length).ravel(), 1)
        achieved, desired = steps.next_observations[goals.achieved], goal.repeat(length, 0)
        runs.rewards[:, rows] = goals.rewards(achieved, desired).reshape(-1, length).T
        ended = steps.terminated[0]  # those that the real goal did not end, such as crashes, stay so
        ended[ended] = ~goals.terminated(achieved[ended], steps.observations[goals.desired][ended])
        runs.terminated[:, rows] = (ended | goals.terminated(achieved, desired)).reshape(-1, length).T

    def _choose(self, state: ReplayState, first: Array, own: Array, stop: Array, chances: Array) -> Array:
        """The steps whose outcomes become the goals. The arguments are places in the list of episodes."""
        start = stop - 1 if self._strategy == "final" else own
        if self._strategy == "episode":  # or the future, once replay has dropped the episode's beginning
            start = np.where(self._replay.begins_episode(state, self._episodes.at(first)), first, own)
        return self._episodes.at(start + (chances * (stop - start)).astype(np.int64))

    def observed(self, observations: Observations) -> Observations:
        """For the normalizer, which must know the goals that were reached too: the real ones may not vary."""
        goals, reached = self._goals, list(observations)
        reached[goals.desired] = goals.as_desired(observations[goals.achieved])
        return tuple([np.concatenate(pair) for pair in zip(observations, reached, strict=True)])


class _Episodes:
    """The ids of the episodes that have ended, one after another, so that finding a step is one look-up.

    It follows from replay's links, and so is never saved. It catches up with each state that it is given.
    """

    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        self._finals = self._listed = 0  # how many episodes and steps it has listed
        self._ids = np.zeros(0, np.int64)
        self._spans = np.zeros((0, 4), np.int64)  # for a step: its id, and the three places of `around`

    def around(self, state: ReplayState, ids: Array) -> tuple[Array, Array, Array, Array]:
        """Whether each step is listed, and the places where its episode begins, it lies and that stops."""
        if not len(self._spans):  # only now, since replay may grow as it is loaded
            self._spans = np.full((self._replay.slots, 4), -1)
            # While replay holds a step, it lists only those that it held then and those added since.
            self._ids = np.zeros(2 * self._replay.slots, np.int64)
        if len(lasts := self._replay.last_steps(state, self._finals)):
            self._list(state, lasts)
        self._finals = state.finals
        owners, first, own, stop = self._spans[ids % len(self._spans)].T
        return owners == ids, first, own, stop

    def at(self, places: Array) -> Array:
        return self._ids.take(places % len(self._ids))

    def _list(self, state: ReplayState, ids: Array) -> None:
        found = [(ids, episodes := np.arange(len(ids)))]
        while len(ids):
            earlier = self._replay.walk(state, ids, 2, backwards=True)[:, 1]
            ids, episodes = earlier[earlier != ids], episodes[earlier != ids]
            found.append((ids, episodes))
        ids, episodes = map(np.concatenate, zip(*found, strict=True))
        order = np.lexsort((ids, episodes))
        ids, episodes = ids[order], episodes[order]
        places = (
            episodes.searchsorted(episodes),
            np.arange(len(ids)),
            episodes.searchsorted(episodes, "right"),
        )
        self._spans[ids % len(self._spans)] = np.stack([ids, *(it + self._listed for it in places)], 1)
        self._ids[(self._listed + places[1]) % len(self._ids)] = ids
        self._listed += len(ids)
