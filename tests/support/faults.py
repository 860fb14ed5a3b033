"""Ways to break a run at a chosen step, and wrappers and a callback with state to lose.

A fault is armed through files in the working folder, so a broken run and an unbroken one have the same
settings, and the fault reaches whichever process steps the environment.
"""

import ctypes
import json
import os
import resource
import signal
import time
from pathlib import Path

import gymnasium as gym
import numpy as np


def arm(what, at, times=1, stage="training"):
    """The next `times` environments to take their own `at`-th step do `what`."""
    Path("armed").mkdir(exist_ok=True)
    Path("armed", stage).write_text(json.dumps([what, at]))
    Path("armed", "struck").unlink(missing_ok=True)
    for number in range(times):
        Path("armed", f"shot{number}").touch()


def _take_a_shot():
    for shot in Path("armed").glob("shot*"):
        try:
            shot.rename(Path("armed", "struck"))  # atomic, as workers race for it
            return True
        except FileNotFoundError:
            continue
    return False


class Saboteur(gym.Wrapper):
    def __init__(self, env, stage="training"):
        super().__init__(env)
        plan = Path("armed", stage)
        self.what, self.at = json.loads(plan.read_text()) if plan.exists() else (None, None)
        self.steps = 0

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        self.steps += 1
        match self.what if self.steps == self.at and _take_a_shot() else None:
            case None:
                pass
            case "nan reward":
                reward = float("nan")
            case "huge reward":
                reward = 1e38
            case "infinite observation":
                observation = observation + np.inf
            case "short observation":
                observation = observation[:-1]
            case "exception":
                raise OSError("the simulator's licence has expired")
            case "KeyboardInterrupt":
                raise KeyboardInterrupt
            case "sys.exit":
                raise SystemExit(0)
            case "os._exit":
                os._exit(9)
            case "sleep":
                time.sleep(1000)
            case "chatter":
                while True:
                    print("still here", flush=True)
                    time.sleep(0.001)
            case "stuck in C":  # deaf to Python's signal handlers, though its other threads run
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
                Path("armed", "deaf").touch()
                ctypes.CDLL(None).sleep(1000)
            case "stuck holding the GIL":
                ctypes.PyDLL(None).sleep(1000)
            case "full disk":
                resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))
            case name:
                os.kill(os.getpid(), signal.Signals[name])
        return observation, reward, *rest


class Drift(gym.RewardWrapper):
    """Its rewards depend on every step that it has ever taken, and it does not say so."""

    steps = 0

    def reward(self, reward):
        self.steps += 1
        return reward + self.steps / 1000


class DeclaredDrift(Drift):
    def get_state(self):
        return {"steps": self.steps}

    def set_state(self, state):
        self.steps = state["steps"]


class Odometer:
    """A callback whose state shows in every row."""

    def __init__(self):
        self.state = {"length": 0, "rows": np.zeros(1, int)}

    def on_episode_end(self, episode):
        self.state["length"] += episode.length

    def on_train_result(self, result):
        self.state["rows"] += 1
        result["odometer"] = {"length": self.state["length"], "rows": self.state["rows"][0]}

    def get_state(self):
        return self.state

    def set_state(self, state):
        self.state = state
