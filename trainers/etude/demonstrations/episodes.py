"""What the readers of each format give, and the checks that they share."""

from typing import NamedTuple

import numpy as np

from etude.core.spaces import Array, Leaf, Observations, Spaces
from etude.core.trajectory import Trajectory

_LARGEST = np.finfo(np.float32).max


class Unusable(Exception):
    """The text goes after the name of the file."""


class Recorded(NamedTuple):
    """One episode of T steps, in a run's own forms."""

    observations: Observations  # [T + 1, ...]
    actions: Array
    rewards: Array
    terminated: bool  # or else it was cut short

    def trajectory(self) -> Trajectory:
        """With one column. Its observations are views."""
        steps = np.arange(len(self.rewards))[:, None]
        is_last = steps == steps[-1]
        return Trajectory(
            tuple(leaf[:-1, None] for leaf in self.observations),
            self.actions[:, None],
            self.rewards[:, None],
            is_last & self.terminated,
            is_last & (not self.terminated),
            tuple(leaf[1:, None] for leaf in self.observations),
            steps,
            np.zeros((1, 0), np.float32),
        )


def stored(leaf: Leaf, values: Array) -> Array:
    """A batch of one part of the observations, as a run keeps it."""
    _check_finite(values, leaf.label)
    try:
        batch = leaf.cast(values)
    except ValueError as error:
        raise Unusable(f"has an unusable {leaf.label}: {error}") from None
    if leaf.kind == "discrete" and leaf.outside(batch).any():
        raise Unusable(f"has a value outside the space of the {leaf.label}")
    return leaf.as_stored(batch)


def checked(
    spaces: Spaces, observations: Observations, actions: Array, rewards: Array, terminated: bool
) -> Recorded:
    """`actions` are rows. Masks are opened for the actions that were taken, since a person is not bound by
    them, and the last one if it allows nothing, as in sampling.
    """
    _check_finite(actions, "action")
    _check_finite(rewards, "reward")
    for column, branch in enumerate(spaces.branches, spaces.continuous):
        choices = actions[:, column]
        if not np.isin(choices, range(branch.stop - branch.start)).all():
            raise Unusable("has a discrete action that is outside the action space")
        if spaces.masked:
            masks = observations[-1][:, branch]
            masks[np.arange(len(choices)), choices.astype(int)] = True
            masks[-1] |= not masks[-1].any()
    rows, bounded = actions.astype(np.float32), np.flatnonzero(spaces.action_range.bounded)
    rows[:, bounded] = rows[:, bounded].clip(-1, 1)
    return Recorded(observations, rows, rewards.astype(np.float64), terminated)


def _check_finite(values: Array, label: str) -> None:
    if values.dtype.kind not in "biuf" or (
        values.dtype.kind == "f" and not (np.abs(values) <= _LARGEST).all()
    ):
        raise Unusable(f"has a non-finite {label}")
