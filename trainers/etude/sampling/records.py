"""What goes into sampling, and what comes out."""

from typing import NamedTuple, Protocol

from etude.core.episode import EpisodeReport
from etude.core.spaces import Array, Observations
from etude.core.trajectory import Trajectory
from etude.curriculum import ParameterDistribution
from etude.networks.layers import Weights
from etude.sampling.episode_log import EpisodeLog


class Request(NamedTuple):
    weights: Weights
    exploration: float  # the chance that an action is replaced by a random one
    distribution: ParameterDistribution  # of the parameters for episodes that start
    steps: int  # the run's total so far
    rows: int  # how many steps to take in each environment


class SamplerState(NamedTuple):
    """Where the environments stand between two iterations. It is never changed, so it can be saved late."""

    logs: tuple[EpisodeLog, ...]
    observations: Observations  # [N, ...]
    memory: Array  # [N, memory_size]


class Sample(NamedTuple):
    rollout: Trajectory
    reports: list[EpisodeReport]  # in order of (step, environment)
    position: SamplerState
    stepping_seconds: float  # of which the environments took this much


class Sampler(Protocol):
    exact: bool  # whether every episode that had to be restored was restored

    def begin(
        self, distribution: ParameterDistribution, steps: int, after: SamplerState | None = None
    ) -> SamplerState:
        """Start a new episode in every environment, abandoning those of `after`."""

    def restore(
        self, position: SamplerState, distribution: ParameterDistribution, steps: int
    ) -> SamplerState:
        """Bring the environments back to a position. Episodes that cannot be restored start anew."""

    def sample(self, position: SamplerState, request: Request) -> Sample:
        """Go on from the position that this sampler returned last."""

    def close(self) -> None: ...
