"""Everything that a run writes to its folder. A fault of the disk comes out of here as a TrainingError."""

import json
import logging
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from etude.core.spaces import Spaces
from etude.curriculum import LessonStatus
from etude.errors import TrainingError
from etude.inference.export import export_refusal, to_onnx
from etude.inference.saved import SavedBehavior, SavedPolicy
from etude.runs.archive import Damaged, Unstorable, read_archive
from etude.runs.checkpoints import (
    Checkpoint,
    amend_checkpoint,
    copy_aside,
    go_back_to,
    move_aside,
    prune,
    rotated,
    write_checkpoint,
)
from etude.runs.claim import Claim
from etude.runs.files import if_permitted, write_whole
from etude.runs.location import HOME_VARIABLE, record_location
from etude.runs.results import ResultWriter
from etude.runs.rows import row_owner
from etude.runs.status import BehaviorStatus, LessonRecord, State, Status
from etude.runs.timers import Timers
from etude.settings import Settings, dump, for_saving
from etude.settings.unity import with_absent
from etude.training import stored
from etude.training.behavior import BehaviorRun, saved_behaviors
from etude.training.history import History
from etude.training.state import RunState

log = logging.getLogger(__name__)

Lessons = Sequence[LessonStatus]


class RunWriter:
    def __init__(
        self,
        claim: Claim,
        settings: Settings,
        behaviors: Mapping[str, BehaviorRun],
        fixed: Mapping[str, SavedBehavior],
        spaces: Mapping[str, Spaces],
        timers: Timers,
        config: Settings | None = None,
    ) -> None:
        """`fixed` holds the weights of other runs that play in this one, and `spaces` every behavior's.

        `config` is for Unity, and has the behaviors that may yet appear.
        """
        self.folder = claim.folder
        self.history = History()
        self.resumed = False
        self.home = Path(os.environ.get(HOME_VARIABLE, claim.folder.path))
        self._claim = claim
        self.fixed = fixed
        self._config = config
        self._cast(settings, behaviors, spaces)
        self._timers = timers
        self._rotation: list[int] = []  # the steps of the checkpoints that `keep_checkpoints` counts
        self._best: dict[str, int] = {}  # the steps of each behavior's best one, once it is written
        self._writer: ResultWriter | None = None
        self._rows_begun = 0

    def _cast(
        self, settings: Settings, behaviors: Mapping[str, BehaviorRun], spaces: Mapping[str, Spaces]
    ) -> None:
        self._settings, self._behaviors, self._spaces = settings, behaviors, spaces
        kept = (it.keep_checkpoints for it in settings.trained.values())
        self._keep = max(kept, key=lambda n: n if n > 0 else math.inf)

    @property
    def is_lost(self) -> bool:
        return self._claim.is_lost()

    def continue_from(self, checkpoint: Checkpoint) -> None:
        data = checkpoint.resume
        self._timers.continue_from(data["timers"])
        self.resumed, self._rotation, self.history = True, data["rotation"], stored.history_from_data(data)

    def open(self, state: RunState, lessons: Lessons, changed_from: Settings | None = None) -> None:
        """Make the folder that of a run at this state: the loaded one, or a new one at step 0.

        `changed_from` are the checkpoint's settings, if today's might lose anything that is stored.
        """
        with self._writing():
            if self.resumed:
                go_back_to(self.folder, state.steps)
                self._move_damaged_aside(state)
                if changed_from:
                    self._copy_aside(state.steps, changed_from)
                self._rotation = [steps for steps in self._rotation if self.folder.checkpoint(steps).exists()]
                self._settle(state, lessons)
            else:
                self.save(state, lessons)
            # Only now: a resume that finds this file takes it that there has been a checkpoint.
            self._write_configuration()
            record_location(self.folder.location, self.home)
            self._open_writer(state)

    def recast(
        self,
        settings: Settings,
        behaviors: Mapping[str, BehaviorRun],
        spaces: Mapping[str, Spaces],
        state: RunState,
        lessons: Lessons,
    ) -> None:
        """For a run that has gained behaviors."""
        self._cast(settings, behaviors, spaces)
        with self._writing():
            self._write_configuration()
            self._open_writer(state)
        self.write_status("running", None, state.steps, lessons)

    def _write_configuration(self) -> None:
        settings = with_absent(self._settings, self._config) if self._config else self._settings
        write_whole(self.folder.configuration, dump(for_saving(settings)).encode())

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def write_row(self, row: Mapping[str, Any]) -> int:
        """Return how many rows there now are."""
        assert self._writer is not None
        self._rows_begun += 1
        with self._writing():
            self._writer.write(row)
        return self._writer.rows

    def drop_rows_after(self, state: RunState) -> None:
        if self._rows_begun > state.rows:
            with self._writing():
                self._open_writer(state)

    def save(self, state: RunState, lessons: Lessons) -> Path:
        steps = state.steps
        rotation = rotated(self._rotation, steps, self._keep, final=state.is_over)
        with self._writing(), self._timers.timing("checkpoint"):
            if self._writer:
                self._writer.sync()
            policy = self._policy(saved_behaviors(self._behaviors, state)).to_data(self.home)
            resume = stored.state_to_data(state, self._behaviors, self._spaces)
            resume |= {"rotation": rotation, "timers": self._timers.tree()}
            resume |= stored.history_to_data(self.history)
            try:
                path = write_checkpoint(self.folder, steps, policy, resume)
            except Unstorable as error:  # callbacks' states are checked as they are taken
                raise TrainingError(f"In what the environment's get_state returned, {error}.") from error
            self._rotation = rotation
            self._settle(state, lessons)
        return path

    def save_callbacks(self, state: RunState) -> None:
        """Add them to the checkpoint of this state, which was written with their earlier states."""
        with self._writing():
            amend_checkpoint(self.folder, state.steps, {"callbacks": state.callbacks})

    def export(self, state: RunState) -> None:
        with self._timers.timing("export"):
            policy = self._policy(saved_behaviors(self._behaviors, state))
            for name, run in self._behaviors.items():
                if export_refusal(run.trainer.actor):
                    continue
                model = to_onnx(policy.of(name))
                with self._writing(), if_permitted("replace the ONNX file"):
                    write_whole(self.folder.onnx(name), model)

    def write_status(self, status: State, reason: str | None, steps: int, lessons: Lessons) -> None:
        kept = sorted({*self._rotation, *self._best.values()})
        record = Status(
            status=status,
            reason=reason,
            run_id=self._claim.run_id,
            timesteps_total=steps,
            resumed=self.resumed,
            exact_resume=self.history.exact,
            behaviors={name: BehaviorStatus(kept, self._best.get(name)) for name in self._behaviors},
            lessons={it.parameter: LessonRecord(it.number, it.name, it.waiting_for) for it in lessons},
            platforms=self.history.platforms,
        )
        with self._writing():
            with if_permitted("update the timers"):
                write_whole(self.folder.timers, json.dumps(self._timers.tree(), indent=2).encode())
            with if_permitted("update the status"):
                record.write(self.folder)

    def _settle(self, state: RunState, lessons: Lessons) -> None:
        """What follows a checkpoint, in an order that never leaves the status naming one that is missing.

        The checkpoint holds the best weights too, so a resume makes up for a kill at any point of this.
        """
        bests = {name: own.best for name, own in state.behaviors.items() if own.best}
        for best in bests.values():
            if not self.folder.checkpoint(best.steps).exists():
                policy = self._policy(best.behaviors).to_data(self.home)
                write_checkpoint(self.folder, best.steps, policy, None)
        self._best = {name: best.steps for name, best in bests.items()}
        self.write_status("running", None, state.steps, lessons)
        prune(self.folder, self._rotation, self._best.values())

    def _move_damaged_aside(self, state: RunState) -> None:
        """A best checkpoint is then written again, from the weights that the loaded one holds."""
        for own in state.behaviors.values():
            if own.best and (path := self.folder.checkpoint(own.best.steps)).exists():
                try:
                    read_archive(path / "policy")
                except Damaged as damage:
                    log.warning("%s.", damage)
                    move_aside(self.folder, path)

    def _copy_aside(self, steps: int, settings: Settings) -> None:
        for other in self.folder.checkpoint_steps():
            if other != steps and (self.folder.checkpoint(other) / "policy").is_dir():
                copy_aside(self.folder, other, resumable=False)
        aside = copy_aside(self.folder, steps, resumable=True)
        write_whole(aside / self.folder.configuration.name, dump(settings).encode())
        log.info("The checkpoint and its settings stay in %s, in case the changes were a mistake.", aside)

    def _open_writer(self, state: RunState) -> None:
        def is_later(row: Mapping[str, Any]) -> bool:
            """By both keys, since a callback may have changed one."""
            own = state.behaviors[row_owner(row, list(self._behaviors))]
            reached = {"timesteps_total": own.counters.steps, "training_iteration": own.counters.iterations}
            unreported = not own.is_reported  # so a row at this very step came later
            pairs = [(row.get(key), value) for key, value in reached.items()]
            return all(isinstance(given, int) and given + unreported > value for given, value in pairs)

        self.close()
        self._writer = None
        self._writer = ResultWriter(self.folder, list(self._behaviors), state.rows, is_later)
        self._rows_begun = state.rows

    def _policy(self, behaviors: Mapping[str, SavedBehavior]) -> SavedPolicy:
        return SavedPolicy(self._settings, behaviors, next(iter(behaviors)), self.fixed)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            self._claim.confirm()
            yield
        except OSError as error:
            raise TrainingError(
                f"Cannot write to {self.folder.path}: {error.strerror or error}. "
                "The earlier checkpoints are whole."
            ) from error
