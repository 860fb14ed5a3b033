"""Measure the shipped curriculum, randomization and adaptive ranges against controls, on seeds 1 to 3.

python -m benchmarks.parameters [curriculum] [randomization] [pendulum] [adaptive]
"""

import argparse
import statistics

import etude
from benchmarks.parameters.examples import EXAMPLES
from benchmarks.parameters.figures import draw
from benchmarks.parameters.measuring import Sides, measure
from benchmarks.training import SEEDS


def steps_to_threshold(run: etude.Run) -> str:
    ((key, threshold),) = run.settings["stop"].items()
    last = run.results[-1]
    return f"{'' if last[key] >= threshold else 'not in '}{last['timesteps_total']:,}"


def print_table(sides: Sides, on_a_grid: bool) -> None:
    seeds = [f"Seed {seed}" for seed in SEEDS]
    rows = [["Mean reward over the grid", *seeds, "Mean"] if on_a_grid else ["Steps (then reward)", *seeds]]
    rows.append(["---"] * len(rows[0]))
    for label, trials in sides.items():
        if on_a_grid:
            scores = [trial.score for trial in trials]
            rows.append([label, *(f"{score:.1f}" for score in (*scores, statistics.mean(scores)))])
        else:
            rows.append([label, *(f"{steps_to_threshold(it.run)} ({it.score:z.1f})" for it in trials)])
    print(*(f"| {' | '.join(row)} |" for row in rows), sep="\n", end="\n\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(EXAMPLES)}")
    for name in parser.parse_args().names or EXAMPLES:
        if name not in EXAMPLES:
            parser.error(f"there is no example {name!r}")
        sides = measure(EXAMPLES[name])
        print_table(sides, on_a_grid=bool(EXAMPLES[name].grid))
        draw(name, sides)


if __name__ == "__main__":
    main()
