"""Where each parameter stands in its lessons, and how finished episodes move it on."""

import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from etude.core.episode import EpisodeReport
from etude.curriculum.adaptive import AdaptiveRange
from etude.curriculum.criterion import Criterion, brief
from etude.curriculum.distribution import ParameterDistribution, Source
from etude.errors import SettingsError
from etude.settings.parameters import Adaptive, Parameter

log = logging.getLogger(__name__)


class LessonStatus(NamedTuple):
    parameter: str
    number: int  # from 0
    count: int  # type: ignore[assignment]  # hides tuple.count
    name: str
    waiting_for: str  # empty on the last lesson


class Curriculum:
    """All of a run's parameters. `distribution` is replaced whenever a lesson or a range moves."""

    distribution: ParameterDistribution
    episodes_since_change: int  # the latest in a row that began after a change of lesson; 0 before any change
    _generation: int  # how many times lessons have changed
    _due: float  # the progress past which a lesson ends with no further episode
    _state: dict[str, Any] | None  # what `get_state` returned, until something moves

    def __init__(self, parameters: Mapping[str, Parameter], seed: int) -> None:
        self._parameters = dict(parameters)
        self._seed = seed
        self._progress = 0.0
        self._numbers: dict[str, int] = {}
        self._criteria: dict[str, Criterion] = {}
        self._ranges: dict[str, AdaptiveRange] = {}
        self.set_state({"generation": 0, "parameters": {}})

    def advance(self, reports: Sequence[EpisodeReport], progress: float) -> bool:
        """Take in an iteration's finished episodes. Return whether those still running must be cut short."""
        self._progress = progress
        if not (reports and (self._criteria or self._ranges or self._generation)) and progress <= self._due:
            return False

        ranges_moved = False
        for report in reports:
            current = report.draw.generation == self._generation
            self.episodes_since_change = self.episodes_since_change + 1 if current and self._generation else 0
            if current:
                ranges_moved |= self._record(report)
        complete = {name: criterion for name, criterion in self._criteria.items() if progress > criterion.due}
        if complete:
            self._change_lessons(complete)
        if complete or ranges_moved:
            self.distribution = self._current_distribution()
        self._state_changed()
        return any(criterion.settings.require_reset for criterion in complete.values())

    def report(self) -> dict[str, float]:
        """The curriculum's part of a result."""
        report: dict[str, float] = {
            f"lesson/{name}": self._numbers[name]
            for name, parameter in self._parameters.items()
            if len(parameter.curriculum) > 1
        }
        for name, adaptive in self._ranges.items():
            report |= {f"parameters/{name}/{side}": end for side, end in adaptive.ends.items()}
        return report

    def lessons(self) -> list[LessonStatus]:
        """The current lesson of each parameter that has several."""
        return [
            LessonStatus(
                name,
                self._numbers[name],
                len(parameter.curriculum),
                self._lesson_name(name),
                self._criteria[name].waiting_for(self._progress) if name in self._criteria else "",
            )
            for name, parameter in self._parameters.items()
            if len(parameter.curriculum) > 1
        ]

    def get_state(self) -> dict[str, Any]:
        """Plain data that is never changed afterwards, and the same object while nothing moves."""
        if self._state is None:
            parameters = {
                name: {
                    "number": number,
                    "lesson": self._lesson_name(name),
                    "criterion": self._criteria[name].get_state() if name in self._criteria else None,
                    "range": self._ranges[name].get_state() if name in self._ranges else None,
                }
                for name, number in self._numbers.items()
            }
            self._state = {
                "generation": self._generation,
                "episodes_since_change": self.episodes_since_change,
                "parameters": parameters,
                "dormant": self._dormant,
            }
        return self._state

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Restore a state, which may come from other settings: what no longer applies is left out."""
        self._generation = state["generation"]
        self._dormant = state.get("dormant", {})  # of parameters in an earlier invocation's settings
        self.episodes_since_change = state.get("episodes_since_change", 0)
        for name, parameter in self._parameters.items():
            saved = state["parameters"].get(name)
            self._enter(name, _saved_lesson(name, parameter, saved) if saved else 0)
            if saved and saved["criterion"] and name in self._criteria:
                self._criteria[name].set_state(saved["criterion"])
            if saved and saved["range"] and name in self._ranges:
                self._ranges[name].set_state(saved["range"])
        self.distribution = self._current_distribution()
        self._state_changed()

    def _record(self, report: EpisodeReport) -> bool:
        """Return whether the episode moved a range."""
        for criterion in self._criteria.values():
            criterion.record(report)
        if report.draw.pinned is None:
            return False
        name, side = report.draw.pinned
        return name in self._ranges and self._ranges[name].record(side, report)

    def _change_lessons(self, complete: Mapping[str, Criterion]) -> None:
        for name, criterion in complete.items():
            self._enter(name, self._numbers[name] + 1)
            log.info(
                "%s is now on lesson %r (%d of %d): %s reached %s, above %g.",
                name,
                self._lesson_name(name),
                self._numbers[name] + 1,
                len(self._parameters[name].curriculum),
                criterion.settings.measure,
                brief(criterion.value(self._progress) or 0.0),
                criterion.settings.threshold,
            )
        # The task has changed, so no earlier episode says how the policy does on it.
        self._generation += 1
        self.episodes_since_change = 0
        self._criteria = {name: Criterion(name, old.settings) for name, old in self._criteria.items()}
        for adaptive in self._ranges.values():
            adaptive.forget_scores()

    def _enter(self, name: str, number: int) -> None:
        parameter = self._parameters[name]
        lesson = parameter.curriculum[number]
        self._numbers[name] = number
        self._criteria.pop(name, None)
        self._ranges.pop(name, None)
        if lesson.completion_criteria and number + 1 < len(parameter.curriculum):
            self._criteria[name] = Criterion(name, lesson.completion_criteria)
        if isinstance(lesson.value, Adaptive):
            self._ranges[name] = AdaptiveRange(name, lesson.value, parameter.integer)
        # In the file's order, however they were entered: a resumed run must pin and report alike.
        self._ranges = {known: self._ranges[known] for known in self._parameters if known in self._ranges}

    def _lesson_name(self, name: str) -> str:
        return self._parameters[name].curriculum[self._numbers[name]].name

    def _current_distribution(self) -> ParameterDistribution:
        sources = []
        for name, parameter in self._parameters.items():
            sampler = parameter.curriculum[self._numbers[name]].value
            if isinstance(sampler, Adaptive):
                sampler = self._ranges[name].sampler
            sources.append(Source(name, sampler, parameter.integer, parameter.resampling_interval))
        pins = tuple(pin for adaptive in self._ranges.values() for pin in adaptive.pins)
        return ParameterDistribution(self._seed, "parameter", tuple(sources), pins, self._generation)

    def _state_changed(self) -> None:
        self._state = None
        self._due = min((criterion.due for criterion in self._criteria.values()), default=math.inf)


def _saved_lesson(name: str, parameter: Parameter, saved: Mapping[str, Any]) -> int:
    """The number of the saved lesson. It is found by name, since lessons may have been added before it."""
    numbers = [number for number, lesson in enumerate(parameter.curriculum) if lesson.name == saved["lesson"]]
    if numbers:
        return min(numbers, key=lambda number: abs(number - saved["number"]))
    if saved["number"] == 0:
        return 0  # nothing had been passed, so nothing is lost
    raise SettingsError(
        f"environment_parameters.{name}: the run had reached lesson {saved['lesson']!r}, which is no longer "
        "in the curriculum. Give one lesson that name, or start a new run with --initialize-from."
    )


def result_keys(parameters: Mapping[str, Parameter]) -> set[str]:
    """Every key that `Curriculum.report` can give."""
    keys = set()
    for name, parameter in parameters.items():
        if len(parameter.curriculum) > 1:
            keys.add(f"lesson/{name}")
        if any(isinstance(lesson.value, Adaptive) for lesson in parameter.curriculum):
            keys |= {f"parameters/{name}/low", f"parameters/{name}/high"}
    return keys
