"""What decides a sweep's course. A scheduler is plain logic: it changes the state, and touches no file."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from etude.sweeps.plan import Values
from etude.sweeps.state import Combination, SweepState


class Arrival(NamedTuple):
    """A combination at its pause."""

    mean: float  # of the metric, over its trials
    steps: Sequence[int]  # each trial's, in the ranked behavior
    finished: Sequence[bool]  # whether each trial's run has ended instead


class Scheduler:
    """This one trains every combination of a grid to its end. `Search` and `Population` extend it."""

    def __init__(self, state: SweepState) -> None:
        self._state = state

    def first_values(self) -> Iterable[Values]:
        """The combinations that are known from the start."""
        return self._state.plan.grid()

    def propose(self) -> Values | None:
        """Another combination, now that there is room for one."""
        return None

    def next_pause(self, combination: Combination, max_steps: int) -> int | None:
        """The steps after which its trials wait for a decision."""
        return None

    def decide(self, combination: Combination, arrival: Arrival | None) -> Sequence[Combination]:
        """Hear that a combination has paused or, with no arrival, ended. Return those that now go on."""
        return ()
