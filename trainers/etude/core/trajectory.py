"""Steps of experience, as sampling gives them and trainers take them."""

from typing import NamedTuple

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
