"""Tiny environments whose right answers are known, and callbacks that show what they were given."""

import json
import os
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces

import etude


class Probe(gym.Env):
    """Observes one number. A subclass says where an episode starts and what each step brings."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))
    action_space = spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.start()
        return np.array([self.x], np.float32), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.x, reward, terminated = self.move(action)
        return np.array([self.x], np.float32), reward, terminated, False, {}

    def start(self):
        return 0

    def coin(self):
        return self.np_random.choice([-1, 1])


class OneStep(Probe):
    def move(self, action):
        return 0, 1.0, True


class PaysItsObservation(Probe):
    start = Probe.coin

    def move(self, action):
        return self.x, self.x, True


class TwoSteps(Probe):
    def move(self, action):
        return 1, self.x, self.x == 1


class Endless(Probe):
    """From 0 it goes to 1 for nothing, and then earns 1 a step for ever."""

    def move(self, action):
        return 1, self.x, False


class Bandit(Probe):
    """The best action is 5, or with `contextual` 5 plus the observation. Both kinds of range are lopsided."""

    def __init__(self, kind, contextual=False):
        arms, lever = spaces.Discrete(4, start=4), spaces.Box(3, 11, (1,))
        self.action_space = {"discrete": arms, "continuous": lever, "mixed": spaces.Tuple([arms, lever])}[
            kind
        ]
        self.contextual = contextual

    def start(self):
        return self.coin() if self.contextual else 0

    def move(self, action):
        return (
            self.x,
            -float(np.abs(np.hstack([action] if np.isscalar(action) else action) - 5 - self.x).sum()),
            True,
        )


class Counting(gym.Env):
    """Observes (episode's seed, step), pays the step's number, and ends after 1 to 5 steps either way."""

    observation_space = spaces.Box(0, np.inf, (2,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.name = seed % 1_000_003
        self.observation = np.array([self.name, 0], np.float32)  # reused, as many environments do
        return self.observation, {}

    def step(self, action):
        self.observation[1] += 1
        step = int(self.observation[1])
        over = step == self.length(self.name)
        return (
            self.observation,
            step,
            over and self.terminates(self.name),
            over and not self.terminates(self.name),
            {},
        )

    @staticmethod
    def length(name):
        return name % 5 + 1

    @staticmethod
    def terminates(name):
        return name % 2 == 0


class Recording(Probe):
    """Lasts three steps, pays 1 for each, and appends to a file what each reset receives."""

    action_space = spaces.Discrete(2)

    def __init__(self, path="resets.jsonl", length=3):
        self.path, self.length, self.level = Path(path), length, None

    def reset(self, *, seed=None, options=None):
        with self.path.open("a") as file:
            print(json.dumps({"seed": seed, "options": options, "level": self.level}), file=file)
        return super().reset(seed=seed)

    def step(self, action):
        observation, reward, terminated, truncated, _ = super().step(action)
        return observation, reward, terminated, truncated, {"success": np.True_, "note": "text"}

    def move(self, action):
        return self.x + 1, 1.0, self.x + 1 == self.length


class Chatty(OneStep):
    def start(self):
        print("from Python")
        os.write(1, b"from C\n")
        return 0


_SPACES = {
    "box": spaces.Box(np.array([-3, 0.1]), np.array([7, 0.3]), dtype=np.float64),
    "unbounded": spaces.Box(np.array([-np.inf, 0], np.float32), np.array([np.inf, np.inf], np.float32)),
    "matrix": spaces.Box(-2, 2, (2, 3)),
    "scalar": spaces.Box(1, 2, ()),
    "whole": spaces.Box(-4, 9, (2,), np.int32),
    "discrete": spaces.Discrete(3, start=-7),
    "multi_discrete": spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[1, 0], [-1, 5]]),
    "multi_binary": spaces.MultiBinary([2, 2]),
}
_SPACES["nested"] = spaces.Dict(z=spaces.Tuple(list(_SPACES.values())), a=spaces.Dict(b=spaces.Discrete(2)))
_SPACES["text"] = spaces.Dict(words=spaces.Text(4), x=spaces.Discrete(2))
_SPACES["sequence"] = spaces.Sequence(spaces.Discrete(2))


class AnySpaces(gym.Env):
    def __init__(self, observe, act):
        self.observation_space, self.action_space = _SPACES[observe], _SPACES[act]

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        return self.observation_space.sample(), 0.0, False, False, {}


class Collect(etude.Callback):
    def __init__(self):
        self.episodes = []

    def on_episode_end(self, episode):
        self.episodes.append(episode)


class AddsKeys(etude.Callback):
    def __init__(self, late_at=512):
        self.late_at = late_at

    def on_train_result(self, result):
        result["mine"] = {"double": np.int64(2 * result["timesteps_total"]), "bad": np.float32("nan")}
        result["episode_len_mean"] = 7.0
        if result["timesteps_total"] >= self.late_at:
            result["late"] = 1.5


class WaitsForFile(etude.Callback):
    """Holds the run at its second result until the file `go` exists."""

    def on_train_result(self, result):
        import time

        while result["timesteps_total"] > 256 and not Path("go").exists():
            time.sleep(0.02)


class Careless(Probe):
    """Returns `value` from every step, whatever its space, and fails to close."""

    def __init__(self, space, value=0, size=0):
        assert size < 0.99
        self.observation_space = {"bytes": spaces.Box(0, 255, (), np.uint8), "choice": spaces.Discrete(3)}[
            space
        ]
        self.value = float(value)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return self.value, 0.0, True, False, {}

    def close(self):
        raise AttributeError("no window")


def mountain_car():
    return gym.make("MountainCar-v0")


class Gamble(Probe):
    """Action 0 pays `prize` with this chance, and action 1 always pays `sure`."""

    action_space = spaces.Discrete(2)

    def __init__(self, prize, chance, sure):
        self.prize, self.chance, self.sure = prize, chance, sure

    def move(self, action):
        return 0, self.sure if action else self.prize * float(self.np_random.random() < self.chance), True


class Ends(Probe):
    """One step, from 1 to 1."""

    def start(self):
        return 1

    def move(self, action):
        return 1, 1.0, True
