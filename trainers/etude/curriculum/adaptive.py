"""Automatic domain randomization, after OpenAI's Rubik's cube paper (arXiv 1910.07113)."""

import logging
from decimal import Decimal
from statistics import fmean
from typing import Any

from etude.core.episode import Report
from etude.curriculum.distribution import Pin
from etude.curriculum.measures import has_measure, measure_of
from etude.curriculum.quantiles import quantile
from etude.settings.samplers import Adaptive, Uniform

log = logging.getLogger(__name__)

_OUTWARD = {"low": -1, "high": 1}
_OUTERMOST = {"low": 2**-53, "high": 1 - 2**-53}


class AdaptiveRange:
    """A range that starts as a point. Each end moves out while episodes held there go well, and in if not."""

    def __init__(self, parameter: str, settings: Adaptive, integer: bool) -> None:
        self.ends = {"low": settings.start, "high": settings.start}
        self._parameter = parameter
        self._settings = settings
        self._integer = integer
        self._bounds = {
            "low": (settings.min_value, settings.start),
            "high": (settings.start, settings.max_value),
        }
        self._scores: dict[str, list[float]] = {"low": [], "high": []}

    @property
    def sampler(self) -> Uniform:
        return Uniform(min_value=self.ends["low"], max_value=self.ends["high"])

    @property
    def pins(self) -> list[Pin]:
        """The ends worth testing: one that starts at its limit has nowhere to go."""
        return [
            Pin(self._parameter, side, self._pinned_value(side))
            for side, (least, most) in self._bounds.items()
            if least < most
        ]

    def record(self, side: str, report: Report) -> bool:
        """Count an episode that was held at one end, and return whether that end moved."""
        if not has_measure(report, self._settings.measure):
            return False
        if report.draw.values[self._parameter] != self._pinned_value(side):
            return False  # the end moved while the episode ran
        settings, scores = self._settings, self._scores[side]
        scores.append(measure_of(report, settings.measure, self._parameter))
        if len(scores) < settings.episodes:
            return False
        mean = fmean(scores)
        scores.clear()
        widening = 1 if mean > settings.widen_above else -1 if mean < settings.narrow_below else 0
        before = self.ends[side]
        # In decimal, so that three steps of 0.1 reach 0.3 and come back to 0.
        moved = Decimal(str(before)) + widening * _OUTWARD[side] * Decimal(str(settings.step))
        self._place(side, float(moved))
        if self.ends[side] == before:
            return False
        log.debug("%s now ranges from %g to %g.", self._parameter, self.ends["low"], self.ends["high"])
        return True

    def forget_scores(self) -> None:
        for scores in self._scores.values():
            scores.clear()

    def get_state(self) -> dict[str, Any]:
        scores = {side: list(scores) for side, scores in self._scores.items()}
        return {"measure": self._settings.measure, "ends": dict(self.ends), "scores": scores}

    def set_state(self, state: dict[str, Any]) -> None:
        for side, end in state["ends"].items():
            self._place(side, end)
            if self.ends[side] == end and state["measure"] == self._settings.measure:
                self._scores[side] = list(state["scores"][side])

    def _place(self, side: str, end: float) -> None:
        least, most = self._bounds[side]
        self.ends[side] = min(max(end, least), most)

    def _pinned_value(self, side: str) -> float:
        """The end itself, or the outermost whole number that the range can give."""
        if not self._integer:
            return self.ends[side]
        return int(quantile(self.sampler, _OUTERMOST[side], integer=True))
