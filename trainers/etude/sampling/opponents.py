"""Self-play in the stepping loop: which lanes learn, and which snapshot acts in each of the others."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from etude.core.episode import Pairing
from etude.core.spaces import Array, Observations
from etude.sampling.acting import Acting

_LEARNER = -1


class SelfPlayActing:
    """An `Acting` that asks each lane's own player. It lasts for one sample."""

    def __init__(self, behavior: str, lanes: int, learner: Acting, snapshot: Callable[[int], Acting]) -> None:
        self.learning = np.ones(lanes, bool)  # it changes as games begin
        self._numbers = np.full(lanes, _LEARNER)  # of the snapshots
        self._behavior = behavior
        self._player = cache(lambda number: learner if number == _LEARNER else snapshot(number))

    def seat(self, lanes: slice | int, teams: Sequence[int] | int, pairing: Pairing | None) -> None:
        """For the game that is now in these lanes, which are on these teams."""
        assert pairing is not None
        self.learning[lanes] = np.equal(teams, pairing.team)
        self._numbers[lanes] = np.where(self.learning[lanes], _LEARNER, pairing.opponent(self._behavior))

    def __call__(
        self, observations: Observations, memory: Array, lengths: Array, lanes: Array | None = None
    ) -> tuple[Array, Array]:
        assert lanes is not None
        numbers, rows, answers = self._numbers[lanes], [], []
        for number in sorted(set(numbers.tolist())):
            rows.append(own := np.flatnonzero(numbers == number))
            seen = tuple([leaf[own] for leaf in observations])
            answers.append(self._player(number)(seen, memory[own], lengths, lanes[own]))
        order = np.concatenate(rows).argsort()
        actions, memories = zip(*answers, strict=True)
        return np.concatenate(actions)[order], np.concatenate(memories)[order]
