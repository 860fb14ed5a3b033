"""Which lesson one parameter is on, and what would move it to the next or to the one before."""

import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

from etude.curriculum.criterion import Criterion, Progress, brief
from etude.errors import SettingsError
from etude.settings.parameters import Lesson, Parameter

log = logging.getLogger(__name__)


class LessonStatus(NamedTuple):
    parameter: str
    number: int  # from 0
    count: int  # type: ignore[assignment]  # hides tuple.count
    name: str
    waiting_for: str  # empty on the last lesson
    goes_back_on: str = ""  # empty without regression criteria
    regressions: int = 0  # how often the parameter has gone back


class Course:
    """One parameter's way through its lessons."""

    def __init__(self, name: str, parameter: Parameter, saved: Mapping[str, Any] | None = None) -> None:
        """`saved` may come from other settings: what no longer applies is left out."""
        self.name = name
        self.parameter = parameter
        self.number = _saved_lesson(name, parameter, saved) if saved else 0
        self.regressions: int = saved.get("regressions", 0) if saved else 0
        self.restart_criteria()
        if saved and saved["criterion"] and self._completion:
            self._completion.set_state(saved["criterion"])
        if saved and "regression" in saved and self._regression:
            self._regression.set_state(saved["regression"])

    @property
    def lesson(self) -> Lesson:
        return self.parameter.curriculum[self.number]

    @property
    def criteria(self) -> list[Criterion]:
        return [it for it in (self._regression, self._completion) if it]

    @property
    def number_held(self) -> int:
        """The lesson's number, or one less while it is too soon to tell whether the run will be sent back."""
        return self.number - bool(self._regression and self._regression.episodes_needed)

    def met(self, progress: Progress) -> Criterion | None:
        """If both are, going back wins: a policy that fails in one respect is not ready to go on."""
        return next((it for it in self.criteria if progress.of(it.settings.behavior) > it.due), None)

    def restart_criteria(self) -> None:
        onward, back = self.lesson.completion_criteria, self.lesson.regression_criteria
        is_last = self.number + 1 == len(self.parameter.curriculum)
        self._completion = Criterion(self.name, onward) if onward and not is_last else None
        self._regression = Criterion(self.name, back) if back and self.number else None

    def move(self, met: Criterion, progress: Progress) -> None:
        self.number += -1 if met.goes_back else 1
        self.regressions += met.goes_back
        self.restart_criteria()  # before logging, which redraws the panel
        log.info(
            "%s %s lesson %r (%d of %d): %s %s %s, %s %g.",
            self.name,
            "goes back to" if met.goes_back else "is now on",
            self.lesson.name,
            self.number + 1,
            len(self.parameter.curriculum),
            met.settings.measure,
            "was" if met.goes_back else "reached",
            brief(met.value(progress) or 0.0),
            met.side,
            met.settings.threshold,
        )

    def status(self, progress: Progress) -> LessonStatus:
        onward, back = (it.waiting_for(progress) if it else "" for it in (self._completion, self._regression))
        count = len(self.parameter.curriculum)
        return LessonStatus(self.name, self.number, count, self.lesson.name, onward, back, self.regressions)

    def report(self) -> dict[str, int]:
        lessons = self.parameter.curriculum
        report = {f"lesson/{self.name}": self.number} if len(lessons) > 1 else {}
        if any(lesson.regression_criteria for lesson in lessons[1:]):
            report[f"parameters/{self.name}/regressions"] = self.regressions
        return report

    def get_state(self) -> dict[str, Any]:
        return {
            "number": self.number,
            "lesson": self.lesson.name,
            "criterion": self._completion and self._completion.get_state(),
            **({"regression": self._regression.get_state()} if self._regression else {}),
            **({"regressions": self.regressions} if self.regressions else {}),
        }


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


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")
