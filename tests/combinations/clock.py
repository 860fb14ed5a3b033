import gymnasium as gym
import numpy as np


class Clock(gym.Env):
    observation_space = gym.spaces.Box(1e9, 1e9 + 100, (1,), np.float64)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return np.array([1e9 + 1]), {}
