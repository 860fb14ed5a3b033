"""A game that costs little, for any number of agents. Each lives for 16 steps, and is paid its action."""

from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

LIFE = 16
OBSERVATIONS, ACTIONS = spaces.Box(0, LIFE, (8,)), spaces.Discrete(2)


class Crowd(ParallelEnv):
    def __init__(self, agents: int) -> None:
        self.metadata, self.possible_agents = {}, [f"agent_{n}" for n in range(agents)]

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return OBSERVATIONS

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return ACTIONS

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        self.agents, self.time = list(self.possible_agents), 0
        return self._observe(), {it: {} for it in self.agents}

    def step(self, actions: Any) -> Any:
        self.time += 1
        seen, is_over = self._observe(), self.time == LIFE
        if is_over:
            self.agents = []
        rewards = {it: float(action) for it, action in actions.items()}
        return (
            seen,
            rewards,
            dict.fromkeys(seen, is_over),
            dict.fromkeys(seen, False),
            {it: {} for it in seen},
        )

    def _observe(self) -> dict[str, Any]:
        return dict.fromkeys(self.agents, np.full(8, self.time, np.float32))
