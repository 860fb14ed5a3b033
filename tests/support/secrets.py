"""One-step episodes whose reward only a privileged critic can predict."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete


class Secret(gymnasium.Env):
    """It pays `observation["luck"]`, which is -1 or 1, or with `lucky` off the parameter `wage`."""

    observation_space = Dict(luck=Box(-1, 1, (1,)), weather=Box(0, 9, (2,)))
    action_space = Discrete(3)

    def __init__(self, lucky=True):
        self.lucky, self.wage, self.name = lucky, 0.0, ""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        luck, weather = self.np_random.choice([-1, 1], 1), self.np_random.uniform(0, 9, 2)
        self.seen = {"luck": np.float32(luck), "weather": np.float32(weather)}
        return self.seen, {}

    def step(self, action):
        return self.seen, self.seen["luck"][0] if self.lucky else (self.wage - 500) / 100, True, False, {}


def blind():
    return gymnasium.wrappers.FilterObservation(Secret(), ["weather"])
