"""Environments with the habits of ordinary ones."""

import random
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces

SIGNALS = {  # a space, and what it shows for each of two answers
    "plain": (spaces.Box(-1, 1, (4,)), -1, 1),
    "offset": (spaces.Box(-np.inf, np.inf, (4,), np.float64), -3e11, -3e11 + 0.5),
    "counter": (spaces.Box(0, 2**62, (4,), np.int64), 2**40, 2**40 + 3),
    "table": (spaces.Box(0, np.inf, (3, 6, 2)), 900, 901),
}


class Quiz(gym.Env):
    """Five questions, each of which pays 1 for the answer that the observation shows."""

    action_space = spaces.Discrete(2)

    def __init__(self, signal="plain"):
        self.observation_space, *self.shown = SIGNALS[signal]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return self.ask(), {}

    def step(self, action):
        reward, self.age = float(action == self.answer), self.age + 1
        return self.ask(), reward, self.age == 5, False, {}

    def ask(self):
        self.answer = self.draw()
        return np.full(self.observation_space.shape, self.shown[self.answer], self.observation_space.dtype)

    def draw(self):
        return int(self.np_random.integers(2))


class Unseeded(Quiz):
    """Draws from a generator that `reset` does not seed: as it is made, and after each step."""

    def __init__(self, source):
        super().__init__()
        self.source, self.age = source, 0
        self.bonus = random.random() + np.random.random()

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + self.bonus, *rest

    def draw(self):
        if not self.age:
            return 0
        if self.source == "space":
            return int(self.action_space.sample())
        return int((random.gauss(0, 1) if self.source == "random" else np.random.normal()) > 0)


class Statistical(Quiz):
    def draw(self):
        from scipy import stats

        return int(stats.bernoulli.rvs(0.5))


class Mixed(gym.Env):
    """Has every space whose treatment has changed, and reports what it is given."""

    observation_space = spaces.Dict(
        clock=spaces.Box(0, np.inf, (1,), np.float64),
        count=spaces.Box(0, 100, (1,), np.int64),
        table=spaces.Box(-np.inf, np.inf, (2, 3, 2)),
    )
    action_space = spaces.Box(np.float32([-0.25, -np.inf]), np.float32([np.inf, 0.25]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return self.observe(), {}

    def step(self, action):
        self.age += 1
        return self.observe(), float(action[0] - action[1]), self.age == 5, False, {}

    def observe(self):
        table = self.np_random.normal(size=(2, 3, 2)).astype(np.float32)
        return {"clock": np.array([1e5 + self.age]), "count": np.array([self.age]), "table": table}


class Orders(Quiz):
    def __init__(self, low, high, dtype):
        super().__init__()
        self.action_space = spaces.Box(float(low), float(high), (1,), dtype)

    def step(self, action):
        assert self.action_space.contains(action)
        return *super().step(0)[:4], {"order": action}


class Masked(Quiz):
    """Allows only the right answer, and shows nothing else."""

    def __init__(self, where):
        super().__init__()
        self.where = where
        if where == "observation":
            self.observation_space = spaces.Dict(action_mask=spaces.MultiBinary(2), seen=SIGNALS["plain"][0])

    def ask(self):
        self.answer = self.draw()
        mask, seen = np.arange(2) == self.answer, np.zeros(4, np.float32)
        if self.where == "observation":
            return {"action_mask": mask, "seen": seen}
        self.action_masks = mask
        return seen


class Sloppy(Quiz):
    def __init__(self, slip=None):
        super().__init__()
        self.slip = slip

    def step(self, action):
        observation, reward, over, _, info = super().step(action)
        return {
            None: (observation, reward, over, False, info),
            "nothing at the end": (None if over else observation, reward, over, False, None),
            "nothing at the limit": (None if over else observation, reward, False, over, info),
            "four values": (observation, reward, over, info),
            "two rewards": (observation, [1, 2], over, False, info),
            "no way out": (observation, reward, over, False, {"action_mask": [0, 0]}),
        }[self.slip]

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0], {"action_mask": [1, 1]}


class Limited(Quiz):
    def __init__(self, max_episode_steps=2):
        super().__init__()
        self.limit = max_episode_steps

    def step(self, action):
        return *super().step(action)[:2], False, self.age == self.limit, {}


gym.register("OrdinaryLimited-v0", Limited)


class Searchable(Quiz):
    def get_state(self):
        return self, self.age

    def set_state(self, state):
        raise AssertionError("this is for a tree search")


class Exclusive(Quiz):
    """Holds a file, from its making or from its first reset, that no other copy may hold."""

    def __init__(self, when):
        super().__init__()
        self.holds = False
        if when == "made":
            self.connect()

    def connect(self):
        if not self.holds:
            Path("in use").touch(exist_ok=False)
            self.holds = True

    def reset(self, *, seed=None, options=None):
        self.connect()
        return super().reset(seed=seed)

    def close(self):
        if self.holds:
            Path("in use").unlink()
            self.holds = False


class OneWorld(Quiz):
    """All copies have one age."""

    @property
    def age(self):
        return WORLD[0]

    @age.setter
    def age(self, age):
        WORLD[0] = age


WORLD = [0]
THE_ONE = Quiz()


def the_one():
    return THE_ONE


class Reporting(Quiz):
    """Every fourth episode of a copy is won, and says so. Each also has keys of its own, if asked."""

    def __init__(self, ids=0):
        super().__init__()
        self.ids, self.episodes, self.parts = ids, 0, {"age": np.zeros(1), "seen": []}

    def reset(self, *, seed=None, options=None):
        self.seed, self.episodes = seed, self.episodes + 1
        self.parts["age"][0] = 0
        self.parts["seen"].clear()
        return super().reset(seed=seed)

    def step(self, action):
        *result, info = super().step(action)
        self.parts["age"] += 1
        self.parts["seen"].append(self.age)
        info = {f"{self.seed}-{n}": 1 for n in range(self.ids)} | {"parts": self.parts, "hash": 10**400}
        return *result, info | ({} if self.episodes % 4 else {"won": np.array([True]), "prize": 8})

    def get_state(self):
        return self.episodes

    def set_state(self, state):
        self.episodes = state


class Tunable(Quiz):
    def __init__(self, fee=1.0):
        super().__init__()
        self.fee, self.tip, self.tax, self.toll = fee, 1.0, 1.0, 1.0
        self.config = {"rent": 1.0, "wage": 1.0}
        self.extra = lambda: self.toll
        self._derive()

    def _derive(self):
        self.costs = self.fee + self.tax + self.config["rent"]

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + _income(self) + self.extra() - self.costs, *rest


def _income(env):
    return env.tip + env.config["wage"]
