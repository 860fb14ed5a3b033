"""Train the tuned configs on seeds 11 to 15, and score each final policy on episodes it has never seen.

python -m benchmarks.scores [--jobs N] [--seeds N ...] [NAME ...]

Tune with `--seeds` from 1 to 10, so that the reported seeds have no part in it.
"""

import argparse
import json
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
from threadpoolctl import threadpool_limits

import etude
from benchmarks.training import OUT, ROOT, UNTUNED_SEEDS, train

FIRST_SEED = 10_000


class Task(NamedTuple):
    name: str  # under configs/
    zoo: float | None = None  # RL Zoo's published score
    zoo_steps: int | None = None  # and the steps that it took
    episodes: int = 100
    steps: int | None = None  # in place of the config's, for a control
    seed_count: int | None = None  # only the first few seeds, if a run is slow

    @property
    def run_id(self) -> str:
        return f"{self.name}-{self.steps}" if self.steps else self.name


TASKS = [
    Task("ppo/CartPole", 500.0, 100_000),
    Task("ppo/Pendulum", -172.2, 100_000, 1000),
    Task("ppo/Acrobot", -73.5, 1_000_000),
    Task("ppo/MountainCar", -110.4, 1_000_000),
    Task("ppo/LunarLander", 242.1, 1_000_000),
    Task("ppo/Hopper", 2410.4, 1_000_000),
    Task("ppo/HalfCheetah", 5819.1, 1_000_000),
    Task("sac/Pendulum", -157.0, 20_000, 1000),
    Task("sac/Pendulum", episodes=1000, steps=6000),
    Task("sac/PendulumFewSteps", episodes=1000),
    Task("sac/CartPole"),
    Task("sac/MountainCarContinuous", 94.7, 50_000),
    Task("sac/LunarLanderContinuous", 260.4, 500_000),
    Task("tqc/Pendulum", -151.3, 20_000, 1000),
    Task("tqc/BipedalWalker", 329.8, 500_000, seed_count=3),
    Task("dqn/CartPole", 500.0, 50_000),
    Task("dqn/Acrobot", -76.6, 100_000),
    Task("dqn/MountainCar", -100.8, 120_000),
    Task("dqn/LunarLander", 154.4, 100_000),
]


def score(folder: Path, episodes: int) -> float:
    """Played here with plain Gymnasium, so that the score does not rest on Etude's own evaluation."""
    policy, total = etude.load_policy(folder), 0.0
    with gym.make(etude.Run(folder).settings["env_settings"]["env"]) as env:
        for number in range(episodes):
            observation, _ = env.reset(seed=FIRST_SEED + number)
            over = False
            while not over:
                observation, reward, terminated, truncated, _ = env.step(policy.act(observation))
                total, over = total + float(reward), terminated or truncated
    return total / episodes


def measure(task: Task, seed: int) -> tuple[etude.Run, float]:
    assignments = [f"max_steps={task.steps}"] if task.steps else []
    folder = train(ROOT / "configs" / f"{task.name}.yaml", OUT / "scores", task.run_id, seed, assignments)
    kept = folder / "score.json"
    if not kept.exists():
        kept.write_text(json.dumps(score(folder, task.episodes)))
    value = json.loads(kept.read_text())
    print(f"{task.run_id}, seed {seed}: {value:.1f}", file=sys.stderr)
    return etude.Run(folder), value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these, such as ppo/CartPole")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--seeds", type=int, nargs="+", default=UNTUNED_SEEDS)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {task.name for task in TASKS}:
        parser.error(f"no such config: {', '.join(sorted(unknown))}")
    tasks = [task for name in arguments.names for task in TASKS if task.name == name] or TASKS
    with threadpool_limits(1), ThreadPoolExecutor(arguments.jobs) as pool:
        pending = {
            task: [pool.submit(measure, task, seed) for seed in arguments.seeds[: task.seed_count]]
            for task in tasks
        }
        measured = {task: [future.result() for future in futures] for task, futures in pending.items()}

    seeds = ", ".join(map(str, arguments.seeds))
    print(f"| Config | Steps | Seeds {seeds} | Mean | RL Zoo | Its steps |\n" + "|---" * 6 + "|")
    for task, pairs in measured.items():
        steps, scores = pairs[0][0].results[-1]["timesteps_total"], [value for _, value in pairs]
        mean = statistics.mean(scores)
        cells = [f"`{task.name}`", f"{steps:,}", ", ".join(f"{it:.1f}" for it in scores), f"**{mean:.1f}**"]
        if task.zoo is None or task.zoo_steps is None:
            cells += ["", ""]
        else:
            cells.append(f"{task.zoo:.1f}" + " (missed)" * (round(mean, 1) < task.zoo))
            cells.append(f"{task.zoo_steps:,}" + " (exceeded)" * (steps > task.zoo_steps))
        print(f"| {' | '.join(cells)} |")
    if not arguments.names and arguments.seeds == UNTUNED_SEEDS:
        from benchmarks.scores.figure import draw

        draw({it.name: ([run for run, _ in pairs], it.zoo) for it, pairs in measured.items() if it.zoo})


if __name__ == "__main__":
    main()
