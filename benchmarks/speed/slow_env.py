"""Wrappers that make CartPole slow or informative. Run as a program, it steps in a plain loop."""

import sys
import time
from typing import Any

import gymnasium as gym

from benchmarks.speed.peer import report


class Slow(gym.Wrapper):
    def step(self, action: Any) -> Any:
        end = time.thread_time() + 1e-3
        while time.thread_time() < end:
            pass
        return self.env.step(action)


class Informing(gym.Wrapper):
    def step(self, action: Any) -> Any:
        return *self.env.step(action)[:4], {"cost": 1.5, "stock": 3.0}


def bare_loop(count: int, slow: bool, report_every: int) -> None:
    """Nothing but `env.step` with random actions, and seeded resets."""
    import numpy as np

    envs = [gym.make("CartPole-v1", disable_env_checker=True) for _ in range(count)]
    envs = [Slow(env) for env in envs] if slow else envs
    for seed, env in enumerate(envs):
        env.reset(seed=seed)
    rows = np.random.default_rng(0).integers(0, 2, (1009, count)).tolist()
    for row in range(1, 10**9):
        for env, action in zip(envs, rows[row % len(rows)], strict=True):
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                seed += 1
                env.reset(seed=seed)
        if row * count % report_every == 0:
            report(row * count)


if __name__ == "__main__":
    bare_loop(int(sys.argv[1]), sys.argv[2] == "slow", int(sys.argv[3]))
