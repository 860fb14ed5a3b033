"""A task that only a policy with memory can solve."""

import gymnasium as gym
import numpy as np


class Cue(gym.Env):
    """One of several lamps lights at the first step. `delay` steps later a bell rings: name that lamp.

    Nothing in between depends on the lamp or on the actions, so without memory the best is a guess.
    """

    def __init__(self, lamps=4, delay=10):
        self.lamps, self.delay = lamps, delay
        self.observation_space = gym.spaces.Box(0, 1, (lamps + 1,), np.float32)
        self.action_space = gym.spaces.Discrete(lamps)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lamp, self.time = int(self.np_random.integers(self.lamps)), 0
        return self._observe(), {}

    def step(self, action):
        asked = self.time == self.delay
        self.time += 1
        return self._observe(), float(asked and action == self.lamp), asked, False, {}

    def _observe(self):
        observation = np.zeros(self.lamps + 1, np.float32)
        observation[self.lamp], observation[-1] = self.time == 0, self.time == self.delay
        return observation
