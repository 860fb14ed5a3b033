"""When a lesson is left: for the next one, or for the one before."""

import math
from collections import deque
from collections.abc import Mapping
from statistics import fmean
from typing import Any, NamedTuple

from etude.core.episode import Report
from etude.curriculum.measures import has_measure, measure_of
from etude.settings.parameters import CompletionCriteria, RegressionCriteria

SMOOTHING = 0.25  # the weight of the past, as in ML-Agents


class Progress(NamedTuple):
    """Steps, as a share of `max_steps`."""

    run: float
    behaviors: Mapping[str, float] = {}  # if there are several

    def of(self, behavior: str | None) -> float:
        return self.behaviors.get(behavior or "", self.run)


class Criterion:
    """A lesson's completion or regression criteria, and the episodes that count towards them."""

    def __init__(self, parameter: str, settings: CompletionCriteria | RegressionCriteria) -> None:
        self.settings = settings
        self.goes_back = isinstance(settings, RegressionCriteria)
        self.side = "below" if self.goes_back else "above"
        self._parameter = parameter
        self._by_progress = settings.measure == "progress"
        self._window: deque[float] = deque(maxlen=max(1, settings.min_lesson_length))
        self._episodes = 0
        self._smoothed: float | None = None

    def record(self, report: Report) -> None:
        measure = self.settings.measure
        if self.settings.behavior not in (None, report.behavior) or not has_measure(report, measure):
            return
        if not self._by_progress:
            self._window.append(measure_of(report, measure, self._parameter))
            mean = fmean(self._window)
            past = mean if self._smoothed is None else self._smoothed
            self._smoothed = mean + SMOOTHING * (past - mean)
        self._episodes += 1

    def value(self, progress: Progress) -> float | None:
        """What is compared with the threshold; None before the first episode."""
        if self._by_progress:
            return progress.of(self.settings.behavior)
        if not self._window:
            return None
        return self._smoothed if self.settings.signal_smoothing else fmean(self._window)

    @property
    def episodes_needed(self) -> int:
        if self._by_progress:
            return max(0, self.settings.min_lesson_length - self._episodes)
        return max(1, self.settings.min_lesson_length) - len(self._window)

    @property
    def due(self) -> float:
        """The progress past which this is met even if no other episode ends."""
        if self.episodes_needed:
            return math.inf
        if self._by_progress:
            return self.settings.threshold
        value, threshold = self.value(Progress(0.0)), self.settings.threshold
        is_met = value is not None and (value < threshold if self.goes_back else value > threshold)
        return -math.inf if is_met else math.inf

    def waiting_for(self, progress: Progress) -> str:
        """Such as "reward above 300 (now 212), 5 more episodes"."""
        measure, threshold, value = self.settings.measure, self.settings.threshold, self.value(progress)
        text = f"{measure} {self.side} {threshold:g}"
        if value is not None:
            text += f" (now {brief(value)})"
        if needed := self.episodes_needed:
            text += f", {needed} more episode{'s' if needed > 1 else ''}"
        return text

    def get_state(self) -> dict[str, Any]:
        return {
            "measure": self.settings.measure,
            "episodes": self._episodes,
            "window": list(self._window),
            "smoothed": self._smoothed,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self._episodes = state["episodes"]
        if state["measure"] == self.settings.measure:
            self._window.extend(state["window"])
            self._smoothed = state["smoothed"]


def brief(value: float) -> str:
    """Three significant digits, and no exponent for large numbers."""
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
