"""Measure what lessons and randomization gain, each against a control, for docs/examples.md.

python -m benchmarks.parameters [NAME...] [--seeds N...]
"""

import argparse
import statistics
from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from benchmarks.parameters.examples import EXAMPLES
from benchmarks.parameters.figures import draw
from benchmarks.parameters.measuring import Sides, Trial, measure, print_table, steps_to_threshold
from benchmarks.parameters.races import RACES, run_race
from benchmarks.training import UNTUNED_SEEDS


class Experiment(NamedTuple):
    run: Callable[[Sequence[int]], None]  # trains on these seeds, prints its table and draws its figure
    seeds: Sequence[int] = UNTUNED_SEEDS


def run_example(name: str, seeds: Sequence[int]) -> None:
    example = EXAMPLES[name]
    sides, columns = measure(example, seeds), [f"Seed {seed}" for seed in seeds]
    if example.grid:
        print_table(["Mean reward over the grid", *columns, "Mean"], _rows(sides, attrgetter("score"), 1))
    else:
        print_table(
            ["Steps (then reward)", *columns],
            [
                [label, *(f"{steps_to_threshold(it.run)} ({it.score:z.1f})" for it in trials)]
                for label, trials in sides.items()
            ],
        )
    for key in example.also:
        print_table([f"`{key}`", *columns, "Mean"], _rows(sides, partial(Trial.mean, key=key), 2))
    if example.is_drawn:
        draw(name, sides)


def _rows(sides: Sides, figure: Callable[[Trial], float], digits: int) -> list[list[str]]:
    figures = {label: list(map(figure, trials)) for label, trials in sides.items()}
    return [
        [label, *(f"{it:.{digits}f}" for it in (*own, statistics.mean(own)))]
        for label, own in figures.items()
    ]


EXPERIMENTS = {
    **{name: Experiment(partial(run_example, name), it.seeds) for name, it in EXAMPLES.items()},
    **{name: Experiment(partial(run_race, name)) for name in RACES},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(EXPERIMENTS)}; all by default")
    parser.add_argument("--seeds", nargs="+", type=int, help="in place of those that the docs report")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in EXPERIMENTS]:
        parser.error(f"there is no experiment {unknown[0]!r}")
    for name in options.names or EXPERIMENTS:
        print(name, flush=True)
        EXPERIMENTS[name].run(options.seeds or EXPERIMENTS[name].seeds)


if __name__ == "__main__":
    main()
