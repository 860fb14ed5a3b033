"""How many steps a config takes to meet its stop rule, with and without one feature."""

import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import etude
from benchmarks.parameters.examples import Overrides
from benchmarks.parameters.figures import draw_race
from benchmarks.parameters.measuring import has_finished, print_table, steps_to_threshold, train


class Race(NamedTuple):
    config: str  # under configs/
    sides: Mapping[str, Overrides]  # by label, the feature before its control
    is_drawn: bool = True


def _drawn_by(sampler_type: str, **ranges: tuple[float, float]) -> Overrides:
    return {
        f"environment_parameters.{name}": {
            "sampler_type": sampler_type,
            "sampler_parameters": {"min_value": low, "max_value": high},
        }
        for name, (low, high) in ranges.items()
    }


def _poles(sampler_type: str) -> Overrides:
    return {
        **_drawn_by(sampler_type, length=(0.25, 1), force_mag=(5, 15)),
        "summary_freq": 2048,
        "evaluation": {"interval": 2048, "episodes": 10},
        "stop": None,
        "stop.evaluation/episode_reward_mean": 475,
    }


def _corner(sampler_type: str) -> Overrides:
    return {
        **_drawn_by(sampler_type, x=(0, 0.125), y=(0, 0.125)),
        "summary_freq": 256,
        "evaluation.interval": 256,
    }


RACES = {
    "prioritized": Race(
        "prioritized/Tiles.yaml", {"Prioritized": {}, "Uniform": _drawn_by("uniform", x=(0, 1), y=(0, 1))}
    ),
    "prioritized-corner": Race(
        "prioritized/Tiles.yaml",
        {"Prioritized": _corner("prioritized"), "Uniform": _corner("uniform")},
        is_drawn=False,
    ),
    "prioritized-cartpole": Race(
        "ppo/CartPole.yaml",
        {"Prioritized": _poles("prioritized"), "Uniform": _poles("uniform")},
        is_drawn=False,
    ),
    "regression": Race(
        "curriculum/MountainCarContinuous-back.yaml",
        {
            "Going back": {},
            "One way": {"environment_parameters.power.curriculum.1.regression_criteria": None},
        },
    ),
}


def run_race(name: str, seeds: Sequence[int]) -> None:
    race = RACES[name]
    sides = {
        label: [train(race.config, f"{name}/{label.lower().replace(' ', '-')}", seed, own) for seed in seeds]
        for label, own in race.sides.items()
    }
    rows = [[label, *map(steps_to_threshold, runs), _mean_steps(runs)] for label, runs in sides.items()]
    print_table(["Steps to the threshold", *(f"Seed {seed}" for seed in seeds), "Mean"], rows)
    if race.is_drawn:
        draw_race(name, sides)


def _mean_steps(runs: Sequence[etude.Run]) -> str:
    mean = statistics.mean(run.results[-1]["timesteps_total"] for run in runs)
    return f"{'' if all(map(has_finished, runs)) else 'over '}{mean:,.0f}"
