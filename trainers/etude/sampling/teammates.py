"""Recording steps together with what the agent's teammates saw and did."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from etude.core.spaces import Array, Observations
from etude.core.trajectory import Mates, Trajectory
from etude.environments.lanes import EnvSpec, LaneBuffers


class Teammates:
    """An agent's mates are the other living agents of its behavior on its team."""

    def __init__(self, spec: EnvSpec, behavior: str, buffers: LaneBuffers) -> None:
        self._buffers = buffers
        self._most = spec.most_mates(behavior)
        self._groups = buffers.groups
        if self._groups is None:
            teams = np.array(spec.teams_of(behavior)) + 1
            games = np.arange(len(buffers.rewards) // len(teams))
            self._groups = (games[:, None] * teams.max() + teams).ravel().astype(np.int64)

    def _table(self) -> tuple[Array, Array]:
        assert self._groups is not None
        return _mates_of_lanes(self._groups.tobytes(), self._most)

    def blank(self) -> tuple[Observations, Array, Array]:
        """For `OpenSteps.mates`."""
        mates, exist = self._table()
        observations = tuple(np.zeros_like(leaf[mates]) for leaf in self._buffers.observations)
        return observations, np.zeros_like(self._buffers.actions[mates]), np.zeros_like(exist)

    def open(
        self, kept: tuple[Observations, Array, Array], lanes: Array, actions: Array, is_open: Array
    ) -> None:
        """Once these lanes have decided. A mate that waits is kept with its latest decision."""
        mates, exist = (it[lanes] for it in self._table())
        for own, leaf in zip(kept[0], self._buffers.observations, strict=True):
            own[lanes] = leaf[mates]
        kept[1][lanes], kept[2][lanes] = actions[mates], exist & is_open[mates]

    def rewards(self, is_open: Array) -> Array:
        """What each lane's mates earned for themselves in this tick."""
        mates, exist = self._table()
        earned: Array = (self._buffers.rewards * is_open)[mates].sum(1, where=exist)
        return earned

    def closed(
        self, steps: Trajectory, kept: tuple[Observations, Array, Array], lanes: Array, is_open: Array
    ) -> Trajectory:
        """These lanes' steps with their mates."""
        buffers, (mates, exist) = self._buffers, (it[lanes] for it in self._table())
        assert buffers.deciding is not None
        goes_on = exist & ((is_open | buffers.deciding) & ~buffers.terminated)[mates]
        return steps._replace(
            mates=Mates(
                tuple([leaf[lanes] for leaf in kept[0]]),
                kept[1][lanes],
                kept[2][lanes],
                tuple([leaf[mates] for leaf in buffers.observations]),
                goes_on,
            )
        )


def missing_mates(spec: EnvSpec) -> Iterator[str]:
    """Warnings about agents that a user would take for mates, and that are none."""
    for name in (name for name in spec.agents if name in spec.cooperating):
        teams = spec.teams_of(name)
        if others := [it for it in spec.agents if it != name and set(spec.teams_of(it)) & set(teams)]:
            yield (
                f"POCA sees only the mates of an agent's own behavior. So {name!r} gets no credit for what "
                f"{others[0]!r} earns, nor for group rewards that come after its own agents have all left."
            )
        elif len(set(teams)) == len(teams) > 2:
            yield f"Each agent of {name!r} is a team of one, so POCA sees no mates. Set env_settings.teams."


@lru_cache(8)
def _mates_of_lanes(groups: bytes, most: int) -> tuple[Array, Array]:
    """[lanes, most]: their lanes, and which exist. In a smaller team, the rest repeat the lane itself."""
    numbers, members = np.frombuffer(groups, np.int64).tolist(), defaultdict(list)
    for lane, number in enumerate(numbers):
        members[number].append(lane)
    members[0] = []
    rows = [
        [*(it for it in members[number] if it != lane), *[lane] * most] for lane, number in enumerate(numbers)
    ]
    lanes = np.array([row[:most] for row in rows], np.int64)
    return lanes, lanes != np.arange(len(lanes))[:, None]
