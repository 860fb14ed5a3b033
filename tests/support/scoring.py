"""Environments whose scores say how they were set up, and policies that need no training."""

import os
import random
import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

import gymnasium as gym
import numpy as np
from click.testing import CliRunner
from gymnasium import spaces

from etude.environments.lanes import EpisodeStart
from etude.environments.making import EnvConfig
from etude.environments.probing import probe
from etude.inference.saved import SavedBehavior, SavedPolicy
from etude.networks.actor import Actor
from etude.networks.initializer import Initializer
from etude.networks.normalizer import Moments
from etude.runs.checkpoints import write_checkpoint
from etude.runs.folder import RunFolder
from etude.settings import for_training, load
from etude_cli import console, main

HEADS = {"ppo": "gaussian", "sac": "squashed", "dqn": "greedy", "poca": "gaussian", "tqc": "squashed"}


class Paying(gym.Env):
    """Pays `wage * hours + bonus` after `steps` steps. With CartPole's spaces, it shares compiled code."""

    observation_space = spaces.Box(-np.inf, np.inf, (4,))
    action_space = spaces.Discrete(2)

    def __init__(self, bonus=0.0, steps=4, noisy=False):
        self.wage, self.hours, self.bonus, self.steps, self.noisy = 1.0, 2.0, bonus, steps, noisy

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if self.noisy:
            print("from Python")
            os.write(1, b"from C\n")
        self.seed, self.age = seed, 0
        return self.observe(), {}

    def step(self, action):
        self.age += 1
        over, pay = self.age == self.steps, self.wage * self.hours + self.bonus
        return self.observe(), pay * over, over, False, {"success": pay > 3, "seed": self.seed}

    def observe(self):
        return self.np_random.normal(size=4).astype(np.float32)


class OldFashioned(Paying):
    """Seeds the global generators, and draws from them."""

    def reset(self, *, seed=None, options=None):
        random.seed(seed)
        np.random.seed(seed)
        return super().reset(seed=seed)

    def observe(self):
        return (np.random.normal(size=4) + random.random()).astype(np.float32)


class Wrapping(Paying):
    """Its `info` is nested, and holds arrays where plain values would do."""

    def step(self, action):
        *outcome, info = super().step(action)
        paid = info["success"]
        return *outcome, {"paid": np.array(paid), "task": {"failed": not paid, "hours": np.array(self.hours)}}


class Drawn(Paying):
    """Its picture has odd sides, grows with `hours`, and brightens with each step."""

    def __init__(self, render_mode=None, blank=False):
        super().__init__()
        self.metadata = {"render_fps": 10}
        self.blank = blank

    def render(self):
        return None if self.blank else np.full((15, 11 + 2 * int(self.hours), 3), 50 * self.age, np.uint8)


def _box(low, high, *shape, dtype=np.float32):
    return spaces.Box(*(np.full(shape or np.shape(end), end, dtype) for end in (low, high)), dtype=dtype)


OBSERVATIONS = {
    "vector": _box(-np.inf, np.inf, 5),
    "scalar": spaces.Box(-np.inf, np.inf, ()),
    "matrix": _box(-np.inf, np.inf, 2, 3, dtype=np.float64),
    "discrete": spaces.Discrete(7, start=-2),
    "multi_discrete": spaces.MultiDiscrete([[2, 3], [4, 5]], start=[[0, 1], [-1, 0]]),
    "multi_binary": spaces.MultiBinary(6),
    "image": _box(0, 255, 36, 37, 3, dtype=np.uint8),
    "small_image": _box(0, 255, 15, 16, 2, dtype=np.uint8),
    "board": _box(0, 1, 6, 5, 2),
    "channels_first": _box(0, 1, 2, 20, 21),
    "gray": _box(0, 255, 20, 22, dtype=np.uint8),
    "stacked": _box(0, 255, 2, 20, 20, 3, dtype=np.uint8),
    "nested": spaces.Dict(
        eye=_box(0, 255, 20, 20, 1, dtype=np.uint8),
        body=spaces.Tuple([_box(-np.inf, np.inf, 3), spaces.Discrete(3), _box(0, 1, 2, dtype=bool)]),
    ),
}
ACTIONS = {
    "discrete": spaces.Discrete(4, start=-1),
    "multi_discrete": spaces.MultiDiscrete([2, 3, 4], start=[0, 5, -2]),
    "multi_binary": spaces.MultiBinary(3),
    "box": _box([-2, 0, 3], [2, 0.5, 5]),
    "scalar": spaces.Box(-1, 1, ()),
    "matrix": _box(-1, 1, 2, 2, dtype=np.float64),
    "open": _box([-np.inf, 0, -1], [np.inf, np.inf, 1]),
    "whole": _box(-3, 4, 2, dtype=np.int32),
    "nested": spaces.Dict(
        fire=spaces.Discrete(3), move=spaces.Tuple([_box(-2, 1, 2), spaces.MultiBinary(2)])
    ),
}


class Shaped(gym.Env):
    """Random observations in any of the spaces above."""

    def __init__(self, observe, act, choices=0):
        self.observation_space, self.action_space = OBSERVATIONS[observe], ACTIONS[act]
        self.info = {"action_mask": np.ones(choices, bool)} if choices else {}

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), self.info

    def step(self, action):
        return self.observation_space.sample(), 1.0, False, False, self.info


def untrained(config):
    """A saved policy with random weights, large enough that its actions depend on what it observes."""
    settings = for_training(load(config), None)
    ((name, behavior),) = settings.behaviors.items()
    found = probe(EnvConfig.of(settings), EpisodeStart(0, {}), {name: None})[0].spaces[name]
    head = "dueling" if getattr(behavior.hyperparameters, "dueling", False) else HEADS[behavior.trainer_type]
    actor = Actor(found, behavior.network_settings, head)
    rng = np.random.default_rng(0)
    size = sum(part.size for part in found.observations if part.kind == "continuous")
    layers = Initializer(1, "lecun", Moments(1, rng.normal(size=size), rng.uniform(0.5, 2, size)).weights())
    actor.act(layers, found.empty_observations(1), actor.blank_memory(1), None)
    for key, array in layers.weights.items():
        if key.endswith(("/bias", "/log_std", "/norm/scale")):
            array += rng.normal(0, 0.1, array.shape)
        elif key.startswith(("actor/mean/", "actor/logits/", "actor/value/")):
            array *= 100
    return SavedPolicy(settings, {name: SavedBehavior(100, actor, layers.weights)}, name)


def at_step(saved, steps):
    return replace(saved, behaviors={saved.name: saved.behaviors[saved.name]._replace(steps=steps)})


def as_run(saved, path="results/a"):
    folder = RunFolder(Path(path).absolute())
    folder.logs.mkdir(parents=True, exist_ok=True)
    write_checkpoint(folder, saved.steps, saved.to_data(folder.path), None)
    return folder.path


def invoke(*arguments, status=0, **options):
    """Run `etude` in this process, whose own standard output must stay where it is."""
    with mock.patch.object(console, "reserve_stdout", lambda: sys.stdout):
        result = CliRunner().invoke(main.etude, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == status, result.stderr
    return result
