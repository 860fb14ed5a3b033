"""A game small enough to learn from its pixels in seconds."""

import gymnasium as gym
import numpy as np

SIDE, CELL = 7, 4  # cells, and pixels to a cell


class Catch(gym.Env):
    """A ball falls down a random column. Move the paddle under it, for a reward of 1."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, render_mode=None, ball_color=(255, 160, 0)):
        self.render_mode, self.ball_color = render_mode, ball_color
        self.observation_space = gym.spaces.MultiDiscrete([SIDE] * 3)
        self.action_space = gym.spaces.Discrete(3, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row, self.column, self.paddle = 0, int(self.np_random.integers(SIDE)), SIDE // 2
        return np.array([self.row, self.column, self.paddle]), {}

    def step(self, action):
        self.row += 1
        self.paddle = min(max(self.paddle + action, 0), SIDE - 1)
        landed = self.row == SIDE - 1
        caught = landed and self.paddle == self.column
        return np.array([self.row, self.column, self.paddle]), float(caught), landed, False, {}

    def render(self):
        cells = np.zeros((SIDE, SIDE, 3), np.uint8)
        cells[self.row, self.column] = self.ball_color
        cells[-1, self.paddle] = 255
        return cells.repeat(CELL, axis=0).repeat(CELL, axis=1)
