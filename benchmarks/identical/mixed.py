"""An environment with a Dict observation, hybrid actions, a mask and `info`."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete


class Mixed(gym.Env):
    observation_space = Dict(place=Box(-9, 9, (2,)), gear=Discrete(3))
    action_space = Dict(push=Box(-1, 2, (2,)), levers=MultiDiscrete([3, 2]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.gear = self.np_random.uniform(-1, 1, 2), 0
        return self._seen()

    def step(self, action):
        self.gear = int(action["levers"][0])
        self.place = self.place + 0.3 * action["push"] * (action["levers"][1] * 2 - 1)
        distance = float(np.abs(self.place).max())
        observation, info = self._seen()
        return observation, 1 - distance, distance > 1.5, False, info | {"distance": distance}

    def _seen(self):
        mask = np.arange(5) != self.gear
        return {"place": self.place.astype(np.float32), "gear": self.gear}, {"action_mask": mask}
