"""Training both sides of an example, scoring their last checkpoints with `etude eval`, and tabling that."""

import json
import shutil
import statistics
import subprocess
import sys
from collections.abc import Sequence
from typing import NamedTuple

import etude
from benchmarks.parameters.examples import Example, Overrides, Side
from benchmarks.training import OUT, ROOT

FIRST_SEED = 10_000


class Trial(NamedTuple):
    run: etude.Run
    cells: list[float]  # the mean reward of each combination in the grid

    @property
    def score(self) -> float:
        return statistics.mean(self.cells)

    def mean(self, key: str) -> float:
        """Of a result key, over training."""
        return statistics.fmean(row[key] for row in self.run.results if key in row)


Sides = dict[str, list[Trial]]  # by label, the example before its control; a trial for each seed


def measure(example: Example, seeds: Sequence[int]) -> Sides:
    return {side.label: [_trial(example, side, seed) for seed in seeds] for side in example.sides}


def train(config: str, run_id: str, seed: int, overrides: Overrides) -> etude.Run:
    """Afresh, and in this process, since starting one takes as long as some of these runs do."""
    results, run_id = OUT / "parameters", f"{run_id}/seed{seed}"
    shutil.rmtree(results / run_id, ignore_errors=True)
    overrides = {**overrides, "env_settings.seed": seed, "threads": 1}
    return etude.learn(ROOT / "configs" / config, run_id=run_id, results_dir=results, overrides=overrides)


def _trial(example: Example, side: Side, seed: int) -> Trial:
    run = train(side.config, side.run_id, seed, side.overrides)
    options = [f"--param={key}={','.join(map(str, values))}" for key, values in example.grid.items()]
    options += [f"--seed={FIRST_SEED}", f"--episodes={example.episodes}", "--json"]
    command = [sys.executable, "-m", "etude_cli", "eval", str(run.path), *options]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    return Trial(run, [json.loads(line)["episode_reward_mean"] for line in lines])


def has_finished(run: etude.Run) -> bool:
    """Whether it met its stop rule, as opposed to running out of steps."""
    ((key, threshold),) = run.settings["stop"].items()
    return bool(run.results[-1][key] >= threshold)


def steps_to_threshold(run: etude.Run) -> str:
    return f"{'' if has_finished(run) else 'not in '}{run.results[-1]['timesteps_total']:,}"


def print_table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """As Markdown, for the docs."""
    lines = (f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))
    print(*lines, sep="\n", end="\n\n", flush=True)
