"""Steps of experience, as sampling gives them and trainers take them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from etude.core.spaces import Array, Observations


class Trajectory(NamedTuple):
    """Arrays are [T, B, ...]. A column holds one lane's steps, in order and with no gaps."""

    observations: Observations
    actions: Array
    rewards: Array  # the environment's own
    terminated: Array
    truncated: Array
    next_observations: Observations  # at an episode's end its last observation, never the next one's first
    episode_steps: Array  # 0 at an agent's first step
    memory: Array  # [B, memory_size]: the actor's, before row 0

    @property
    def steps(self) -> int:
        return self.rewards.size

    def mapped(self, change: Callable[[Array], Array]) -> "Trajectory":
        """With this applied to each array that has rows."""
        return joined([self], lambda arrays: change(arrays[0]), self.memory)


def joined(
    parts: Sequence[Trajectory], join: Callable[[Sequence[Array]], Array], memory: Array
) -> Trajectory:
    """One trajectory, each of whose arrays with rows is `join` of the parts' own."""

    def field(values: Sequence[Any]) -> Any:
        if isinstance(values[0], tuple):
            return tuple(map(join, zip(*values, strict=True)))
        return None if values[0] is None else join(values)

    columns = zip(Trajectory._fields, zip(*parts, strict=True), strict=True)
    return Trajectory._make(memory if name == "memory" else field(values) for name, values in columns)
