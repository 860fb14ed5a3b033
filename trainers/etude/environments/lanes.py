"""The contract between sampling and every kind of environment.

A lane is one agent's seat in one environment. A tick is one call of `Environments.step`. Each behavior has
its own spaces, and so its own arrays, in which an environment's lanes lie side by side.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from etude.core.episode import StepValues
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

    def rows(self, rows: slice) -> "LaneBuffers":
        return LaneBuffers(
            self.actions[rows],
            tuple(leaf[rows] for leaf in self.observations),
            self.rewards[rows],
            self.terminated[rows],
            self.truncated[rows],
            None if self.deciding is None else self.deciding[rows],
            None if self.group_rewards is None else self.group_rewards[rows],
        )


Buffers = Mapping[str, LaneBuffers]  # by behavior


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

    def seats(self, behavior: str) -> int:
        """How many lanes it has in each environment."""
        return len(self.agents[behavior]) if self.agents else 1

    def teams_of(self, behavior: str) -> list[int]:
        """The team of each of its seats in a game."""
        return [self.teams[agent] for agent in self.agents[behavior]]

    def lanes(self, behavior: str, environments: range) -> slice:
        return slice(environments.start * self.seats(behavior), environments.stop * self.seats(behavior))

    def allocate(self, environments: int, zeros: Callable[..., Array] = np.zeros) -> Buffers:
        buffers = {}
        for behavior, spaces in self.spaces.items():
            count = environments * self.seats(behavior)
            buffers[behavior] = LaneBuffers(
                zeros((count, spaces.action_width), spaces.action_dtype),
                tuple(zeros((count, *leaf.shape), leaf.dtype) for leaf in spaces.observations),
                zeros((count,), "float64"),
                zeros((count,), "bool"),
                zeros((count,), "bool"),
                zeros((count,), "bool") if self.agents else None,
                zeros((count,), "float64") if self.agents else None,
            )
        return buffers


class EpisodeStart(NamedTuple):
    """What an environment's episode follows from, besides its actions."""

    seed: int
    parameters: Mapping[str, Any]
    env_state: Any = None  # given to `set_state` first, unless it is None


class FinalInfo(NamedTuple):
    """Of an agent whose episode has ended."""

    environment: int
    behavior: str
    seat: int
    info: dict[str, Any]
    watched: dict[str, StepValues]


class TeamResult(NamedTuple):
    """Of a team whose game is over. See `TeamReport`."""

    environment: int
    team: int
    outcome: int
    terminated: bool
    group_reward: float | None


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
