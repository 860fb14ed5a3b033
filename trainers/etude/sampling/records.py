"""What goes into sampling, and what comes out."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from etude.core.episode import EpisodeReport, Pairing, ParameterDraw, TeamReport
from etude.core.seeding import reset_seed
from etude.core.spaces import Array, Observations
from etude.core.statistics import Stat
from etude.core.trajectory import Trajectory, joined_arrays, padded
from etude.curriculum import ParameterDistribution
from etude.environments.lanes import Scene
from etude.league.league import Pairings
from etude.networks.layers import Weights
from etude.sampling.episode_log import EpisodeLog


class Script(NamedTuple):
    """A user's function or class, by name, so that it can be sent to any process."""

    reference: str
    import_paths: tuple[str, ...] = ()


class Player(NamedTuple):
    """How a behavior's agents act."""

    weights: Weights  # with none, at random
    exploration: float = 0.0  # the chance that an action is replaced by a random one
    deterministic: bool = False
    script: Script | None = None  # acts in place of the behavior's network

    @property
    def acting_weights(self) -> Weights:
        """Without the critic's, which acting never reads."""
        return {key: it for key, it in self.weights.items() if not key.startswith("critic/")}


class EpisodePlan(Protocol):
    def start(self, environment: int, number: int, steps: int) -> tuple[int, ParameterDraw] | None:
        """The seed and parameters of an episode that begins at the run's `steps`. None ends sampling."""

    def pairing(self, environment: int, number: int) -> Pairing | None:
        """Who plays it, under self-play."""


class TrainingPlan(NamedTuple):
    seed: int
    distribution: ParameterDistribution
    pairings: Pairings | None = None

    def start(self, environment: int, number: int, steps: int) -> tuple[int, ParameterDraw]:
        seed = reset_seed(self.seed, "training", environment, number)
        return seed, self.distribution.draw(environment, number, steps)

    def pairing(self, environment: int, number: int) -> Pairing | None:
        return self.pairings.at(environment, number) if self.pairings else None


class Opponents(NamedTuple):
    """What plays a self-playing behavior's agents on the teams that do not learn."""

    snapshots: Mapping[int, Weights]  # by number: those of the running games, and of the games to come
    steps_wanted: int  # of theirs


class Request(NamedTuple):
    players: Mapping[str, Player]  # by behavior
    plan: EpisodePlan
    steps: int  # the run's total so far
    steps_wanted: Mapping[str, int]  # sampling returns after the first tick that meets any
    opponents: Mapping[str, Opponents] = {}  # by behavior


class OpenSteps(NamedTuple):
    """The decisions whose consequences are still coming in. Arrays are [lanes, ...]."""

    is_open: Array
    actions: Array
    rewards: Array
    memory: Array  # before the decision
    mates: tuple[Observations, Array, Array] | None = None  # the first three fields of `Mates`

    @classmethod
    def none(cls, actions: Array, memory: Array) -> "OpenSteps":
        """For lanes with arrays like these."""
        return cls(
            np.zeros(len(actions), bool),
            np.zeros_like(actions),
            np.zeros(len(actions)),
            np.zeros_like(memory),
        )


class LaneState(NamedTuple):
    """One behavior's lanes. Arrays are [lanes, ...]."""

    observations: Observations
    memory: Array
    rewards: Array  # of each agent's episode so far
    lengths: Array
    open_steps: OpenSteps | None  # None if every lane decides at every tick

    def taking(self, other: "LaneState", lanes: Array) -> "LaneState":
        """With the other's values in the lanes that are marked."""
        return joined_lanes([self, other], lambda both: np.where(lanes, both[1].T, both[0].T).T)

    def widened_to(self, blank: "LaneState") -> "LaneState":
        """With the further lanes and mates that `blank` has."""
        return joined_lanes([self, blank], lambda both: padded(both[0], both[1].shape))


def joined_lanes(parts: Sequence[LaneState], join: Callable[[Sequence[Array]], Array]) -> LaneState:
    """One state, each of whose arrays is `join` of the parts' own."""
    lanes: LaneState = joined_arrays(parts, join)
    return lanes


class SamplerState(NamedTuple):
    """Where the environments stand between two iterations. It is never changed, so it can be saved late."""

    ticks: int
    logs: tuple[EpisodeLog, ...]  # for each environment
    lanes: Mapping[str, LaneState]
    batch: Mapping[str, Any] | None = None  # a batched backend's own state; its logs then hold no steps
    # Unity's, and never stored:
    pairings: Sequence[Pairing] = ()  # of the running episodes, which may be older than their players' logs
    outgrown: Scene | None = None  # what it needs, if agents wait that have no lanes
    scripts: Mapping[tuple[str, Script], Any] = {}  # the instances, which the next sampler then takes over


class Sample(NamedTuple):
    rollouts: Mapping[str, Trajectory]  # these, like the reports, leave out what snapshots did
    episodes: list[EpisodeReport]  # in order of (tick, environment, lane)
    state: SamplerState
    stepping_seconds: float  # of its time, the environments took this much
    teams: Sequence[TeamReport] = ()  # in order of (tick, environment)
    opponent_steps: Mapping[str, int] = {}  # that snapshots took, by behavior
    stats: Sequence[Stat] = ()


class Sampler(Protocol):
    exact: bool  # whether every episode that had to be restored was restored

    def begin(self, plan: EpisodePlan, steps: int, after: SamplerState | None = None) -> SamplerState:
        """Start a new episode in every environment, abandoning those of `after`."""

    def restore(self, state: SamplerState, plan: EpisodePlan, steps: int) -> SamplerState:
        """Bring the environments back to a state. Episodes that cannot be restored start anew."""

    def sample(self, state: SamplerState, request: Request) -> Sample:
        """Go on from the state that this sampler returned last."""

    def close(self) -> None: ...
