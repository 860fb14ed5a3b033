"""Tasks that pay only at the goal, which random actions almost never reach. Both have the goal interface."""

import gymnasium as gym
import numpy as np


class GoalTask(gym.Env):
    """Each step costs 1 until the goal is reached, which ends the episode."""

    def __init__(self, space, steps):
        self.observation_space = gym.spaces.Dict(achieved_goal=space, desired_goal=space)
        self.steps = steps

    def compute_reward(self, achieved_goal, desired_goal, info):
        return self.compute_terminated(achieved_goal, desired_goal, info) - 1.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.goal, self.time = self.anywhere(), self.anywhere(), 0
        return self._observe(), {}

    def step(self, action):
        self.place, self.time = self.moved(action), self.time + 1
        reward = float(self.compute_reward(self.place, self.goal, {}))
        success = bool(self.compute_terminated(self.place, self.goal, {}))
        return self._observe(), reward, success, self.time == self.steps, {"is_success": success}

    def _observe(self):
        return {"achieved_goal": self.place.copy(), "desired_goal": self.goal.copy()}


class Drone(GoalTask):
    """Fly to within `tolerance` of a point in a room that is 2 wide, at up to 0.2 a step along each axis."""

    def __init__(self, tolerance=0.05):
        super().__init__(gym.spaces.Box(-1, 1, (3,)), steps=30)
        self.action_space = gym.spaces.Box(-1, 1, (3,))
        self.tolerance = tolerance

    def compute_terminated(self, achieved_goal, desired_goal, info):
        return np.linalg.norm(achieved_goal - desired_goal, axis=-1) < self.tolerance

    def anywhere(self):
        return self.np_random.uniform(-1, 1, 3).astype(np.float32)

    def moved(self, action):
        return np.clip(self.place + 0.2 * action, -1, 1)


class Bits(GoalTask):
    """Flip one bit at a time until all match the goal's (Andrychowicz et al. 2017, section 3.1)."""

    def __init__(self, bits=16):
        super().__init__(gym.spaces.MultiBinary(bits), steps=bits)
        self.action_space = gym.spaces.Discrete(bits)

    def compute_terminated(self, achieved_goal, desired_goal, info):
        return (achieved_goal == desired_goal).all(axis=-1)

    def anywhere(self):
        return self.np_random.integers(2, size=self.action_space.n, dtype=np.int8)

    def moved(self, action):
        return self.place ^ (np.arange(len(self.place)) == action)
