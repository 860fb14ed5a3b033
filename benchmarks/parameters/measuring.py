"""Training both sides of an example, scoring their last checkpoints with `etude eval`, and tabling that."""

import json
import statistics
import subprocess
import sys
from collections.abc import Sequence
from typing import NamedTuple

import etude
from benchmarks.parameters.examples import Example, Side
from benchmarks.training import OUT, ROOT, train

FIRST_SEED = 10_000


class Trial(NamedTuple):
    run: etude.Run
    cells: list[float]  # the mean reward of each combination in the grid

    @property
    def score(self) -> float:
        return statistics.mean(self.cells)


Sides = dict[str, list[Trial]]  # by label, the example before its control; a trial for each seed


def measure(example: Example, seeds: Sequence[int]) -> Sides:
    return {side.label: [_trial(example, side, seed) for seed in seeds] for side in example.sides}


def _trial(example: Example, side: Side, seed: int) -> Trial:
    assignments = [f"environment_parameters.{name}={value}" for name, value in side.constants.items()]
    folder = train(ROOT / "configs" / side.config, OUT / "parameters", side.run_id, seed, assignments)
    options = [f"--param={key}={','.join(map(str, values))}" for key, values in example.grid.items()]
    options += [f"--seed={FIRST_SEED}", f"--episodes={example.episodes}", "--json"]
    kept = folder / "scores.json"
    if not kept.exists() or json.loads(kept.read_text())["options"] != options:
        command = [sys.executable, "-m", "etude_cli", "eval", str(folder), *options]
        lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
        cells = [json.loads(line)["episode_reward_mean"] for line in lines]
        kept.write_text(json.dumps({"options": options, "cells": cells}))
    return Trial(etude.Run(folder), json.loads(kept.read_text())["cells"])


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
