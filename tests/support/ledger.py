"""An environment whose `info` is easy to add up by hand."""

import gymnasium
import numpy as np


class Ledger(gymnasium.Env):
    """Four steps. `cost` is 1, 2, 3, 4 in one reused array; `fee` and `late` come only in some steps."""

    observation_space = gymnasium.spaces.Box(0, 4, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, odd=None):
        self.odd, self.cost, self.episodes, self.level = odd, np.zeros(1), 0, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day, self.episodes = 0, self.episodes + 1
        return np.zeros(1, np.float32), {"cost": 100.0}

    def get_state(self):
        return self.episodes

    def set_state(self, state):
        self.episodes = state

    def step(self, action):
        self.day += 1
        self.cost[0] = self.day
        info = {"cost": self.cost, "store": {"stock": 10 - self.day + self.level}, "odd": self.odd}
        if self.episodes % 2 and self.day in (1, 3):
            info |= {"fee": 2.0 * self.day, "late": True}
        return np.full(1, self.day, np.float32), 1.0, self.day == 4, False, info
