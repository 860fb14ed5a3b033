"""A module for each kind of environment. Each translates it into lanes."""

from etude.environments.backends.gymnasium import GymnasiumEnvironments
from etude.environments.backends.pettingzoo import PettingZooEnvironments
from etude.environments.lanes import Buffers, EnvSpec
from etude.environments.serial import SerialEnvironments


def open_environments(spec: EnvSpec, numbers: range, buffers: Buffers | None = None) -> SerialEnvironments:
    """The run's environments with these numbers, in this process."""
    backend = PettingZooEnvironments if spec.agents else GymnasiumEnvironments
    return backend(spec, buffers or spec.allocate(len(numbers)), numbers)
