"""The comparisons. The two sides of each differ only in their environment parameters."""

from typing import NamedTuple


class Side(NamedTuple):
    label: str
    run_id: str
    config: str  # under configs/
    constants: dict[str, float] = {}  # noqa: RUF012  they replace the config's parameters


class Example(NamedTuple):
    sides: tuple[Side, Side]  # the second is the control
    grid: dict[str, list[float]]  # what both are scored on
    episodes: int  # for each combination


_CAR, _PENDULUM = "curriculum/MountainCarContinuous.yaml", "randomization/Pendulum.yaml"
_UNIFORM = Side("Uniform", "CartPole/uniform", "randomization/CartPole.yaml")
_POLES = {"length": [0.05, 0.25, 1.0, 2.0, 4.0], "force_mag": [1.0, 2.0, 5.0, 10.0, 30.0]}

EXAMPLES = {
    "curriculum": Example(
        (
            Side("Curriculum", "car/lessons", _CAR),
            Side("Final task alone", "car/final", _CAR, {"power": 0.0015}),
        ),
        grid={},
        episodes=100,
    ),
    "randomization": Example(
        (
            _UNIFORM,
            Side("Fixed physics", "CartPole/fixed", _UNIFORM.config, {"length": 0.5, "force_mag": 10.0}),
        ),
        grid=_POLES,
        episodes=10,
    ),
    "pendulum": Example(
        (
            Side("Uniform", "Pendulum/uniform", _PENDULUM),
            Side("Fixed physics", "Pendulum/fixed", _PENDULUM, {"m": 1.0, "l": 1.0}),
        ),
        grid={"m": [0.5, 1.0, 1.5, 2.0], "l": [0.5, 0.75, 1.0, 1.25, 1.5]},
        episodes=20,
    ),
    "adaptive": Example(
        (Side("Adaptive", "CartPole/adaptive", "randomization/CartPole-adaptive.yaml"), _UNIFORM),
        grid=_POLES,
        episodes=10,
    ),
}
