"""Scripted players for the board games, to name as `opponents.py:tictactoe_perfect`.

Both games show the mover its own stones in the board's first plane, and its opponent's in the second.
"""

import functools
import random
from collections.abc import Callable, Mapping, Sequence

import numpy as np

Observation = Mapping[str, np.ndarray]
Cells = frozenset[int]

_LINES = ({0, 1, 2}, {3, 4, 5}, {6, 7, 8}, {0, 3, 6}, {1, 4, 7}, {2, 5, 8}, {0, 4, 8}, {2, 4, 6})


def tictactoe_one_ply(observation: Observation) -> int:
    """Wins if it can, else blocks, else plays at random."""
    stones = _stones(observation)
    return _one_ply(_legal(observation), lambda side, cell: _has_three(stones[side] | {cell}))


def tictactoe_perfect(observation: Observation) -> int:
    """Picks at random among the moves that minimax finds best."""
    own, other = _stones(observation)
    values = {cell: -_value(other, own | {cell}) for cell in _legal(observation)}
    return random.choice([cell for cell, value in values.items() if value == max(values.values())])


def connect_four_one_ply(observation: Observation) -> int:
    """Wins if it can, else blocks, else plays at random."""
    board = observation["observation"]
    rows = (board.sum(axis=2) == 0).sum(axis=0) - 1  # where each column's next stone lands; row 0 is the top
    stones = [set(map(tuple, np.argwhere(board[..., side]).tolist())) for side in (0, 1)]
    return _one_ply(
        _legal(observation), lambda side, column: _makes_four(stones[side], int(rows[column]), column)
    )


def _legal(observation: Observation) -> list[int]:
    return [int(move) for move in np.flatnonzero(observation["action_mask"])]


def _one_ply(moves: Sequence[int], wins: Callable[[int, int], bool]) -> int:
    """`wins(side, move)` says whether the move would win for the mover (0), or for its opponent (1)."""
    winning, blocking = ([move for move in moves if wins(side, move)] for side in (0, 1))
    return random.choice(winning or blocking or moves)


def _stones(observation: Observation) -> list[Cells]:
    return [frozenset(np.flatnonzero(observation["observation"][..., side]).tolist()) for side in (0, 1)]


def _has_three(stones: Cells) -> bool:
    return any(line <= stones for line in _LINES)


@functools.cache
def _value(mover: Cells, other: Cells) -> int:
    """The mover's result when both play perfectly: 1, 0 or -1."""
    if _has_three(other):
        return -1
    return max((-_value(other, mover | {cell}) for cell in set(range(9)) - mover - other), default=0)


def _makes_four(stones: set[tuple[int, ...]], row: int, column: int) -> bool:
    def run(down: int, right: int) -> int:
        return next(n for n in range(7) if (row + (n + 1) * down, column + (n + 1) * right) not in stones)

    return any(
        run(down, right) + run(-down, -right) >= 3 for down, right in ((0, 1), (1, 0), (1, 1), (1, -1))
    )
