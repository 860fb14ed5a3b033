"""Environments with the goal interface, of each kind."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

_PLACE = spaces.Box(-np.inf, np.inf, (1,))
SPACE = spaces.Dict(achieved_goal=_PLACE, desired_goal=_PLACE, observation=_PLACE)


class Road(gym.Env):
    """Counts from 0 to 6, and then crashes; its `observation` names the episode. The real goal is 3 or 100.

    A step pays 10 * achieved + desired, so a reward says which goal it was computed for.
    """

    observation_space, action_space = SPACE, spaces.Discrete(2)

    def __init__(self, toll=0.0, wind=0.0):
        self.toll, self.wind = toll, wind

    def compute_reward(self, achieved_goal, desired_goal, info):
        return (10 * achieved_goal + desired_goal)[..., 0] - self.toll

    def compute_terminated(self, achieved_goal, desired_goal, info):
        return (achieved_goal == desired_goal)[..., 0]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.name, self.place = self.np_random.integers(10**6), 0
        self.goal = 3 if self.name % 2 else 100
        return self.observe(), {}

    def step(self, action):
        self.place += 1
        return self.observe(), 10.0 * self.place + self.goal, self.place in (6, self.goal), False, {}

    def observe(self):
        values = self.place, self.goal, self.name
        return {key: np.float32([value]) for key, value in zip(SPACE, values, strict=True)}


class OneAtATime(Road):
    """Like Gymnasium-Robotics' mazes, it gives one answer for a whole batch."""

    def compute_terminated(self, achieved_goal, desired_goal, info):
        return bool(np.linalg.norm(achieved_goal - desired_goal) < 0.5)


class NeedsInfo(Road):
    def compute_reward(self, achieved_goal, desired_goal, info):
        return info["distance"]


class Unpaid(gym.Env):
    observation_space, action_space = SPACE, Road.action_space

    def reset(self, *, seed=None, options=None):
        return SPACE.sample(), {}


class Roads(ParallelEnv):
    """Two agents, each on a road of its own, so that one may end before the other."""

    metadata, possible_agents = {}, ("a", "b")
    compute_reward, compute_terminated, toll = Road.compute_reward, Road.compute_terminated, 0

    def observation_space(self, agent):
        return SPACE

    def action_space(self, agent):
        return Road.action_space

    def reset(self, seed=None, options=None):
        self.agents, self.roads = list(self.possible_agents), {"a": Road(), "b": Road()}
        first = {it: self.roads[it].reset(seed=seed + n)[0] for n, it in enumerate(self.agents)}
        return first, {it: {} for it in self.agents}

    def step(self, actions):
        outcomes = {it: self.roads[it].step(actions[it]) for it in self.agents}
        self.agents = [it for it in self.agents if not outcomes[it][2]]
        return tuple({it: outcome[n] for it, outcome in outcomes.items()} for n in range(5))


class PureRoad:
    """For the `jax` backend."""

    observation_space, action_space = SPACE, Road.action_space
    compute_reward, compute_terminated, toll = Road.compute_reward, Road.compute_terminated, 0

    def reset(self, key, params):
        import jax

        name = jax.random.randint(key, (1,), 0, 10**6)
        state = dict(zip(SPACE, (name * 0.0, 100.0 - 97 * (name % 2), name * 1.0), strict=True))
        return state, state

    def step(self, key, state, action, params):
        state = state | {"achieved_goal": state["achieved_goal"] + 1}
        place, goal = state["achieved_goal"][0], state["desired_goal"][0]
        return state, state, 10 * place + goal, (place == 6) | (place == goal)


class ManyRoads(gym.vector.SyncVectorEnv):
    compute_reward, compute_terminated, toll = Road.compute_reward, Road.compute_terminated, 0

    def __init__(self, num_envs):
        super().__init__([Road] * num_envs)
