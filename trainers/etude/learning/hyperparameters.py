"""Hyperparameters inside compiled code, where they read like the settings.

Their floats travel as one array, so that a schedule, an edited config or a sweep reuses the compiled code.
"""

from typing import Any

import numpy as np

from etude.core.spaces import Array
from etude.networks.layers import Tensor
from etude.settings.base import Section


def linear(start: float, end: float, progress: float) -> float:
    return start + (end - start) * min(progress, 1.0)


class Traced:
    """A float `x` follows `x_schedule`, if the section has that key, to `x_final` or 0."""

    def __init__(self, section: Section) -> None:
        self._section = section
        self._given = given = dict(section)
        self._floats = [name for name, value in given.items() if isinstance(value, float)]
        self._scheduled = [name for name in self._floats if f"{name}_schedule" in given]
        self.is_constant = all(given[f"{name}_schedule"] == "constant" for name in self._scheduled)

    def scheduled(self, progress: float) -> dict[str, float]:
        given = self._given
        return {
            name: linear(given[name], given.get(f"{name}_final", 0.0), progress)
            if given[f"{name}_schedule"] == "linear"
            else given[name]
            for name in self._scheduled
        }

    def array(self, progress: float) -> Array:
        values = self._given | self.scheduled(progress)
        with np.errstate(over="ignore"):  # a bound of 1e300 becomes infinite, which is what it meant
            return np.array([values[name] for name in self._floats], np.float32)

    def read(self, array: Tensor) -> Any:
        """The section, with its floats taken from what `array` gave."""
        return self._section.model_copy(update={name: array[n] for n, name in enumerate(self._floats)})
