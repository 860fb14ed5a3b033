"""The comparisons of last checkpoints. The two sides of each differ in one feature."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from benchmarks.training import SEEDS, UNTUNED_SEEDS

Overrides = Mapping[str, object]


class Side(NamedTuple):
    label: str
    run_id: str
    config: str  # under configs/
    overrides: Overrides = MappingProxyType({})


class Example(NamedTuple):
    sides: tuple[Side, Side]  # the second is the control
    grid: dict[str, list[float]]  # what both are scored on
    episodes: int  # for each combination
    seeds: Sequence[int] = SEEDS
    also: Sequence[str] = ()  # result keys whose means over training are tabled too
    is_drawn: bool = True


def _fixed(**values: float) -> Overrides:
    return {f"environment_parameters.{name}": value for name, value in values.items()}


def _critic(name: str, config: str, grid: dict[str, list[float]], episodes: int) -> Example:
    sides = (
        Side("With the parameters", f"{name}/with", config, {"network_settings.critic_parameters": True}),
        Side("Without", f"{name}/without", config),
    )
    return Example(sides, grid, episodes, UNTUNED_SEEDS, ["learner/explained_variance"], is_drawn=False)


_CAR, _PENDULUM = "curriculum/MountainCarContinuous.yaml", "randomization/Pendulum.yaml"
_LATE = "randomization/CartPole-noise.yaml"
_UNIFORM = Side("Uniform", "CartPole/uniform", "randomization/CartPole.yaml")
_POLES = {"length": [0.05, 0.25, 1.0, 2.0, 4.0], "force_mag": [1.0, 2.0, 5.0, 10.0, 30.0]}
_PENDULUMS = {"m": [0.5, 1.0, 1.5, 2.0], "l": [0.5, 0.75, 1.0, 1.25, 1.5]}

EXAMPLES = {
    "curriculum": Example(
        (
            Side("Curriculum", "car/lessons", _CAR),
            Side("Final task alone", "car/final", _CAR, _fixed(power=0.0015)),
        ),
        grid={},
        episodes=100,
    ),
    "randomization": Example(
        (
            _UNIFORM,
            Side("Fixed physics", "CartPole/fixed", _UNIFORM.config, _fixed(length=0.5, force_mag=10.0)),
        ),
        grid=_POLES,
        episodes=10,
    ),
    "pendulum": Example(
        (
            Side("Uniform", "Pendulum/uniform", _PENDULUM),
            Side("Fixed physics", "Pendulum/fixed", _PENDULUM, _fixed(m=1.0, l=1.0)),
        ),
        grid=_PENDULUMS,
        episodes=20,
    ),
    "adaptive": Example(
        (Side("Adaptive", "CartPole/adaptive", "randomization/CartPole-adaptive.yaml"), _UNIFORM),
        grid=_POLES,
        episodes=10,
    ),
    "noise": Example(
        (
            Side("Noise and delay", "noise/randomized", _LATE),
            Side("Plain", "noise/plain", _LATE, _fixed(action_delay=0, observation_noise=0.0)),
        ),
        grid={"action_delay": [0, 1, 2, 3], "observation_noise": [0.0, 0.05, 0.1, 0.15]},
        episodes=5,
        seeds=UNTUNED_SEEDS,
    ),
    "critic": _critic("critic", _UNIFORM.config, _POLES, episodes=4),
    "critic-pendulum": _critic("critic-pendulum", _PENDULUM, _PENDULUMS, episodes=10),
}
