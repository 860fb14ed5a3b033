"""What is known about an episode: how it was set up, and how it went."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple


@dataclass(frozen=True, slots=True)
class Episode:
    """A finished episode. `reward` is the sum of the environment's own rewards, `info` its last `info`."""

    reward: float
    length: int
    terminated: bool
    truncated: bool
    info: Mapping[str, Any]
    parameters: Mapping[str, Any]
    env_index: int


class ParameterDraw(NamedTuple):
    """The parameter values for one episode, and what the curriculum must know when that episode ends."""

    values: dict[str, Any]
    generation: int = 0  # how many lesson changes came before the draw
    pinned: tuple[str, str] | None = None  # (parameter, "low" or "high") if it tests an adaptive range's end


@dataclass(slots=True)
class StepValues:
    """What one `info` key has held, over the steps of an episode that reported it."""

    steps: int = 0
    total: float = 0.0
    low: float = math.inf
    high: float = -math.inf
    boolean: bool = True


class EpisodeReport(NamedTuple):
    """A finished episode, with all that its measures need."""

    episode: Episode
    draw: ParameterDraw
    watched: Mapping[str, StepValues]  # for each watched `info` key that the episode reported
    behavior: str = ""
    tick: int = 0  # at which it ended, counted within its sample
    agent: Hashable | None = None  # in a game
