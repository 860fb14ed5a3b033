"""The record of an environment's running episode, from which it can be played again."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from etude.core.episode import Pairing, ParameterDraw
from etude.core.spaces import Array, Spaces
from etude.environments.lanes import EpisodeStart, LaneBuffers

LONGEST_KEPT = 100_000  # ticks; playing a longer episode again would hold up a resume


class Decisions(NamedTuple):
    """One behavior's in one episode, in order of (tick, lane)."""

    actions: bytearray | None  # shared with later versions of this record, which only append
    size: int  # how many of those bytes are this version's
    digest: tuple[int, ...]  # a CRC-32 for each leaf of the observations acted on, and one for the ticks

    def extended(self, actions: Array, seen: Sequence[Array], keep: bool) -> "Decisions":
        """`seen` holds the observations that were acted on, leaf by leaf, and then each `tick_record`."""
        kept = self.actions if keep else None
        if kept is not None:
            kept[self.size :] = actions.tobytes()  # over those of a dropped iteration
        return Decisions(kept, self.size + actions.nbytes, extend_digest(self.digest, seen))

    def rows(self, spaces: Spaces) -> Array | None:
        if self.actions is None:
            return None
        return np.frombuffer(self.actions[: self.size], spaces.action_dtype).reshape(-1, spaces.action_width)


class EpisodeLog(NamedTuple):
    number: int  # of the episode, in its environment
    seed: int
    draw: ParameterDraw
    env_state: Any  # what `get_state` gave just before the reset
    ticks: int
    decisions: Mapping[str, Decisions]  # by behavior
    pairing: Pairing | None = None  # under self-play

    @property
    def start(self) -> EpisodeStart:
        return EpisodeStart(self.seed, self.draw.values, self.env_state)

    def extended(self, ticks: int, news: Mapping[str, tuple[Array, Sequence[Array]]]) -> "EpisodeLog":
        """After further ticks, with what `Decisions.extended` takes for each behavior."""
        ticks += self.ticks
        decisions = {
            name: it.extended(*news[name], ticks <= LONGEST_KEPT) for name, it in self.decisions.items()
        }
        return EpisodeLog(self.number, self.seed, self.draw, self.env_state, ticks, decisions, self.pairing)


def tick_record(buffers: LaneBuffers) -> Array:
    """What a digest takes in after a tick: each lane's reward and, in a game, whether it decides next."""
    return buffers.rewards if buffers.deciding is None else np.stack([buffers.rewards, buffers.deciding], -1)


def extend_digest(digest: tuple[int, ...], seen: Sequence[Array]) -> tuple[int, ...]:
    return tuple([zlib.crc32(array.tobytes(), crc) for array, crc in zip(seen, digest, strict=True)])
