"""Scripted players, and environments on which their scores can be worked out by hand."""

import gc
import json
import random
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from tests.support.running import support, tiny
from tests.support.scoring import invoke


class Market(gym.Env):
    """Three days, on each of which a purchase costs `price * amount`, plus the seed as a fixed charge."""

    observation_space = spaces.Box(0, 3, (1,))
    action_space = spaces.Discrete(3)

    def __init__(self, note="fine", prices=None, crash=None, render_mode=None):
        self.price, self.tax, self.note, self.crash, self.render_mode = 1.0, 0.0, note, crash, render_mode

    def reset(self, *, seed=None, options=None):
        self.seed, self.day = seed, 0
        return np.float32([0]), {}

    def step(self, action):
        assert self.seed != self.crash
        if self.render_mode:
            print(f"drawn for a {self.render_mode}")
        self.day += 1
        cost = self.price * action + self.seed + self.tax
        info = {"cost": cost} | ({"fee": 1} if action == 2 else {})
        if self.day == 3:
            info |= {"end": {"note": self.note}} | ({"bought": True} if action else {})
        return np.float32([self.day]), -cost, self.day == 3, False, info


def idle(observation):
    return 0


def one(observation):
    return 1


def by_day(observation):
    return int(observation[0])


def coin(observation):
    return random.randint(0, 1) + np.random.randint(2)


class Later:
    """Buys 1 on each day of its first episode, 2 in its third, and nothing in the others."""

    def __init__(self):
        self.amounts = iter([1, 0, 2, 0])

    def reset(self):
        self.amount = next(self.amounts)

    def act(self, observation):
        return self.amount


class Counting:
    """Its n-th action in an episode is n."""

    def reset(self):
        self.count = -1

    def act(self, observation):
        self.count += 1
        return self.count


class Weighing:
    """Says how much memory the process holds at its 100th and its 1000th step."""

    steps = 0

    def act(self, observation):
        self.steps += 1
        if self.steps in (100, 1000):
            gc.collect()
            print(sys.getallocatedblocks(), "blocks")
        return [0]


class Mirror(gym.Env):
    """Pays 1 for an action that is exactly what `echo` should make of the observation."""

    observation_space = spaces.Dict(
        clock=spaces.Box(0, 2**62, (1,), np.int64),
        eye=spaces.Box(0, 255, (8, 8, 3), np.uint8),
        parts=spaces.Tuple([spaces.Box(-np.inf, np.inf, (2,), np.float64), spaces.Discrete(3, start=5)]),
    )
    action_space = spaces.Dict(
        fine=spaces.Box(0, 10, (2,), np.float64),
        order=spaces.Box(0, 10, (1,)),
        pick=spaces.MultiDiscrete([3, 2], start=[5, -1]),
    )
    seen = {  # noqa: RUF012
        "clock": np.array([2**40 + 1]),
        "eye": np.zeros((8, 8, 3), np.uint8),
        "parts": (np.array([0.1, 1.0]), 6),
    }

    def reset(self, *, seed=None, options=None):
        return self.seen, {}

    def step(self, action):
        given = [action[key].tolist() for key in ("fine", "order", "pick")]
        return self.seen, float(given == [[0.1, 1.0], [1.0], [6, 0]]), True, False, {}


def echo(observation):
    fine, kind = observation["parts"]
    assert type(kind) is int and observation["eye"].dtype == np.uint8
    return {"fine": fine, "order": observation["clock"] - 2**40, "pick": [kind, 0]}


class Gates(Market):
    """Only the day's own number is allowed."""

    def reset(self, **options):
        return super().reset(**options)[0], {"action_mask": [1, 0, 0]}

    def step(self, action):
        *outcome, info = super().step(action)
        return *outcome, info | {"action_mask": np.arange(3) == self.day % 3}


def first_allowed(observation, action_mask):
    return 0 if action_mask is None else np.flatnonzero(action_mask)[0]


def reads_the_cue(observation):
    assert observation["action_mask"].dtype == np.int8
    cue, seat = observation["observation"].astype(int)
    return cue ^ seat


class Crew(ParallelEnv):
    """Two steps. Each member earns the seed and its action at each. From seed 3 on there are four of them."""

    possible_agents = ("a", "b", "c", "=d")
    metadata = {"name": "crew"}  # noqa: RUF012

    def observation_space(self, agent):
        return Market.observation_space

    def action_space(self, agent):
        return Market.action_space

    def reset(self, seed=None, options=None):
        self.seed, self.day, self.agents = seed, 0, list(self.possible_agents[: 4 if seed >= 3 else 2])
        return dict.fromkeys(self.agents, np.float32([0])), {}

    def step(self, actions):
        self.day += 1
        self.agents = self.agents if self.day < 2 else []
        return (
            dict.fromkeys(actions, np.float32([self.day])),
            {agent: self.seed + action for agent, action in actions.items()},
            dict.fromkeys(actions, self.day == 2),
            dict.fromkeys(actions, False),
            {agent: {"who": agent, "day": self.day} for agent in actions},
        )


def market(env="Market", env_kwargs=None, seed=1, **top):
    """A config whose evaluation has the seeds 1, 2 and 3."""
    evaluation = {"seed": 1, "episodes": 3} | top.pop("evaluation", {})
    own = {"env_kwargs": env_kwargs, "seed": seed}
    return tiny(env=support(f"players.py:{env}"), env_settings=own, evaluation=evaluation, **top)


def policies(*names):
    """The options that play these scripts of this file, or `random`."""
    return [f"--policy={name if name == 'random' else f'{__name__}:{name}'}" for name in names]


def lines(*arguments):
    return [json.loads(line) for line in invoke("eval", "--json", *arguments).stdout.splitlines()]


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]
