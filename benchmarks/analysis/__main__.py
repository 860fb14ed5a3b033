"""How the time and memory of `etude best` grow with the number of runs: python -m benchmarks.analysis"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from etude.runs.folder import RunFolder
from etude.runs.status import Status

SPREAD = ("mean", "min", "max")
FLOAT_KEYS = [
    *(f"episode_reward_{name}" for name in (*SPREAD, "std", "last100")),
    *("episode_len_mean", "timestamp", "time_this_iter_s", "time_total_s"),
    *(f"timers/{phase}_{name}" for phase in ("sample", "learn") for name in ("time_ms", "throughput")),
    *(f"learner/{name}" for name in ("policy_loss", "value_loss", "entropy", "value_mean")),
    *(f"learner/{name}" for name in ("learning_rate", "epsilon", "beta")),
    *(f"parameters/{parameter}/{name}" for parameter in ("length", "masspole") for name in SPREAD),
]
CASES = {
    "last": ["--scope", "last"],
    "all": ["--scope", "all"],
    "avg": ["--scope", "avg"],
    "misspelt metric": ["--metric", "episode_reward_men"],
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


def write_run(path: Path, lines: list[bytes]) -> None:
    folder = RunFolder(path)
    folder.logs.mkdir(parents=True)
    folder.results.write_bytes(b"".join(lines))
    Status("finished", run_id=path.name).write(folder)


def measure(arguments: list[str]) -> tuple[float, float, float]:
    """Seconds by the clock, seconds of CPU, and peak megabytes of one command."""
    start = time.perf_counter()
    command = [str(Path(sys.executable).with_name("etude")), "best", *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        said = process.stderr.read()
        _, _, usage = os.wait4(process.pid, 0)
    if "Best of" not in said and "Did you mean" not in said:
        raise click.ClickException(said)
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak


@click.command(help=__doc__)
@click.option("--runs", "counts", type=int, multiple=True, default=(250, 500, 1000), show_default=True)
@click.option("--rows", default=1000, show_default=True)
def main(counts: tuple[int, ...], rows: int) -> None:
    lines = result_lines(rows)
    print(f"{rows} rows a run, {len(lines[0])} bytes a row\n")
    print("| Runs | Case | Clock (s) | CPU (s) | Peak memory (MB) |\n|---:|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as results:
        written = 0
        for count in sorted(counts):
            for index in range(written, count):
                write_run(Path(results, f"run{index}"), lines)
            written = count
            for case, arguments in CASES.items():
                clock, cpu, peak = measure([results, *arguments])
                print(f"| {count} | {case} | {clock:.1f} | {cpu:.1f} | {peak:.0f} |", flush=True)


main()
