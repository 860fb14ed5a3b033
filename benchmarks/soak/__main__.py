"""Kill runs at random moments and compare them with unbroken ones; watch a long run's memory and pace."""

import argparse
import importlib
import json
import multiprocessing
import os
import random
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import TextIO

import psutil

from benchmarks.combinations.checks import prepare
from benchmarks.combinations.features import completed
from benchmarks.training import LEARN, OUT
from etude.analysis.results import read_results
from etude.runs.archive import read_archive
from etude.runs.folder import RunFolder
from etude.runs.status import Status
from etude_cli.commands.learn import command

CONFIG = Path(__file__).with_name("config.yaml")
GAME, GAME_CONFIG = "self-play", CONFIG.with_name("game.yaml")
RESULTS = OUT / "soak"
REPLAY = ["hyperparameters.steps_per_update=4", "hyperparameters.train_freq=16"]
TRAINERS = {"ppo": [], "sac": REPLAY, "dqn": REPLAY}
# Further kinds of run, on the toy task of benchmarks/combinations.
TOYS = {
    "vector": {"backend": "vector", "sampler": "adaptive"},
    "jax": {"backend": "jax", "sampler": "lessons"},
    "hindsight": {"trainer": "tqc", "hindsight": "on"},
    "memory": {"trainer": "dqn", "memory": "on", "n_step": "on"},
    "demonstrations": {"trainer": "sac", "imitation": "replay"},
    "plugins": {"trainer": "plugin", "encoder": "portable"},
}
LONGER = ["max_steps=5000", "summary_freq=250", "checkpoint_interval=350", "keep_checkpoints=2"]
TOLERANCE = 0.1
PRELOADED = [
    "etude.learning.on_policy",
    "etude.learning.off_policy",
    "etude_cli.monitor",
    "gymnasium.envs.classic_control",
]


def arguments(trainer: str, run_id: str, *assignments: str) -> list[str]:
    if trainer in TRAINERS:
        config, own = CONFIG, [f"trainer_type={trainer}", *TRAINERS[trainer]]
    else:
        config, own = (GAME_CONFIG, []) if trainer == GAME else (RESULTS / trainer / "c.yaml", LONGER)
    settings = [f"--set={it}" for it in (*own, *assignments)]
    place = ["--results-dir", str(RESULTS), "--run-id", run_id, "--resume-or-start"]
    return [str(config), *settings, *place, "--json", "--quiet"]


@contextmanager
def forked(trainer: str, run_id: str, workers: int = 0) -> Iterator[tuple[BaseProcess, TextIO]]:
    """The `learn` command and its output. A fork spares it the imports, which take longer than these runs."""
    reading, writing = os.pipe()

    def learn() -> None:
        os.dup2(writing, 1)
        command(arguments(trainer, run_id, f"env_settings.num_workers={workers}"))

    process = multiprocessing.get_context("fork").Process(target=learn)
    process.start()
    os.close(writing)
    with os.fdopen(reading) as output:
        yield process, output
        output.read()
    process.join()


def outcome(run_id: str) -> object:
    """The rows without their clock keys, and the bytes of the last and the best weights."""
    folder = RunFolder(RESULTS / run_id)
    status = Status.read(folder)
    assert status and status.status == "finished" and status.exact_resume, status
    rows = [
        {key: value for key, value in row.items() if key == "timesteps_total" or not key.startswith("time")}
        for row in read_results(folder.path)
    ]
    weights = [
        read_archive(folder.checkpoint(steps or 0) / "policy")[1]["behaviors"][name]["weights"]
        for name, own in status.behaviors.items()
        for steps in (own.checkpoints[-1], own.best_checkpoint)
    ]
    return rows, [{key: array.tobytes() for key, array in each.items()} for each in weights]


def kill_at_random(process: BaseProcess, output: TextIO, partial: Path, rng: random.Random) -> None:
    """A fifth of the kills fall in the first second, and two fifths are aimed at a save."""
    kind = rng.random()
    if kind < 0.2:
        time.sleep(rng.uniform(0, 1))
    else:
        for _ in range(rng.randint(1, 4)):
            output.readline()
        time.sleep(rng.uniform(0, 0.05))
    if kind > 0.6:
        while not partial.exists() and process.is_alive():
            time.sleep(0.001)
        time.sleep(rng.uniform(0, 0.004))
    process.kill()


def kills(trainer: str, wanted: int, rng: random.Random) -> bool:
    if trainer in TOYS:
        prepare(completed(TOYS[trainer]), RESULTS / trainer)
    with forked(trainer, f"{trainer}/unbroken"):
        pass
    expected, counts = outcome(f"{trainer}/unbroken"), Counter[str]()
    while counts["kills"] < wanted:
        run_id, status = f"{trainer}/{counts['runs']}", None
        partial = RESULTS / run_id / "checkpoints" / ".partial"
        while status != 0:
            began = time.time()
            workers = 2 * (trainer == GAME and counts["kills"] % 2)
            with forked(trainer, run_id, workers) as (process, output):
                if counts["kills"] < wanted:
                    kill_at_random(process, output, partial, rng)
            status = process.exitcode
            assert status in (0, -signal.SIGKILL), f"{run_id} exited with {status}"
            counts["kills"] += status != 0
            counts["in a save"] += partial.exists() and partial.stat().st_mtime > began
        counts["runs"] += 1
        counts["identical"] += outcome(run_id) == expected
    print(f"| {trainer.upper()} | {counts['kills']} | {counts['in a save']} | ", end="")
    print(f"{counts['identical']} of {counts['runs']} |", flush=True)
    return counts["identical"] == counts["runs"]


def results(trainer: str, run_id: str, every: int) -> Iterator[tuple[int, float, float]]:
    """(iteration, CPU seconds, resident MiB) at each result of a run that stands still between requests.

    Episodes are capped, since resets and evaluations would otherwise take less or more as the policy learns.
    """
    settings = [f"max_steps={110 * every}", f"summary_freq={every}", f"checkpoint_interval={every}"]
    given = arguments(trainer, f"{trainer}/{run_id}", *settings, "env_settings.max_episode_steps=10")
    with psutil.Popen([*LEARN, *given], stdout=subprocess.PIPE, text=True) as process:
        try:
            process.cpu_affinity(process.cpu_affinity()[:1])
            for line in process.stdout:
                process.suspend()
                seconds = sum(process.cpu_times()[:2])
                yield json.loads(line)["training_iteration"], seconds, process.memory_info().rss / 2**20
                process.resume()
        finally:
            process.kill()


def growth(trainer: str, steps: int) -> bool:
    """Compare the results just before `steps` with those just before ten times as many.

    A shared machine's speed drifts by more than the tolerance, so a young run and an old one take turns.
    """
    with closing(results(trainer, "compiling", steps // 10)) as compiling:
        list(islice(compiling, 10))  # or the young run would hold the compiler's memory, and hide any growth
    young, old = (results(trainer, run_id, steps // 10) for run_id in ("young", "old"))
    with closing(young), closing(old):
        turns = list(zip(islice(young, 3, 10), islice(old, 93, 100), strict=True))

    def memory_and_pace(window: tuple[tuple[int, float, float], ...]) -> tuple[float, float]:
        iterations, seconds, memory = zip(*window, strict=True)
        return memory[-1], 1000 * statistics.linear_regression(iterations, seconds).slope

    pairs = list(zip(*map(memory_and_pace, zip(*turns, strict=True)), strict=True))
    cells = [f"{early:.4g} → {late:.4g} ({late / early - 1:+.1%})" for early, late in pairs]
    print(f"| {trainer.upper()} | {' | '.join(cells)} |", flush=True)
    return all(late <= early * (1 + TOLERANCE) for early, late in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--kills", type=int, default=100, help="in all; 0 skips this part")
    parser.add_argument("--game-kills", type=int, default=20, help="of self-play runs; 0 skips them")
    parser.add_argument("--toy-kills", type=int, default=180, help=f"in all, of: {', '.join(TOYS)}")
    parser.add_argument("--steps", type=int, default=20_000, help="a tenth of the long runs; 0 skips them")
    parser.add_argument("--seed", type=int, default=0, help="of the moments")
    options = parser.parse_args()
    shutil.rmtree(RESULTS, ignore_errors=True)
    passed, rng = [], random.Random(options.seed)
    os.environ["ETUDE_CACHE_DIR"] = str(OUT / "soak-cache")  # a kill may tear it, and that is tested too
    if options.kills or options.game_kills or options.toy_kills:
        for module in PRELOADED:
            importlib.import_module(module)
        print("| Trainer | Kills | Of which in a checkpoint's write | Runs identical |\n|---|---|---|---|")
        wanted = {it: len(range(n, options.kills, 3)) for n, it in enumerate(TRAINERS)} | {
            GAME: options.game_kills
        }
        wanted |= {it: len(range(n, options.toy_kills, len(TOYS))) for n, it in enumerate(TOYS)}
        passed += [kills(it, count, rng) for it, count in wanted.items() if count]
    if options.steps:
        print("\n| Trainer | Resident memory, MiB | CPU time per iteration, ms |\n|---|---|---|")
        passed += [growth(trainer, options.steps) for trainer in TRAINERS]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
