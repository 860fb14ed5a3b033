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

    def __init__(
        self,
        behavior: str,
        teams: Sequence[int],
        games: int,
        learner: Acting,
        snapshot: Callable[[int], Acting],
    ) -> None:
        """`teams` holds the team of each of the behavior's seats in a game."""
        self.learning = np.ones(games * len(teams), bool)  # by lane; it changes as games begin
        self._numbers = np.full(len(self.learning), _LEARNER)  # of the snapshots
        self._behavior = behavior
        self._teams = np.array(teams)
        self._player = cache(lambda number: learner if number == _LEARNER else snapshot(number))

    def seat(self, index: int, pairing: Pairing | None) -> None:
        """For the game that is now in this environment."""
        assert pairing is not None
        lanes = slice(index * len(self._teams), (index + 1) * len(self._teams))
        self.learning[lanes] = self._teams == pairing.team
        self._numbers[lanes] = np.where(self.learning[lanes], _LEARNER, pairing.opponents[self._behavior])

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
