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
    behavior: str = ""
    agent: Hashable | None = None  # in a game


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
    tick: int = 0  # at which it ended, counted within its sample
    game: int = 0  # in Unity, where a player has many at once: its number, in the order of their starts

    @property
    def behavior(self) -> str:
        return self.episode.behavior

    @property
    def agent(self) -> Hashable | None:
        return self.episode.agent

    @property
    def env_index(self) -> int:
        return self.episode.env_index


class Pairing(NamedTuple):
    """Who plays one game of self-play."""

    team: int  # the one that learns
    opponents: Mapping[str, int]  # by behavior, the number of the snapshot that plays it on the other teams

    def opponent(self, behavior: str) -> int:
        """A behavior that has appeared since the game began has had only its first snapshot."""
        return self.opponents.get(behavior, 0)


class TeamReport(NamedTuple):
    """How a finished game went for a team. There is one for each behavior that has agents on it."""

    behavior: str
    team: int
    outcome: int  # 1 for a win, 0 for a draw and -1 for a loss
    terminated: bool  # whether the rules ended it for this team, and no time limit
    group_reward: float | None  # the total; None if `info` never held one
    draw: ParameterDraw
    env_index: int
    tick: int = 0
    pairing: Pairing | None = None
    elo: float | None = None  # the behavior's rating after this game, under self-play
    game: int = 0  # as in `EpisodeReport`


Report = EpisodeReport | TeamReport
