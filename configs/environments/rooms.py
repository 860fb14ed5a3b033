"""A task whose only reward is too unlikely to find by chance."""

import gymnasium as gym

RIGHT_DOORS = 2, 0, 3, 1, 1, 3, 0, 2, 3, 0, 1, 2


class Rooms(gym.Env):
    """Twelve rooms in a row have four doors each. One leads on; the others lead outside, and end the episode.

    Leaving the last room by its right door pays 1, which a random policy does once in 17 million episodes.
    The observation is the number of the room, and outside looks like the first.

    With `forgiving`, a wrong door leads back to the first room instead, so no ending tells the doors apart.
    """

    def __init__(self, forgiving=False):
        self.forgiving = forgiving
        self.observation_space = gym.spaces.Discrete(len(RIGHT_DOORS) + 1)
        self.action_space = gym.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.room = 0
        return self.room, {}

    def step(self, action):
        self.room = self.room + 1 if action == RIGHT_DOORS[self.room] else 0
        arrived = self.room == len(RIGHT_DOORS)
        return self.room, float(arrived), arrived or not (self.room or self.forgiving), False, {}
