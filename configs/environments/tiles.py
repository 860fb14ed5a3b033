"""A guessing game in which most values of the parameters teach nothing."""

from typing import Any

import gymnasium
import numpy as np

SIDE = 8  # tiles along each edge of the corner
CORNER = 0.125
ACTIONS = 4


class Tiles(gymnasium.Env[int, int]):
    """An episode is one guess at the point (`x`, `y`) of the unit square.

    The corner where both are below 0.125 is paved with 64 tiles. Each has one right action, which pays 1,
    and the observation says which tile it is. Where `x` is above 0.5 a coin toss pays 1, whatever the
    action. Nothing else pays.
    """

    def __init__(self) -> None:
        self.x = self.y = 0.0
        self.observation_space = gymnasium.spaces.Discrete(SIDE * SIDE + 1)
        self.action_space = gymnasium.spaces.Discrete(ACTIONS)
        self._answers = np.random.default_rng(0).integers(ACTIONS, size=SIDE * SIDE)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        return self._tile(), {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        tile = self._tile()
        if tile < len(self._answers):
            paid = action == self._answers[tile]
        else:
            paid = self.x > 0.5 and self.np_random.random() < 0.5
        return tile, float(paid), True, False, {}

    def _tile(self) -> int:
        column, row = int(self.x / CORNER * SIDE), int(self.y / CORNER * SIDE)
        return row * SIDE + column if max(column, row) < SIDE else SIDE * SIDE
