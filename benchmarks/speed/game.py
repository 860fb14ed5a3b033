"""What sampling simple_spread costs beside a bare loop of random actions. Run it on an idle machine.

python -m benchmarks.speed.game [--rounds 5] [--seconds 3]
"""

import argparse
import importlib
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.speed.timing import timed
from benchmarks.training import LEARN

MODULE, AGENTS, ENVIRONMENTS = "mpe2.simple_spread_v4", 3, 8
TARGET = 1.5


def bare_seconds(seconds: float) -> float:
    """For each step of the game. The actions are drawn beforehand."""
    game = importlib.import_module(MODULE).parallel_env()
    actions = np.random.default_rng(0).integers(5, size=(1000, AGENTS)).tolist()
    game.reset(seed=0)
    steps, began = 0, time.perf_counter()
    while time.perf_counter() < began + seconds:
        game.step(dict(zip(game.agents, actions[steps % len(actions)], strict=True)))
        steps += 1
        if not game.agents:
            game.reset()
    return (time.perf_counter() - began) / steps


def sampling_seconds(trainer: str, seconds: float) -> float:
    """For each step of the game, by the run's own `sample` timer."""
    behavior = {"trainer_type": trainer, "max_steps": 10**9, "summary_freq": 1536}
    behavior["hyperparameters"] = {"buffer_size": 1536, "batch_size": 512, "num_epoch": 1}
    environment = {"env": f"{MODULE}:parallel_env", "num_envs": ENVIRONMENTS, "seed": 1}
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.json")
        config.write_text(json.dumps({"behaviors": {"agent": behavior}, "env_settings": environment}))
        rows = timed([*LEARN, config, "--results-dir", Path(folder, "results"), "--json"], seconds, 1536).rows
    return AGENTS * statistics.fmean(1 / row["timers/sample_throughput"] for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=3, help="to time each for, after its warm-up")
    options, passed = parser.parse_args(), True
    print("| Trainer | Sampling, µs | Bare loop, µs | Ratio | Range |\n" + "|---" * 5 + "|")
    for trainer in ("ppo", "poca"):
        pairs = [
            (sampling_seconds(trainer, options.seconds), bare_seconds(options.seconds))
            for _ in range(options.rounds)
        ]
        ratios = [own / bare for own, bare in pairs]
        own, bare = (1e6 * statistics.median(side) for side in zip(*pairs, strict=True))
        ratio, spread = statistics.median(ratios), f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"| {trainer.upper()} | {own:.0f} | {bare:.0f} | **{ratio:.2f}** | {spread} |", flush=True)
        passed &= ratio <= TARGET
    sys.exit(not passed)


if __name__ == "__main__":
    main()
