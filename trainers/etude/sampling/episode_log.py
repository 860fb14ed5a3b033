"""The record of a running episode, from which it can be played again."""

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from etude.core.episode import ParameterDraw
from etude.core.spaces import Array
from etude.environments.serial import EpisodeStart

LONGEST_KEPT = 100_000  # steps; playing a longer episode again would hold up a resume


class EpisodeLog(NamedTuple):
    number: int  # of the episode, in its environment
    seed: int
    draw: ParameterDraw
    env_state: Any  # what `get_state` gave just before the reset
    length: int
    reward: float
    actions: bytearray | None  # float32; shared with later versions of this record, which only append
    digest: tuple[int, ...]  # a CRC-32 for each part of the observations acted on, and one for the rewards

    @property
    def start(self) -> EpisodeStart:
        return EpisodeStart(self.seed, self.draw.values, self.env_state)

    def extended(self, actions: Array, seen: Sequence[Array], reward: float) -> "EpisodeLog":
        """After these further steps. `seen` holds their observations, part by part, and then rewards."""
        length = self.length + len(actions)
        kept = self.actions if length <= LONGEST_KEPT else None
        if kept is not None:
            kept[self.length * actions[0].nbytes :] = actions.tobytes()  # over those of a dropped iteration
        digest = extend_digest(self.digest, seen)
        return EpisodeLog(self.number, self.seed, self.draw, self.env_state, length, reward, kept, digest)

    def action_rows(self, width: int) -> Array | None:
        if self.actions is None:
            return None
        return np.frombuffer(self.actions[: self.length * width * 4], np.float32).reshape(-1, width)


def extend_digest(digest: tuple[int, ...], seen: Sequence[Array]) -> tuple[int, ...]:
    return tuple([zlib.crc32(array.tobytes(), crc) for array, crc in zip(seen, digest, strict=True)])
