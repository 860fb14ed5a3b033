"""Environments with no reward and episodes of fixed length, and teachers with habits."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Line(gym.Env):
    """A walk of ten steps between -1 and 1. With `discrete`, the moves are left, none and right."""

    observation_space = spaces.Box(-1, 1, (1,))

    def __init__(self, discrete=False):
        self.action_space = spaces.Discrete(3, start=-1) if discrete else spaces.Box(-4, 4, (1,))
        self.pace = 0.25 if discrete else 0.1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.steps = self.np_random.uniform(-0.2, 0.2), 0
        return np.float32([self.place]), {}

    def step(self, action):
        self.place, self.steps = np.clip(self.place + self.pace * np.sum(action), -1, 1), self.steps + 1
        return np.float32([self.place]), 0.0, False, self.steps == 10, {"place": self.place}


def left(observation):
    return -1


def right(observation):
    return 1


def gently_left(observation):
    return [-0.8]


def gently_right(observation):
    return [0.8]


class Riddle(gym.Env):
    """Every kind of part at once. A picture shows the answer at the first of three steps, and never again."""

    observation_space = spaces.Dict(eye=spaces.Box(0, 255, (32, 32, 3), np.uint8), clock=spaces.Discrete(4))
    action_space = spaces.Dict(say=spaces.Discrete(3), lean=spaces.Box(0, 10, (1,), np.float64))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.answer, self.steps = int(self.np_random.integers(2)), 0
        return self.observe()

    def step(self, action):
        self.steps += 1
        observation, info = self.observe()
        is_right = action["say"] == self.answer and abs(action["lean"][0] - 3 - 4 * self.answer) < 1
        return observation, 0.0, self.steps == 3, False, info | {"right": is_right}

    def observe(self):
        eye = self.np_random.integers(0, 30, (32, 32, 3), np.uint8)
        eye[:, :, self.answer] += np.uint8(200 * (self.steps == 0))
        return {"eye": eye, "clock": self.steps}, {"action_mask": np.array([1, 1, self.steps % 2], bool)}


class Solver:
    def act(self, observation):
        if observation["clock"] == 0:
            self.answer = int(observation["eye"].mean((0, 1)).argmax())
        return {"say": self.answer, "lean": [3 + 4 * self.answer]}
