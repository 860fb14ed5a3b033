"""Population-based training (Jaderberg et al. 2017): the worst members take over from the best, and vary."""

import logging
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from etude.core.seeding import Stream
from etude.settings.sweep import SweepRange
from etude.sweeps.plan import Values
from etude.sweeps.scheduler import Arrival, Scheduler
from etude.sweeps.state import Combination, Exploit, SweepState

log = logging.getLogger(__name__)

_REDRAWN = 0.25  # the chance of a new draw, in place of a small step
_FACTORS = (0.8, 1.2)
_NEAR_ONE = ("gamma", "lambd")  # what counts is their distance from 1


class Population(Scheduler):
    """A member is a combination. Nothing is decided until all have paused, so their order plays no part."""

    def __init__(self, state: SweepState) -> None:
        super().__init__(state)
        assert state.plan.sweep.population is not None
        self._settings = state.plan.sweep.population
        self._spaces = state.plan.sweep.parameters
        self._draws = Stream(state.plan.seeds[0], "population")
        self._arrived: dict[int, Arrival] = {}  # by the member's number

    def first_values(self) -> Iterator[Values]:
        """A Latin hypercube: each range is cut into a part for each member, so none is left untried."""
        rng, size = self._draws.at(0), self._settings.size
        shares = {key: (rng.permutation(size) + rng.random(size)) / size for key in self._spaces}
        for number in range(size):
            yield {key: _at(space, float(shares[key][number])) for key, space in self._spaces.items()}

    def next_pause(self, combination: Combination, max_steps: int) -> int | None:
        interval = self._settings.interval
        return (self._state.paused_at // interval + 1) * interval if self._settings.quantile else None

    def decide(self, combination: Combination, arrival: Arrival | None) -> Sequence[Combination]:
        if arrival and all(arrival.finished):
            combination.outcome = "finished"
        elif arrival:
            self._arrived[combination.number] = arrival
        live = [it for it in self._state.combinations if not it.outcome]
        if not live or any(it.number not in self._arrived for it in live):
            return ()
        self._state.paused_at = max(steps for it in self._arrived.values() for steps in it.steps)
        self._exploit([it for it in live if not any(self._arrived[it.number].finished)])
        self._arrived.clear()
        return live

    def _exploit(self, members: list[Combination]) -> None:
        state, arrived = self._state, self._arrived
        members.sort(key=lambda it: arrived[it.number].mean, reverse=state.plan.objective.mode == "max")
        count = min(math.ceil(len(members) * self._settings.quantile), len(members) // 2)
        rng = self._draws.at(state.paused_at)
        for member in members[len(members) - count :]:
            source = members[rng.integers(count)]
            own, better = arrived[member.number], arrived[source.number]
            member.values = {
                key: varied(key, it, self._spaces[key], rng) for key, it in source.values.items()
            }
            state.exploits.append(
                Exploit(member.number, own.steps[0], source.number, better.steps[0], member.values)
            )
            message = "Member %d, at %.4g, goes on from member %d, at %.4g."
            log.info(message, member.number, own.mean, source.number, better.mean)


def varied(key: str, value: Any, space: SweepRange, rng: np.random.Generator) -> Any:
    """A value of the same range and type: mostly one nearby."""
    if rng.random() < _REDRAWN:
        return _at(space, rng.random())
    if space.values:
        place = space.position(value)
        neighbours = [it for it in (place - 1, place + 1) if 0 <= it < len(space.values)]
        return space.values[rng.choice(neighbours or [place])]
    factor, (low, high) = float(rng.choice(_FACTORS)), space.bounds
    if space.int_uniform:  # by at least one, or small numbers would never move
        moved = value + round(math.copysign(max(1, abs(value * (factor - 1))), factor - 1))
    else:
        moved = 1 - (1 - value) * factor if key.rpartition(".")[2] in _NEAR_ONE else value * factor
    return min(max(moved, low), high)


def _at(space: SweepRange, share: float) -> Any:
    """The value that has this share of the range, from 0 to less than 1, below it."""
    if space.values:
        return space.values[int(share * len(space.values))]
    low, high = space.bounds
    if space.int_uniform:
        return low + int(share * (high - low + 1))
    return min(low * (high / low) ** share if space.log_uniform else low + share * (high - low), high)
