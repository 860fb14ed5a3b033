"""Each config in configs/imitation, beside its control: `python -m benchmarks.imitation`.

It records at most ten episodes for each. Hopper's teacher is trained first, unless --hopper names a run.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.training import OUT, ROOT, UNTUNED_SEEDS, train

CONFIGS, WORK = ROOT / "configs" / "imitation", OUT / "imitation"
# Pinned, so that tuning the config's exploration does not change the teacher.
TEACHER_SETTINGS = "hyperparameters.beta=0.001", "hyperparameters.log_std_init=-0.3"


class Task(NamedTuple):
    teacher: str | None  # a rule; None is a trained Hopper
    section: str  # which the control lacks
    recorded: int
    scored: int


TASKS = {
    "MountainCar": Task("swing", "behavioral_cloning", 10, 100),
    "VaultCloning": Task("walk", "behavioral_cloning", 1, 1),
    "VaultGAIL": Task("walk", "reward_signals.gail", 1, 1),
    "VaultReplay": Task("walk", "hyperparameters.demonstrations", 1, 1),
    "Hopper": Task(None, "behavioral_cloning", 10, 10),
}


def score(*arguments: object) -> float:
    command = [sys.executable, "-m", "etude_cli", "eval", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["episode_reward_mean"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--seeds", nargs="+", type=int, default=UNTUNED_SEEDS)
    parser.add_argument("--hopper", type=Path)
    options = parser.parse_args()
    for name in options.only:
        task, config, demos = TASKS[name], CONFIGS / f"{name}.yaml", WORK / "demos" / name
        teacher = [config, "--policy", f"{CONFIGS / 'teachers.py'}:{task.teacher}"]
        if task.teacher is None:
            hopper = ROOT / "configs/ppo/Hopper.yaml"
            teacher = [options.hopper or train(hopper, WORK, "teacher", 11, TEACHER_SETTINGS)]
        score(*teacher, "--episodes", task.recorded, "--seed", 0, "--record", demos, "--force")
        unseen = "--episodes", task.scored, "--seed", 10_000
        print(f"{name}: the teacher scores {score(*teacher, *unseen):.1f}", flush=True)
        for run_id, change in ((name, f".demo_path={demos}"), (f"{name}-control", "=null")):
            runs = (train(config, WORK, run_id, seed, [task.section + change]) for seed in options.seeds)
            scores = [score(run, *unseen) for run in runs]
            print(run_id, *(f"{it:.1f}" for it in scores), f"mean {statistics.fmean(scores):.1f}", flush=True)


if __name__ == "__main__":
    main()
