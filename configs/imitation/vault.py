"""A task whose only reward is too unlikely to find by chance, and in which staying alive earns nothing."""

import gymnasium as gym

RIGHT_DOORS = 2, 0, 3, 1, 1, 3, 0, 2, 3, 0, 1, 2


class Vault(gym.Env):
    """Twelve rooms in a row have four doors each. One leads on, and the others lead back to the first room.

    Every episode has twelve steps, and pays 1 if all were right. The observation is the number of the room.
    """

    def __init__(self):
        self.observation_space = gym.spaces.Discrete(len(RIGHT_DOORS) + 1)
        self.action_space = gym.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.room = self.steps = 0
        return self.room, {}

    def step(self, action):
        self.room = self.room + 1 if action == RIGHT_DOORS[self.room] else 0
        self.steps += 1
        arrived = self.room == len(RIGHT_DOORS)
        return self.room, float(arrived), arrived, self.steps == len(RIGHT_DOORS) and not arrived, {}
