"""Demonstrations, as a replay buffer that never changes."""

from collections.abc import Iterator, Mapping

import numpy as np

from etude.compiled.architecture import Architecture
from etude.core.spaces import Array, Observations, Spaces
from etude.demonstrations.reading import Recordings
from etude.learning.replay import Replay
from etude.networks.normalizer import Moments
from etude.settings.behavior import BehaviorSettings

_STEPS_AT_ONCE = 1024


class _Recorded(Replay):
    """The actor's memory was not recorded, so it is blank at each step and takes no room."""

    def __init__(self, spaces: Spaces, steps: int, memory_size: int) -> None:
        super().__init__(spaces, 1, steps, 0, steps, looks_back=bool(memory_size))
        self._memory_size = memory_size

    def memory(self, ids: Array) -> Array:
        return np.zeros((len(ids), self._memory_size), np.float32)


class Demonstrations:
    def __init__(self, recordings: Recordings, spaces: Spaces, memory_size: int) -> None:
        """It empties the list of episodes on the way, since they may fill the machine."""
        episodes = recordings.episodes
        self._episode_steps = np.concatenate([np.arange(len(it.rewards)) for it in episodes])
        self.steps = len(self._episode_steps)
        self.replay = _Recorded(spaces, self.steps, memory_size)
        self.state = self.replay.start()
        episodes.reverse()
        while episodes:
            self.state = self.replay.add(self.state, episodes.pop().trajectory())

    def observations(self) -> Iterator[Observations]:
        """All that were acted on, a bounded number at a time."""
        for first in range(0, self.steps, _STEPS_AT_ONCE):
            yield self.replay.observations(np.arange(first, min(self.steps, first + _STEPS_AT_ONCE)))

    def firsts(self, length: int) -> Array:
        """The ids at which sequences of this length begin, if each episode is cut up from its start."""
        return np.flatnonzero(self._episode_steps % length == 0)


Shown = Mapping[str, Demonstrations]  # by the section that uses them; see `BehaviorSettings.demo_paths`


def shown_to(settings: BehaviorSettings, spaces: Spaces, recordings: Mapping[str, Recordings]) -> Shown:
    memory = settings.network_settings.memory
    size = memory.memory_size if memory else 0
    by_path = {path: Demonstrations(own, spaces, size) for path, own in recordings.items()}
    return {section: by_path[path] for section, path in settings.demo_paths.items()}


def primed(moments: Moments, architecture: Architecture, shown: Shown) -> Moments:
    """A new normalizer begins with what the policy is about to learn from. GAIL has one of its own."""
    if moments.samples:
        return moments
    for own in dict.fromkeys(own for section, own in shown.items() if section != "gail"):
        for observations in own.observations():
            moments = architecture.observe(moments, observations)
    return moments
