"""An environment and a callback for sweeps and clusters. The file stands alone, so that it can be copied."""

import os
import time
from pathlib import Path

import gymnasium
import numpy as np


class Lever(gymnasium.Env):
    """Action 1 pays 1 and action 0 nothing, for `length` steps. The spaces are CartPole's shapes."""

    observation_space = gymnasium.spaces.Box(-1, 1, (4,), np.float32)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, length=8, fault=None):
        self.length, self.fault = length, fault

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return self.np_random.uniform(-1, 1, 4).astype(np.float32), {}

    def step(self, action):
        if self.fault == "raise":
            raise RuntimeError("the lever broke")
        if self.fault == "crash":
            print("about to crash", flush=True)
            os._exit(3)
        self.age += 1
        ended = self.age >= self.length and self.fault != "endless"
        return self.np_random.uniform(-1, 1, 4).astype(np.float32), float(action), ended, False, {}


class Gate:
    """Holds a run at its first result from `steps` on, for as long as the file `hold` is in `folder`."""

    def __init__(self, folder, steps):
        self.folder, self.steps = Path(folder), steps

    def on_train_start(self, run):
        self.name = run.path.name
        with (self.folder / "starts").open("a") as file:
            file.write(f"{self.name} {run.checkpoints[-1].name}\n")

    def on_result_logged(self, result):
        while result["timesteps_total"] >= self.steps and self.name in self._held():
            (self.folder / f"held-{self.name}").touch()
            time.sleep(0.05)

    def _held(self):
        try:
            return (self.folder / "hold").read_text()
        except FileNotFoundError:  # it may go at any moment
            return ""
