"""Whether a job's cost is in proportion to its environments, agents or demonstrations."""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from benchmarks.training import OUT

FOLDER = OUT / "growth"
FACTORS = (1, 10, 100)
TOLERANCE = 1.5
CROWD = f"{Path(__file__).with_name('crowd.py')}:Crowd"


class Cost(NamedTuple):
    seconds: float  # of CPU time
    megabytes: float  # at the peak


NOISE = Cost(1.0, 10.0)  # a smaller difference between two processes says nothing


def etude(*arguments: str) -> Cost:
    command = [sys.executable, "-m", "etude_cli", *arguments]
    process = subprocess.Popen(command, cwd=FOLDER, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)


def written(behavior: dict[str, Any], **environment: Any) -> str:
    own = {"network_settings": {"hidden_units": 32}, "summary_freq": behavior["max_steps"]} | behavior
    config = {"behaviors": {"agent": own}, "env_settings": {"seed": 1} | environment, "threads": 1}
    (FOLDER / "config.yaml").write_text(yaml.safe_dump(config))
    return "config.yaml"


def learn(behavior: dict[str, Any], **environment: Any) -> Cost:
    return etude("learn", written(behavior, **environment), "--force", "--quiet")


def on_policy(trainer: str, lanes: int, ticks: int) -> dict[str, Any]:
    hyperparameters = {"buffer_size": lanes * ticks // 2, "batch_size": 32, "num_epoch": 1}
    return {"trainer_type": trainer, "max_steps": lanes * ticks, "hyperparameters": hyperparameters}


def off_policy(lanes: int, ticks: int) -> dict[str, Any]:
    hyperparameters = {"buffer_size": lanes * ticks, "train_freq": 8 * lanes, "steps_per_update": 16}
    return {"trainer_type": "dqn", "max_steps": lanes * ticks, "hyperparameters": hyperparameters}


def record(episodes: int) -> Cost:
    config = written(on_policy("ppo", 1, 64), env="Pendulum-v1")
    return etude("eval", config, "--policy=random", f"--episodes={episodes}", f"--record=demos/{episodes}")


def imitate(episodes: int) -> Cost:
    """With every use of demonstrations at once."""
    shown = {"demo_path": f"demos/{episodes}"}
    if not (FOLDER / shown["demo_path"]).exists():
        record(episodes)
    behavior = {
        "trainer_type": "sac",
        "max_steps": 512,
        "hyperparameters": {"demonstrations": shown},
        "behavioral_cloning": shown,
        "reward_signals": {"extrinsic": {}, "gail": shown},
    }
    return learn(behavior, env="Pendulum-v1")


JOBS: dict[str, tuple[int, Callable[[int], Cost]]] = {
    "Environments, PPO": (8, lambda n: learn(on_policy("ppo", n, 512), env="CartPole-v1", num_envs=n)),
    "Environments, DQN": (8, lambda n: learn(off_policy(n, 512), env="CartPole-v1", num_envs=n)),
    "Vector environments, PPO": (
        64,
        lambda n: learn(on_policy("ppo", n, 256), env="CartPole-v1", backend="vector", num_envs=n),
    ),
    "Agents, PPO": (
        4,
        lambda n: learn(on_policy("ppo", n, 1024), env=CROWD, env_kwargs={"agents": n}, num_envs=1),
    ),
    "Agents, DQN": (4, lambda n: learn(off_policy(n, 1024), env=CROWD, env_kwargs={"agents": n}, num_envs=1)),
    "Agents, POCA in teams of four": (
        4,
        lambda n: learn(
            on_policy("poca", n, 256),
            env=CROWD,
            env_kwargs={"agents": n},
            num_envs=1,
            teams=[[f"agent_{first + it}" for it in range(4)] for first in range(0, n, 4)],
        ),
    ),
    "Agents, POCA in one team, for the same steps": (
        1,
        lambda n: learn(on_policy("poca", 100, 128), env=CROWD, env_kwargs={"agents": n}, num_envs=1),
    ),
    "Episodes to record": (10, record),
    "Episodes to imitate": (10, imitate),
}


def is_proportional(costs: list[Cost]) -> bool:
    """Beyond the smallest job's cost, which is mostly starting, the largest costs 11 times the middle one."""
    return all(
        large - small <= TOLERANCE * 11 * max(middle - small, noise)
        for small, middle, large, noise in zip(*costs, NOISE, strict=True)
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the jobs whose names hold one of these")
    words = parser.parse_args().words or [""]
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    os.environ["ETUDE_CACHE_DIR"] = str(FOLDER / "cache")  # every job compiles, so that each does alike
    print("| Job | Sizes | CPU seconds | Peak memory, MB | In proportion |\n|---|---|---|---|---|")
    passed = []
    for name, (size, job) in JOBS.items():
        if any(word in name for word in words):
            costs = []
            for factor in FACTORS:
                shutil.rmtree(FOLDER / "cache", ignore_errors=True)
                costs.append(job(size * factor))
            passed.append(is_proportional(costs))
            sizes = " → ".join(f"{size * factor:,}" for factor in FACTORS)
            seconds = " → ".join(f"{it.seconds:.1f}" for it in costs)
            memory = " → ".join(f"{it.megabytes:,.0f}" for it in costs)
            print(
                f"| {name} | {sizes} | {seconds} | {memory} | {'Yes' if passed[-1] else 'No'} |", flush=True
            )
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
