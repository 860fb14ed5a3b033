"""Where all of a run's parameters stand, and how finished episodes move them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from etude.core.episode import EpisodeReport, Report
from etude.curriculum.adaptive import AdaptiveRange
from etude.curriculum.criterion import Criterion, Progress
from etude.curriculum.distribution import ParameterDistribution, Shape, Source
from etude.curriculum.lessons import Course, LessonStatus
from etude.curriculum.prioritized import FAVOURED_KEYS, PrioritizedBox
from etude.curriculum.ramps import ramp_fraction
from etude.settings.parameters import Parameter
from etude.settings.samplers import Adaptive, Prioritized, Ramp


class Curriculum:
    """All of a run's parameters. `distribution` is replaced whenever a lesson, range or priority moves."""

    distribution: ParameterDistribution
    episodes_since_change: int  # the latest in a row that began after a change of lesson; 0 before any change
    _courses: dict[str, Course]
    _ranges: dict[str, AdaptiveRange]
    _box: PrioritizedBox | None
    _progress: Progress
    _generation: int  # how many times lessons have changed
    _criteria: list[Criterion]  # of all the courses
    _due: float  # the progress past which a lesson ends with no further episode
    _state: dict[str, Any] | None  # what `get_state` returned, until something moves

    def __init__(
        self,
        parameters: Mapping[str, Parameter],
        seed: int,
        max_steps: int = 1,
        shapes: Mapping[str, Shape] = {},
    ) -> None:
        """`max_steps` is where a ramp ends unless it says otherwise. `shapes` are for `elementwise`."""
        self._parameters = dict(parameters)
        self._seed = seed
        self._max_steps = max_steps
        self._shapes = shapes
        self.set_state({"generation": 0, "parameters": {}})

    def advance(
        self, reports: Sequence[Report], progress: float, behaviors: Mapping[str, float] = {}
    ) -> bool:
        """Take in an iteration's finished episodes. Return whether those still running must be cut short.

        `progress` is the run's, and `behaviors` holds each one's own if there are several.
        """
        self._progress = Progress(progress, behaviors)
        watches_episodes = self._criteria or self._ranges or self._box or self._generation
        if not (reports and watches_episodes) and max([progress, *behaviors.values()]) <= self._due:
            return False

        for report in (it for it in reports if isinstance(it, EpisodeReport)):
            counts = self._generation and report.draw.generation == self._generation
            self.episodes_since_change = self.episodes_since_change + 1 if counts else 0
        moved = self._record([report for report in reports if report.draw.generation == self._generation])
        met = {name: it for name, course in self._courses.items() if (it := course.met(self._progress))}
        if met:
            self._change_lessons(met)
        if met or moved:
            self.distribution = self._current_distribution()
        self._state_changed()
        return any(criterion.settings.require_reset for criterion in met.values())

    def end_at(self, max_steps: int) -> None:
        """For a run that has gained a behavior."""
        self._max_steps = max_steps
        self.distribution = self._current_distribution()

    def report(self) -> dict[str, Any]:
        """The curriculum's part of a result."""
        report: dict[str, Any] = {}
        for course in self._courses.values():
            report |= course.report()
        for name, adaptive in self._ranges.items():
            report |= {f"parameters/{name}/{side}": end for side, end in adaptive.ends.items()}
        return report | (self._box.report() if self._box else {})

    def lessons(self) -> list[LessonStatus]:
        """The current lesson of each parameter that has several."""
        return [
            it.status(self._progress) for it in self._courses.values() if len(it.parameter.curriculum) > 1
        ]

    def standing(self, steps: int) -> float:
        """How far the task has come, in lessons. A whole ramp counts as half, to rank below the next."""
        ramps = [it.sampler for it in self.distribution.sources if isinstance(it.sampler, Ramp)]
        lessons = sum(course.number_held for course in self._courses.values())
        return lessons + sum(ramp_fraction(ramp, steps) / 2 for ramp in ramps)

    def get_state(self) -> dict[str, Any]:
        """Plain data that is never changed afterwards, and the same object while nothing moves."""
        if self._state is None:
            ranges = {name: adaptive.get_state() for name, adaptive in self._ranges.items()}
            self._state = {
                "generation": self._generation,
                "episodes_since_change": self.episodes_since_change,
                "parameters": {
                    name: course.get_state() | {"range": ranges.get(name)}
                    for name, course in self._courses.items()
                },
                "dormant": self._dormant,
                **({"prioritized": self._box.get_state()} if self._box else {}),
            }
        return self._state

    def set_state(
        self, state: Mapping[str, Any], steps: int = 0, behaviors: Mapping[str, float] = {}
    ) -> None:
        """Restore a state, which may come from other settings: what no longer applies is left out."""
        self._progress = Progress(steps / self._max_steps, behaviors)
        self._generation = state["generation"]
        self._dormant = state.get("dormant", {})  # of parameters in an earlier invocation's settings
        self.episodes_since_change = state.get("episodes_since_change", 0)
        saved = state["parameters"]
        self._courses = {name: Course(name, it, saved.get(name)) for name, it in self._parameters.items()}
        self._start_samplers(kept={})
        for name, adaptive in self._ranges.items():
            if name in saved and saved[name]["range"]:
                adaptive.set_state(saved[name]["range"])
        if self._box and "prioritized" in state:
            self._box.set_state(state["prioritized"])
        self.distribution = self._current_distribution()
        self._state_changed()

    def _record(self, reports: Sequence[Report]) -> bool:
        """Return whether the episodes moved a range or a priority."""
        moved = False
        for report in reports:
            for criterion in self._criteria:
                criterion.record(report)
            if report.draw.pinned and (adaptive := self._ranges.get(report.draw.pinned[0])):
                moved |= adaptive.record(report.draw.pinned[1], report)
        return bool(self._box and self._box.record(reports)) or moved

    def _change_lessons(self, met: Mapping[str, Criterion]) -> None:
        for name, criterion in met.items():
            self._courses[name].move(criterion, self._progress)
        # The task has changed, so no earlier episode says how the policy does on it.
        self._generation += 1
        self.episodes_since_change = 0
        for course in self._courses.values():
            course.restart_criteria()
        for adaptive in self._ranges.values():
            adaptive.forget_scores()
        self._start_samplers(kept={name: it for name, it in self._ranges.items() if name not in met})

    def _start_samplers(self, kept: Mapping[str, AdaptiveRange]) -> None:
        """Make the samplers that learn from episodes, in the file's order, but for the ranges that go on."""
        ranges, prioritized = {}, {}
        for name, course in self._courses.items():
            sampler, integer = course.lesson.value, course.parameter.integer
            if isinstance(sampler, Adaptive):
                ranges[name] = kept.get(name) or AdaptiveRange(name, sampler, integer)
            elif isinstance(sampler, Prioritized):
                prioritized[name] = sampler, integer
        self._ranges, self._box = ranges, PrioritizedBox(prioritized) if prioritized else None

    def _current_distribution(self) -> ParameterDistribution:
        sources = []
        for name, course in self._courses.items():
            sampler = course.lesson.value
            if isinstance(sampler, Adaptive):
                sampler = self._ranges[name].sampler
            elif isinstance(sampler, Prioritized):
                sampler = sampler.evenly
            elif isinstance(sampler, Ramp):
                sampler = sampler.model_copy(update={"end_step": sampler.end_step or self._max_steps})
            sources.append(
                Source(name, sampler, course.parameter.integer, course.parameter.resampling_interval)
            )
        pins = tuple(pin for adaptive in self._ranges.values() for pin in adaptive.pins)
        regions = self._box.regions if self._box else ()
        return ParameterDistribution(
            self._seed, "parameter", tuple(sources), pins, self._generation, regions, self._shapes
        )

    def _state_changed(self) -> None:
        self._state = None
        self._criteria = [criterion for course in self._courses.values() for criterion in course.criteria]
        self._due = min((criterion.due for criterion in self._criteria), default=math.inf)


def result_keys(parameters: Mapping[str, Parameter]) -> set[str]:
    """Every key that `Curriculum.report` can give."""
    keys: set[str] = set()
    for name, parameter in parameters.items():
        keys.update(Course(name, parameter).report())
        for kind, own in ((Adaptive, ("low", "high")), (Prioritized, FAVOURED_KEYS)):
            if any(isinstance(sampler, kind) for sampler in parameter.samplers):
                keys.update(f"parameters/{name}/{key}" for key in own)
    return keys
