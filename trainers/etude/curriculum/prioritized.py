"""Drawing most where the policy is learning fastest, by absolute learning progress (arXiv 1910.07224)."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from etude.core.episode import Report
from etude.curriculum.cells import Cell, Outcomes, learning_progress, partition
from etude.curriculum.distribution import Region
from etude.curriculum.measures import has_measure, measure_of
from etude.curriculum.quantiles import quantile
from etude.settings.samplers import Choice, Prioritized

UNIFORM_SHARE = 0.2  # of draws, so that progress elsewhere is noticed
SLOTS = 16  # into which a range is divided: the finest that a cell can be
MOST_EPISODES = 4096  # that are remembered
REMEMBERED_SHARE = 0.5  # of all episodes. Learning slows as a run goes on, so the periods compared grow
FEWEST_NEW_EPISODES = 16  # between two choices of cells
FAVOURED_KEYS = ("favoured", "favoured_low", "favoured_high")


class Axis:
    """One parameter's values, as a row of slots that a uniform draw is equally likely to fall in."""

    def __init__(self, settings: Prioritized, integer: bool) -> None:
        self.sampler = sampler = settings.evenly
        self._integer = integer
        if isinstance(sampler, Choice):
            self._listed = {repr(value): slot for slot, value in enumerate(sampler.values)}
            self.slots = len(sampler.values)
            return
        low, high = sampler.min_value, sampler.max_value
        # A whole number n stands for all from n - 0.5 to n + 0.5.
        self._low, high = (math.ceil(low) - 0.5, math.floor(high) + 0.5) if integer else (low, high)
        self._width = high - self._low
        self.slots = min(SLOTS, round(self._width) if integer else SLOTS) if self._width else 1

    def slot(self, value: Any) -> int | None:
        """None for a value that was drawn under other settings, before a resume."""
        if isinstance(self.sampler, Choice):
            return self._listed.get(repr(value))
        if not self._width:
            return 0
        if not isinstance(value, int | float) or not 0 <= (offset := value - self._low) <= self._width:
            return None
        return min(int(offset / self._width * self.slots), self.slots - 1)

    def values(self, start: int, stop: int) -> list[Any]:
        """The middle, first and last value of some slots, in a form that a result can hold."""
        inset = 1e-9 if self._integer or isinstance(self.sampler, Choice) else 0  # the edge is the next one's
        places = (start + stop) / 2, start + inset, stop - inset
        values = (quantile(self.sampler, place / self.slots, self._integer) for place in places)
        return [json.dumps(it) if isinstance(it, list | dict) else it for it in values]


class PrioritizedBox:
    """All the parameters that are prioritized at present, which are drawn together."""

    def __init__(self, parameters: Mapping[str, tuple[Prioritized, bool]]) -> None:
        """For each parameter, its sampler and whether it is whole. The samplers have one measure."""
        self._axes = {name: Axis(*it) for name, it in parameters.items()}
        self._settings = {name: [it.model_dump(), integer] for name, (it, integer) in parameters.items()}
        self._measure = next(sampler.measure for sampler, _ in parameters.values())
        self._slots = tuple(axis.slots for axis in self._axes.values())
        self._whole = Cell((0,) * len(self._slots), self._slots)
        self._favoured: dict[Cell, float] = {}  # the learning progress of each cell that shows any
        self._episodes = self._chosen_at = 0
        # These three are replaced and never changed, since a saved state shares them.
        self._numbers = np.zeros(0, np.int64)
        self._positions = np.zeros((0, len(self._slots)), np.int32)
        self._measures = np.zeros(0)

    def record(self, reports: Sequence[Report]) -> bool:
        """Take in an iteration's episodes, and return whether the regions have changed."""
        if not (placed := list(self._placed(reports))):
            return False
        positions, measures = zip(*placed, strict=True)
        numbers = np.append(self._numbers, self._episodes + np.arange(len(placed)))
        self._episodes += len(placed)
        oldest = int(self._episodes * (1 - REMEMBERED_SHARE))
        stride = 2 ** ((self._episodes - oldest - 1) // MOST_EPISODES).bit_length()
        kept = (numbers >= oldest) & (numbers % stride == 0)
        self._numbers = numbers[kept]
        self._positions = np.concatenate([self._positions, np.array(positions, np.int32)])[kept]
        self._measures = np.append(self._measures, measures)[kept]

        if self._episodes - self._chosen_at < max(FEWEST_NEW_EPISODES, (self._episodes - oldest) // 16):
            return False
        self._chosen_at = self._episodes
        outcomes = Outcomes(self._positions, self._measures, 2 * self._numbers >= oldest + self._episodes)
        progress = {cell: learning_progress(it) for cell, it in partition(self._slots, outcomes).items()}
        self._favoured = {cell: it for cell, it in progress.items() if it}
        return True

    @property
    def regions(self) -> tuple[Region, ...]:
        """Besides the uniform share, each point is drawn in proportion to the progress in its cell."""
        if not self._favoured:
            return ()
        masses = [it * (cell.size / self._whole.size) for cell, it in self._favoured.items()]
        return tuple(
            Region((1 - UNIFORM_SHARE) * total / sum(masses), self._spans(cell))
            for cell, total in zip(self._favoured, accumulate(masses), strict=True)
        )

    def report(self) -> dict[str, Any]:
        """The likeliest cell, which is the whole box while no progress shows."""
        cell = max(self._favoured, key=self._favoured.__getitem__, default=self._whole)
        return {
            f"parameters/{name}/{key}": value
            for (name, axis), start, stop in zip(self._axes.items(), *cell, strict=True)
            for key, value in zip(FAVOURED_KEYS, axis.values(start, stop), strict=True)
        }

    def get_state(self) -> dict[str, Any]:
        return {
            "settings": self._settings,
            "episodes": self._episodes,
            "chosen_at": self._chosen_at,
            "numbers": self._numbers,
            "positions": self._positions,
            "measures": self._measures,
            "favoured": [[list(cell.starts), list(cell.stops), it] for cell, it in self._favoured.items()],
        }

    def set_state(self, state: Mapping[str, Any]) -> None:
        """The state of another box, or of another measure, says nothing about this one."""
        if list(state["settings"].items()) == list(self._settings.items()):
            self._episodes, self._chosen_at = state["episodes"], state["chosen_at"]
            self._numbers, self._measures = state["numbers"], state["measures"]
            self._positions = state["positions"]
            self._favoured = {
                Cell(tuple(starts), tuple(stops)): it for starts, stops, it in state["favoured"]
            }

    def _placed(self, reports: Sequence[Report]) -> Iterator[tuple[list[int | None], float]]:
        for report in reports:
            values = report.draw.values
            position = [
                axis.slot(values[name]) if name in values else None for name, axis in self._axes.items()
            ]
            if None not in position and has_measure(report, self._measure):
                yield position, measure_of(report, self._measure, next(iter(self._axes)))

    def _spans(self, cell: Cell) -> dict[str, tuple[float, float]]:
        return {
            name: (start / axis.slots, stop / axis.slots)
            for (name, axis), start, stop in zip(self._axes.items(), *cell, strict=True)
            if stop - start < axis.slots
        }
