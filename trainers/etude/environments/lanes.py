"""The contract between sampling and every kind of environment.

A lane is one agent's seat in one environment. A tick is one call of `Environments.step`. Each behavior has
its own spaces, and so its own arrays, in which an environment's lanes lie side by side.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from etude.core.episode import Pairing, ParameterDraw, StepValues
from etude.core.spaces import Array, Observations, Spaces
from etude.environments.making import EnvConfig


class LaneBuffers(NamedTuple):
    """One behavior's, with a row for each lane. Workers share them."""

    actions: Array  # read where a lane was deciding
    observations: Observations  # written where a lane is deciding, or has ended
    rewards: Array  # earned in this tick
    terminated: Array
    truncated: Array
    deciding: Array | None  # whether it acts in the next tick; None if every lane does in every tick
    group_rewards: Array | None = None  # what its team earned in this tick; only games have them
    groups: Array | None = None  # where teams form as the game goes on: a number for each, or 0 for none

    def rows(self, rows: slice) -> "LaneBuffers":
        return LaneBuffers(
            self.actions[rows],
            tuple(leaf[rows] for leaf in self.observations),
            self.rewards[rows],
            self.terminated[rows],
            self.truncated[rows],
            None if self.deciding is None else self.deciding[rows],
            None if self.group_rewards is None else self.group_rewards[rows],
            None if self.groups is None else self.groups[rows],
        )

    def clear(self) -> None:
        """Before a tick of a game, in which most lanes may hear nothing."""
        for column in (self.rewards, self.terminated, self.truncated, self.deciding, self.group_rewards):
            if column is not None:
                column.fill(0)

    def fill(self, source: "LaneBuffers") -> None:
        for own, given in zip(self._arrays(), source._arrays(), strict=True):
            own[:] = given

    def _arrays(self) -> list[Array]:
        return [*self.observations, *(it for it in self if isinstance(it, np.ndarray))]


Buffers = Mapping[str, LaneBuffers]  # by behavior


class Presence(NamedTuple):
    """What Unity has shown of a behavior so far. Its agents come and go, so these numbers can grow."""

    spaces: Spaces
    lanes: int  # for all players together
    teams: tuple[int, ...]
    mates: int  # the most that an agent has had in its group


Scene = Mapping[str, Presence]  # by behavior


@dataclass(frozen=True)
class EnvSpec:
    """All that a process needs to make and step a run's environments."""

    env_config: EnvConfig
    spaces: Mapping[str, Spaces]  # by behavior
    agents: Mapping[str, tuple[Hashable, ...]] = field(default_factory=dict)  # of a game, by behavior
    watched_keys: frozenset[str] = frozenset()  # of `info`, to add up over each episode
    seed: int = 0  # for constructors that draw from the global generators
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # of the elementwise parameters
    batched: str | None = None  # the backend, if it trains on all copies of the environment at once
    teams: Mapping[Hashable, int] = field(default_factory=dict)  # the number of each agent's
    cooperating: frozenset[str] = frozenset()  # the behaviors whose steps hold their teammates' too
    scene: Scene = field(default_factory=dict)  # of a Unity game, in place of `agents` and `teams`

    @property
    def is_game(self) -> bool:
        """Whether an environment may have several agents."""
        return bool(self.agents or self.scene)

    def lane_count(self, behavior: str, environments: int) -> int:
        return self.scene[behavior].lanes if self.scene else environments * self.seats(behavior)

    def most_mates(self, behavior: str) -> int:
        """How many teammates' steps each of its own holds."""
        if not (self.is_game and behavior in self.cooperating):
            return 0
        return (
            self.scene[behavior].mates if self.scene else max(Counter(self.teams_of(behavior)).values()) - 1
        )

    def seats(self, behavior: str) -> int:
        """How many lanes it has in each environment."""
        return len(self.agents[behavior]) if self.agents else 1

    def teams_of(self, behavior: str) -> list[int]:
        """The team of each of its seats in a game or, in Unity, each team that it has played on."""
        if self.scene:
            return list(self.scene[behavior].teams)
        return [self.teams[agent] for agent in self.agents[behavior]]

    def lanes(self, behavior: str, environments: range) -> slice:
        return slice(environments.start * self.seats(behavior), environments.stop * self.seats(behavior))

    def lanes_of(self, behavior: str, environment: int) -> slice:
        return self.lanes(behavior, range(environment, environment + 1))

    def allocate(self, environments: int, zeros: Callable[..., Array] = np.zeros) -> Buffers:
        buffers = {}
        for behavior, spaces in self.spaces.items():
            count = self.lane_count(behavior, environments)
            buffers[behavior] = LaneBuffers(
                zeros((count, spaces.action_width), spaces.action_dtype),
                tuple(zeros((count, *leaf.shape), leaf.dtype) for leaf in spaces.observations),
                zeros((count,), "float64"),
                zeros((count,), "bool"),
                zeros((count,), "bool"),
                zeros((count,), "bool") if self.is_game else None,
                zeros((count,), "float64") if self.is_game else None,
                zeros((count,), "int64") if self.scene else None,
            )
        return buffers


class EpisodeStart(NamedTuple):
    """What an environment's episode follows from, besides its actions."""

    seed: int
    parameters: Mapping[str, Any]
    env_state: Any = None  # given to `set_state` first, unless it is None


class Conditions(NamedTuple):
    """What was in force when an agent began an episode by itself, as Unity's do."""

    draw: ParameterDraw
    pairing: Pairing | None


class FinalInfo(NamedTuple):
    """Of an agent whose episode has ended. See `EpisodeReport`."""

    environment: int
    behavior: str
    lane: int
    info: dict[str, Any]
    watched: dict[str, StepValues]
    agent: Hashable | None = None
    game: int = 0
    conditions: Conditions | None = None  # None: those of its environment's reset


class TeamResult(NamedTuple):
    """Of a team whose game is over. See `TeamReport`."""

    environment: int
    behaviors: Sequence[str]  # that had agents on it
    team: int
    outcome: int
    terminated: bool
    group_reward: float | None
    game: int = 0
    conditions: Conditions | None = None  # as in `FinalInfo`, of its last agent


class Tick(NamedTuple):
    ended: Sequence[FinalInfo] = ()  # in order of environment and lane
    over: Sequence[int] = ()  # the environments that now wait for a reset
    teams: Sequence[TeamResult] = ()  # of their games


class Environments(Protocol):
    """Environments numbered from 0, in this process or in others. Resets are left to the caller."""

    buffers: Buffers

    def reset(self, starts: Mapping[int, EpisodeStart]) -> dict[int, Any]:
        """Start these episodes. Return what each environment's `get_state` gave just before."""

    def step(self, only: Sequence[int] | None = None) -> Tick:
        """Step all environments, or only these."""

    def close(self) -> None: ...
