"""Environments with images and masks, which raise if they are used wrongly."""

import gymnasium as gym
import numpy as np

from tests.support.running import ROOT

CUE = f"{ROOT}/configs/environments/cue.py:Cue"
BITS, DRONE = (f"{ROOT}/configs/environments/goals.py:{name}" for name in ("Bits", "Drone"))


class Lamp(gym.Env):
    """A picture is lit on its left or on its right, and naming the side pays 1. Episodes last five steps.

    With `vector`, a Dict also holds a sign that swaps the answer, so that both parts are needed.
    """

    def __init__(self, shape=(20, 20, 3), dtype="uint8", width_axis=1, vector=False, continuous=False):
        self.brightest = 255 if dtype == "uint8" else 1
        self.picture = gym.spaces.Box(0, self.brightest, tuple(shape), dtype)
        self.width_axis, self.vector, self.continuous = width_axis, vector, continuous
        both = gym.spaces.Dict(camera=self.picture, sign=gym.spaces.Box(-1, 1, (1,)))
        self.observation_space = both if vector else self.picture
        self.action_space = gym.spaces.Box(-1, 1, (1,)) if continuous else gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self._observe(), {}

    def step(self, action):
        side = action[0] > 0 if self.continuous else action
        reward = float(side == self.answer)
        self.time += 1
        return self._observe(), reward, False, self.time == 5, {}

    def _observe(self):
        side, swapped = self.np_random.integers(2, size=2)
        image = np.zeros(self.picture.shape, self.picture.dtype)
        np.array_split(image, 2, self.width_axis)[side][...] = self.brightest
        self.answer = side ^ swapped if self.vector else side
        return {"camera": image, "sign": np.float32([2 * swapped - 1])} if self.vector else image


class Doors(gym.Env):
    """Each step locks doors at random, unseen, and counts the tries at locked ones. Higher doors pay more.

    `source` is where the mask is given: "info", "method" or, as a control, "nowhere".
    """

    def __init__(self, source="info", branches=None):
        self.source, self.sizes = source, branches or [4]
        self.observation_space = gym.spaces.Box(0, 1, (1,))
        self.action_space = gym.spaces.MultiDiscrete(branches) if branches else gym.spaces.Discrete(4)
        if source == "method":
            self.action_masks = lambda: np.concatenate(self.open).tolist()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = self.forbidden = 0
        return self._observe()

    def step(self, action):
        doors = np.atleast_1d(action)
        self.forbidden += sum(not branch[door] for branch, door in zip(self.open, doors, strict=True))
        self.time += 1
        observation, info = self._observe()
        return observation, float(doors.mean()), self.time == 4, False, info | {"forbidden": self.forbidden}

    def _observe(self):
        self.open = tuple((self.np_random.permutation(size) < size // 2).astype("i1") for size in self.sizes)
        mask = self.open if len(self.open) > 1 else self.open[0]
        return np.float32([self.time / 4]), {"action_mask": mask} if self.source == "info" else {}


class Temptation(gym.Env):
    """A hall leads to a room where action 0 pays 1 and action 1 pays 10.

    Episodes that start in the room may take either. Coming from the hall, action 1 is forbidden, so the
    hall is worth gamma times 1, unless a target ignores the mask.
    """

    observation_space = gym.spaces.Discrete(2)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, masked=True):
        self.masked = masked

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stage = int(self.np_random.integers(2))
        return self.stage, {"action_mask": [1, 1]}

    def step(self, action):
        if self.stage == 1:
            return 1, 10.0 if action else 1.0, True, False, {"action_mask": [0, 0]}
        self.stage = 1
        return 1, 0.0, False, False, {"action_mask": [1, not self.masked]}


class Interrupt:
    """Presses Ctrl-C in the middle of a run."""

    def __init__(self, steps):
        self.steps = steps

    def on_result_logged(self, result):
        if result["timesteps_total"] == self.steps:
            raise KeyboardInterrupt
