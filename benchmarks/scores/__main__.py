"""Train the tuned configs on seeds 1 to 3, and score each final policy on episodes it has never seen.

python -m benchmarks.scores [--jobs N] [NAME ...]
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
from benchmarks.training import OUT, ROOT, SEEDS, train

FIRST_SEED = 10_000


class Task(NamedTuple):
    name: str  # under configs/
    target: float
    zoo: float | None  # RL Zoo's published score
    episodes: int = 100


TASKS = [
    Task("ppo/CartPole", 495, 500.0),
    Task("ppo/Pendulum", -175, -172.2, 1000),
    Task("ppo/Acrobot", -82, -73.5),
    Task("ppo/MountainCar", -112, -110.4),
    Task("ppo/LunarLander", 245, 242.1),
    Task("ppo/Hopper", 2400, 2410.4),
    Task("ppo/HalfCheetah", 4800, 5819.1),
    Task("sac/Pendulum", -160, -157.0, 1000),
    Task("sac/CartPole", 475, None),
    Task("sac/LunarLanderContinuous", 240, 260.4),
    Task("dqn/CartPole", 475, 500.0),
    Task("dqn/Acrobot", -85, -76.6),
    Task("dqn/MountainCar", -110, -100.8),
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
    folder = train(ROOT / "configs" / f"{task.name}.yaml", OUT / "scores", task.name, seed)
    kept = folder / "score.json"
    if not kept.exists():
        kept.write_text(json.dumps(score(folder, task.episodes)))
    value = json.loads(kept.read_text())
    print(f"{task.name}, seed {seed}: {value:.1f}", file=sys.stderr)
    return etude.Run(folder), value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these, such as ppo/CartPole")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    tasks = [task for name in arguments.names for task in TASKS if task.name == name] or TASKS
    with threadpool_limits(1), ThreadPoolExecutor(arguments.jobs) as pool:
        pending = {task: [pool.submit(measure, task, seed) for seed in SEEDS] for task in tasks}
        measured = {task: [future.result() for future in futures] for task, futures in pending.items()}

    print("| Trainer | Environment | Steps | Seeds 1, 2, 3 | Mean | Target | RL Zoo |\n" + "|---" * 7 + "|")
    for task, pairs in measured.items():
        last, scores = pairs[0][0].results[-1], [value for _, value in pairs]
        mean = statistics.mean(scores)
        cells = [
            task.name.partition("/")[0].upper(),
            last["behavior"],
            f"{last['timesteps_total']:,}",
            ", ".join(f"{value:.1f}" for value in scores),
            f"**{mean:.1f}**",
            f"{task.target:g}" + ("" if mean >= task.target else " (missed)"),
            "" if task.zoo is None else f"{task.zoo:.1f}",
        ]
        print(f"| {' | '.join(cells)} |")
    if not arguments.names:
        from benchmarks.scores.figure import draw

        draw({task.name: ([run for run, _ in pairs], task.target) for task, pairs in measured.items()})


if __name__ == "__main__":
    main()
