"""Recording steps together with what the agent's teammates saw and did."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from etude.core.spaces import Array, Observations
from etude.core.trajectory import Mates, Trajectory
from etude.environments.lanes import EnvSpec, LaneBuffers


class Teammates:
    """An agent's mates are the other living agents of its behavior on its team."""

    def __init__(self, teams: Sequence[int], buffers: LaneBuffers) -> None:
        """`teams` holds the team of each of the behavior's seats in a game."""
        self._buffers = buffers
        self._lanes, self._exist = _mates_of_lanes(tuple(teams), len(buffers.rewards) // len(teams))

    def blank(self) -> tuple[Observations, Array, Array]:
        """For `OpenSteps.mates`."""
        observations = tuple(np.zeros_like(leaf[self._lanes]) for leaf in self._buffers.observations)
        return observations, np.zeros_like(self._buffers.actions[self._lanes]), np.zeros_like(self._exist)

    def open(
        self, kept: tuple[Observations, Array, Array], lanes: Array, actions: Array, is_open: Array
    ) -> None:
        """Once these lanes have decided. A mate that waits is kept with its latest decision."""
        mates = self._lanes[lanes]
        for own, leaf in zip(kept[0], self._buffers.observations, strict=True):
            own[lanes] = leaf[mates]
        kept[1][lanes], kept[2][lanes] = actions[mates], self._exist[lanes] & is_open[mates]

    def rewards(self, is_open: Array) -> Array:
        """What each lane's mates earned for themselves in this tick."""
        earned: Array = (self._buffers.rewards * is_open)[self._lanes].sum(1, where=self._exist)
        return earned

    def closed(
        self, steps: Trajectory, kept: tuple[Observations, Array, Array], lanes: Array, is_open: Array
    ) -> Trajectory:
        """These lanes' steps with their mates."""
        buffers, mates = self._buffers, self._lanes[lanes]
        assert buffers.deciding is not None
        goes_on = self._exist[lanes] & ((is_open | buffers.deciding) & ~buffers.terminated)[mates]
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
def _mates_of_lanes(teams: tuple[int, ...], games: int) -> tuple[Array, Array]:
    """[lanes, mates]: their lanes, and which exist. In a smaller team, the rest repeat the lane itself."""
    others = [
        [mate for mate, it in enumerate(teams) if it == team and mate != seat]
        for seat, team in enumerate(teams)
    ]
    most = max(map(len, others))
    seats = np.array([own + [seat] * (most - len(own)) for seat, own in enumerate(others)], np.int64)
    lanes = np.concatenate([seats + game * len(teams) for game in range(games)])
    return lanes, lanes != np.arange(len(lanes))[:, None]
