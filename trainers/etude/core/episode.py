"""What is known about an episode: how it was set up, and how it went."""

from collections.abc import Mapping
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


class EpisodeReport(NamedTuple):
    """A finished episode as the curriculum sees it."""

    episode: Episode
    draw: ParameterDraw
    info_max: Mapping[str, float]  # the highest value of each watched `info` key that the episode reported
    behavior: str = ""
    tick: int = 0  # at which it ended, counted within its sample
