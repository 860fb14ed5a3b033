"""Two small games that need credit for what an agent does for its team."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv

ByAgent = dict[str, Any]


class _Game(ParallelEnv):
    """Every agent sees three numbers from 0 to 1, and has two actions."""

    def __init__(self, *agents: str) -> None:
        self.metadata = {"name": type(self).__name__}
        self.possible_agents = list(agents)
        self._spaces = Box(0, 1, (3,)), Discrete(2)

    def observation_space(self, agent: str) -> Box:
        return self._spaces[0]

    def action_space(self, agent: str) -> Discrete:
        return self._spaces[1]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        self.agents, self._time = list(self.possible_agents), 0
        return {agent: self._observe(agent) for agent in self.agents}, {agent: {} for agent in self.agents}

    def _observe(self, agent: str) -> np.ndarray:
        raise NotImplementedError

    def _told(self, rewards: ByAgent, ended: list[str], info: ByAgent) -> tuple[ByAgent, ...]:
        agents, self.agents = self.agents, [agent for agent in self.agents if agent not in ended]
        return (
            {agent: self._observe(agent) for agent in agents},
            {agent: rewards.get(agent, 0.0) for agent in agents},
            {agent: agent in ended for agent in agents},
            dict.fromkeys(agents, False),
            dict.fromkeys(agents, info),
        )


class Commons(_Game):
    """For five steps, each of three agents keeps 0.1 (action 0), or gives 0.1 to each of the others.

    If all keep, each earns 0.5. If all give, each earns 1.
    """

    def __init__(self) -> None:
        super().__init__("villager_0", "villager_1", "villager_2")

    def step(self, actions: ByAgent) -> tuple[ByAgent, ...]:
        self._time += 1
        gifts = sum(actions.values())
        rewards = {agent: 0.1 * (1 - gave) + 0.1 * (gifts - gave) for agent, gave in actions.items()}
        return self._told(rewards, self.agents if self._time == 5 else [], {})

    def _observe(self, agent: str) -> np.ndarray:
        return np.array([self._time / 5, 0, 0], np.float32)


class Courier(_Game):
    """The courier sees a bit, answers once, and leaves. After step 4, the team gets 1 if the answer matched.

    Only its mate is there to be paid, and nothing that the mate does matters. Chance earns 0.5.
    """

    def __init__(self) -> None:
        super().__init__("courier", "mate")

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        self._bit, self._matched = int(np.random.default_rng(seed).integers(2)), False
        return super().reset(seed, options)

    def step(self, actions: ByAgent) -> tuple[ByAgent, ...]:
        self._time += 1
        if "courier" in actions:
            self._matched = actions["courier"] == self._bit
        is_over = self._time == 4
        return self._told(
            {}, self.agents if is_over else ["courier"], {"group_reward": is_over * self._matched}
        )

    def _observe(self, agent: str) -> np.ndarray:
        seen = [1, self._bit] if agent == "courier" else [0, self._matched]
        return np.array([self._time / 4, *seen], np.float32)
