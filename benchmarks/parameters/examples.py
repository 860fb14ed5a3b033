"""The three comparisons. In each, the control is the shipped config with only its parameters replaced."""

from typing import NamedTuple


class Example(NamedTuple):
    config: str  # under configs/
    label: str
    control_label: str
    control: dict[str, object]  # its environment_parameters
    grid: dict[str, list[float]]  # what both are scored on
    episodes: int  # for each combination


def _uniform(low: float, high: float) -> dict[str, object]:
    return {"sampler_type": "uniform", "sampler_parameters": {"min_value": low, "max_value": high}}


EXAMPLES = {
    "curriculum": Example(
        "curriculum/MountainCarContinuous.yaml", "Curriculum", "Final task alone", {"power": 0.0015}, {}, 100
    ),
    "randomization": Example(
        "randomization/Pendulum.yaml",
        "Randomized",
        "Fixed physics",
        {"m": 1.0, "l": 1.0},
        {"m": [0.5, 1.0, 1.5, 2.0], "l": [0.5, 0.75, 1.0, 1.25, 1.5]},
        20,
    ),
    "adaptive": Example(
        "randomization/CartPole-adaptive.yaml",
        "Adaptive",
        "Uniform",
        {"length": _uniform(0.05, 4), "force_mag": _uniform(1, 30)},
        {"length": [0.05, 0.25, 1.0, 2.0, 4.0], "force_mag": [1.0, 2.0, 5.0, 10.0, 30.0]},
        10,
    ),
}
