"""When a run is saved, and how it is left when it stops."""

import logging
import math
from collections.abc import Sequence
from contextlib import suppress
from time import perf_counter

from etude.analysis import Run
from etude.curriculum.lessons import LessonStatus, times
from etude.errors import EtudeError
from etude.host.ram import resident_bytes
from etude.runs.status import State
from etude.training.interrupts import Interrupted
from etude.training.parts import Parts
from etude.training.state import RunState

log = logging.getLogger(__name__)


class Checkpointer:
    _saved: RunState

    def __init__(self, parts: Parts, saved: RunState) -> None:
        self._parts = parts
        self._interval = min(it.checkpoint_interval for it in parts.settings.trained.values())
        self._seconds = 60 * parts.settings.checkpoint_settings.checkpoint_minutes or math.inf
        self._remember(saved)

    def following(self, parts: Parts) -> "Checkpointer":
        """The same, for a run that has grown."""
        successor = Checkpointer(parts, self._saved)
        successor._due_time = self._due_time
        return successor

    def is_due(self, steps: int) -> bool:
        return steps >= self._due_steps or (perf_counter() >= self._due_time and steps > self._saved_steps)

    def checkpoint(self, state: RunState, rewind: bool = False) -> RunState:
        """Save the state, and return it with whatever `on_checkpoint` changed in the callbacks.

        `rewind` is for callbacks that may have seen episodes or a result that were then dropped.
        """
        if state is self._saved:
            return state
        parts, steps = self._parts, state.steps
        with parts.interrupter.deferring():
            parts.writer.history.exact &= parts.sampler.exact
            path = parts.writer.save(state, parts.curriculum.lessons())
            self._remember(state)
            log.info("Saved step %s. Memory in use: %d MiB.", f"{steps:,}", resident_bytes() // 2**20)
        if steps and parts.callbacks.defines("on_checkpoint"):
            if rewind:
                parts.callbacks.set_state(state.callbacks, steps)
            parts.callbacks.call("on_checkpoint", path, steps)
            if callbacks := parts.callbacks.get_state(steps):
                with parts.interrupter.deferring():
                    parts.writer.save_callbacks(state._replace(callbacks=callbacks))
                    self._saved = state._replace(callbacks=callbacks)
        return self._saved

    def stop(self, state: RunState, status: State, reason: str | None) -> None:
        """Leave the folder at this state, with a status that says why."""
        parts, writer, steps = self._parts, self._parts.writer, state.steps
        # It may have moved on in a dropped iteration.
        parts.curriculum.set_state(state.curriculum, steps, parts.progress(state.behaviors))
        try:
            self.checkpoint(state, rewind=True)
            writer.drop_rows_after(state)
            writer.export(state)
            writer.write_status(status, reason, steps, parts.curriculum.lessons())
            if status == "finished":
                _warn_of_lessons_left(parts.curriculum.lessons())
        except EtudeError as error:
            with suppress(EtudeError):
                writer.write_status("failed", _first_line(error), steps, parts.curriculum.lessons())
            raise
        finally:
            if not writer.is_lost:  # or the callback would be given another's run
                parts.callbacks.call("on_train_end", Run(writer.folder.path), steps)

    def stop_early(self, state: RunState, error: BaseException) -> None:
        """Stop, and raise the cause, unless it is a request that came when the run had just finished."""
        # A request that strikes inside an import or a C library may come out as another exception.
        cause = error if state.is_over else self._parts.interrupter.request or error
        if not isinstance(cause, KeyboardInterrupt):
            try:
                self.stop(state, "failed", _first_line(cause))
            except EtudeError as second:
                if str(second) != str(cause):  # the first cause is the one to report
                    log.warning("While stopping: %s", second)
        elif not state.is_over:
            self.stop(state, "interrupted", _first_line(cause))
        else:
            self.stop(state, "finished", state.finished)
            if isinstance(cause, Interrupted):
                return
        raise cause

    def _remember(self, saved: RunState) -> None:
        self._saved, self._saved_steps = saved, saved.steps
        self._due_steps = (self._saved_steps // self._interval + 1) * self._interval
        self._due_time = perf_counter() + self._seconds


def _warn_of_lessons_left(lessons: Sequence[LessonStatus]) -> None:
    for it in (it for it in lessons if it.number + 1 < it.count):
        log.warning(
            "The run did not %s the last lesson of %s. It ended on %r (%d of %d)%s, waiting for %s.",
            "end on" if it.regressions else "reach",
            it.parameter,
            it.name,
            it.number + 1,
            it.count,
            f" after going back {times(it.regressions)}" if it.regressions else "",
            it.waiting_for,
        )


def _first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0] or type(error).__name__
