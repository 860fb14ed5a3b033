"""Finding where, in a box of parameters, a measure is changing fastest.

A grid would need more cells with each parameter. So the box is cut as a regression tree cuts it, only
where episodes show a difference, and a parameter that does not matter costs no cell.
"""

import heapq
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MOST_CELLS = 32
FEWEST_EPISODES = 8  # in a cell
STANDARD_ERRORS = 1.5  # of a change, that are put down to noise
CUT_EVIDENCE = 6  # a cut must explain this many variances more than the best of as many useless cuts would


class Cell(NamedTuple):
    """A part of the box. Along each axis it covers the slots from `starts` up to, but without, `stops`."""

    starts: tuple[int, ...]
    stops: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(stop - start for start, stop in zip(self.starts, self.stops, strict=True))


class Outcomes(NamedTuple):
    positions: NDArray[np.int32]  # [episode, axis]: the slot in which each parameter's value lay
    measures: NDArray[np.float64]  # [episode]
    is_recent: NDArray[np.bool_]  # [episode]: the later of the two periods that are compared

    def where(self, chosen: NDArray[np.bool_]) -> "Outcomes":
        return Outcomes(self.positions[chosen], self.measures[chosen], self.is_recent[chosen])


class _Cut(NamedTuple):
    explained: float  # the sum of squares that it removes
    axis: int
    slot: int  # the first of the upper part


def learning_progress(outcomes: Outcomes) -> float:
    """How far the mean has moved from one period to the next, up or down, beyond what noise explains."""
    measures, is_recent = outcomes.measures, outcomes.is_recent
    before, after = measures[~is_recent], measures[is_recent]
    if not (len(before) and len(after) and np.ptp(measures)):
        return 0.0
    error = measures.std() * math.sqrt(1 / len(before) + 1 / len(after))
    return max(0.0, float(abs(after.mean() - before.mean()) - STANDARD_ERRORS * error))


def partition(slots: tuple[int, ...], outcomes: Outcomes) -> dict[Cell, Outcomes]:
    """Cut a box with so many slots along each axis into cells, within each of which episodes go alike."""
    cells: dict[Cell, Outcomes] = {}
    cuts: list[tuple[float, int, int, Cell]] = []  # a heap, with the most telling first

    def add(cell: Cell, inside: Outcomes) -> None:
        cells[cell] = inside
        if cut := _best_cut(slots, inside):
            heapq.heappush(cuts, (-cut.explained, cut.axis, cut.slot, cell))

    add(Cell((0,) * len(slots), slots), outcomes)
    while cuts and len(cells) < MOST_CELLS:
        _, axis, slot, cell = heapq.heappop(cuts)
        inside = cells.pop(cell)
        is_upper = inside.positions[:, axis] >= slot
        add(Cell(cell.starts, _with(cell.stops, axis, slot)), inside.where(~is_upper))
        add(Cell(_with(cell.starts, axis, slot), cell.stops), inside.where(is_upper))
    return cells


def _with(corner: tuple[int, ...], axis: int, slot: int) -> tuple[int, ...]:
    return (*corner[:axis], slot, *corner[axis + 1 :])


def _best_cut(slots: tuple[int, ...], outcomes: Outcomes) -> _Cut | None:
    """The cut that best separates high measures from low in both periods, if chance would not do as well."""
    episodes = len(outcomes.measures)
    if episodes < 2 * FEWEST_EPISODES or not np.ptp(outcomes.measures):
        return None
    # All the axes' slots are laid end to end, and each stands for the cut just above it.
    firsts = np.cumsum((0, *slots[:-1]))
    axes = np.repeat(np.arange(len(slots)), slots)
    explained, lower = np.zeros(len(axes)), np.zeros(len(axes), int)
    for period in (outcomes.where(outcomes.is_recent), outcomes.where(~outcomes.is_recent)):
        if count := len(period.measures):
            places = (period.positions + firsts).ravel()
            deviations = np.repeat(period.measures - period.measures.mean(), len(slots))
            below = np.bincount(places, minlength=len(axes)).cumsum() - count * axes
            sums = np.bincount(places, deviations, len(axes)).cumsum()  # 0 again at the end of each axis
            explained += sums**2 * count / np.maximum(below * (count - below), 1)
            lower += below
    allowed = np.minimum(lower, episodes - lower) >= FEWEST_EPISODES
    best = int(np.argmax(explained * allowed))
    if not allowed[best]:
        return None
    if explained[best] <= outcomes.measures.var() * (2 * math.log(allowed.sum()) + CUT_EVIDENCE):
        return None
    return _Cut(float(explained[best]), int(axes[best]), int(best - firsts[axes[best]] + 1))
