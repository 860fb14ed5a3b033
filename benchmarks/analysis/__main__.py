"""The time and memory of `etude best` and `etude compare` on many runs: python -m benchmarks.analysis"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import yaml

from etude.runs.folder import SWEEP_RECORD, RunFolder
from etude.runs.status import Status
from etude.settings import load, to_plain

SPREAD = ("mean", "min", "max")
FLOAT_KEYS = [
    *(f"episode_reward_{name}" for name in (*SPREAD, "std", "last100")),
    *("episode_len_mean", "timestamp", "time_this_iter_s", "time_total_s"),
    *(f"timers/{phase}_{name}" for phase in ("sample", "learn") for name in ("time_ms", "throughput")),
    *(f"learner/{name}" for name in ("policy_loss", "value_loss", "entropy", "value_mean")),
    *(f"learner/{name}" for name in ("learning_rate", "epsilon", "beta")),
    *(f"parameters/{parameter}/{name}" for parameter in ("length", "masspole") for name in SPREAD),
]
# The arguments of both commands, and those that only `compare` gets.
CASES = {
    "last": (["--scope", "last"], []),
    "last-10-avg": (["--scope", "last-10-avg"], []),
    "all": (["--scope", "all"], []),
    "avg": (["--scope", "avg"], []),
    "all, with a threshold that no run reaches": (["--scope", "all"], ["--threshold", "501"]),
    "last, with a threshold that no run reaches": (["--scope", "last"], ["--threshold", "501"]),
}


def result_lines(count: int) -> list[bytes]:
    """Rows as wide as PPO's with two parameters."""
    rng = random.Random(0)
    rows = (
        {"behavior": "CartPole", "training_iteration": i, "timesteps_total": 5000 * i, "done": i == count}
        | {"episodes_total": 20 * i, "episodes_this_iter": 20, "lesson/length": 0, "lesson/masspole": 0}
        | {key: rng.uniform(0, 500) for key in FLOAT_KEYS}
        for i in range(1, count + 1)
    )
    return [f"{json.dumps(row)}\n".encode() for row in rows]


def write_runs(results: Path, runs: int, seeds: int, rows: int) -> None:
    """A sweep's trials over learning rates, each with all of PPO's settings."""
    lines = b"".join(result_lines(rows))
    settings = to_plain(load({"behaviors": {"CartPole": {}}, "env_settings": {"env": "CartPole-v1"}}))
    sweep = {"metric": "episode_reward_last100", "mode": "max"}
    (results / SWEEP_RECORD).write_text(json.dumps({"plan": {"config": settings | {"sweep": sweep}}}))
    for index in range(runs):
        group, seed = divmod(index, seeds)
        settings["behaviors"]["CartPole"]["hyperparameters"]["learning_rate"] = 1e-5 * 1.005**group
        settings["env_settings"]["seed"] = seed
        folder = RunFolder(results / f"{group}-seed{seed}")
        folder.logs.mkdir(parents=True)
        folder.results.write_bytes(lines)
        folder.configuration.write_text(yaml.safe_dump(settings))
        Status("finished", run_id=folder.path.name).write(folder)


def measure(*arguments: str) -> tuple[float, float]:
    """Seconds of CPU, which other work on the machine disturbs less than the clock, and peak megabytes."""
    command = [str(Path(sys.executable).with_name("etude")), *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        said = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(said)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


@click.command(help=__doc__)
@click.option("--runs", default=1000, show_default=True)
@click.option("--seeds", default=5, show_default=True, help="Runs in each group.")
@click.option("--rows", default=1000, show_default=True)
@click.option("--repeats", default=5, show_default=True, help="The commands take turns this often.")
@click.option("--case", "cases", type=click.Choice(CASES), multiple=True, default=list(CASES))
def main(runs: int, seeds: int, rows: int, repeats: int, cases: tuple[str, ...]) -> None:
    print(f"{runs} runs in groups of {seeds}, {rows} rows a run, {len(result_lines(1)[0])} bytes a row\n")
    print("| Scope | best (s) | compare (s) | Ratio | best (MB) | compare (MB) |\n|---" + "|---:" * 5 + "|")
    with tempfile.TemporaryDirectory() as results:
        write_runs(Path(results), runs, seeds, rows)
        for case in cases:
            both, own = CASES[case]
            turns = [
                (*measure("best", results, *both), *measure("compare", results, *both, *own))
                for _ in range(repeats)
            ]
            best, best_peak, compare, peak = map(statistics.median, zip(*turns, strict=True))
            cells = f"{best:.1f} | {compare:.1f} | {compare / best:.2f} | {best_peak:.0f} | {peak:.0f}"
            print(f"| {case} | {cells} |", flush=True)


main()
