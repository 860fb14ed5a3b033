"""A run's state on disk: checkpoints, the status file and the timers."""

import json
from pathlib import Path
from typing import Any

from etude.algorithms.trainer import Trainer
from etude.curriculum import LessonStatus
from etude.inference.saved import SavedPolicy
from etude.runs.checkpoints import Checkpoint, prune, write_checkpoint
from etude.runs.claim import Claim
from etude.runs.files import write_whole
from etude.runs.status import BehaviorStatus, LessonRecord, State, Status
from etude.runs.timers import Timers
from etude.sampling.history import History
from etude.sampling.records import Position
from etude.settings import Settings
from etude.training.state import Best, Period, RunState, Totals


class Storage:
    def __init__(self, claim: Claim, settings: Settings, trainer: Trainer[Any], timers: Timers) -> None:
        self.folder = claim.folder
        self.resumed = False
        self.exact = True  # whether this is still the run that an unbroken one would have been
        self._run_id = claim.run_id
        self._settings = settings
        self._trainer = trainer
        self._timers = timers
        self._best_written: int | None = None

    def policy(self, state: RunState) -> SavedPolicy:
        weights = self._trainer.weights(state.trainer)
        return SavedPolicy(self._settings, state.totals.steps, self._trainer.actor, weights)

    def save(self, state: RunState) -> Path:
        steps, best = state.totals.steps, state.best
        path = write_checkpoint(self.folder, steps, self.policy(state).to_data(), self._resume_data(state))
        if best and not self.folder.checkpoint(best.steps).exists():
            policy = SavedPolicy(self._settings, best.steps, self._trainer.actor, best.weights)
            write_checkpoint(self.folder, best.steps, policy.to_data(), None)
        self._best_written = best.steps if best else None
        prune(self.folder, self._settings.behavior.keep_checkpoints, self._best_written)
        return path

    def load(self, checkpoint: Checkpoint) -> RunState:
        """The saved state. Its environments and its curriculum have still to be restored."""
        data, name = checkpoint.resume, self._settings.behavior_name
        own, environments = data["behaviors"][name], data["environments"]
        trainer, whole = self._trainer.load(checkpoint.policy["behaviors"][name]["weights"], own["trainer"])
        histories = tuple(History.from_data(history) for history in environments["histories"])
        best = own["best"] and Best(**own["best"])
        self._timers.continue_from(data["timers"])
        self._best_written = best.steps if best and self.folder.checkpoint(best.steps).exists() else None
        self.resumed, self.exact = True, data["exact"] and whole
        return RunState(
            totals=Totals(**own["totals"]),
            period=Period.from_data(own["period"]),
            trainer=trainer,
            position=Position(histories, tuple(environments["observations"]), own["memory"]),
            curriculum=data["curriculum"],
            callbacks=data["callbacks"],
            rows=data["rows"],
            best=best,
            finished=data["finished"],
        )

    def write_status(
        self, status: State, reason: str | None, steps: int, lessons: list[LessonStatus]
    ) -> None:
        behavior = BehaviorStatus(self.folder.checkpoint_steps(), self._best_written)
        Status(
            status=status,
            reason=reason,
            run_id=self._run_id,
            timesteps_total=steps,
            resumed=self.resumed,
            exact_resume=self.exact,
            behaviors={self._settings.behavior_name: behavior},
            lessons={lesson.parameter: LessonRecord(lesson.number, lesson.name) for lesson in lessons},
        ).write(self.folder)
        write_whole(self.folder.timers, json.dumps(self._timers.tree(), indent=2).encode())

    def _resume_data(self, state: RunState) -> dict[str, Any]:
        width = self._trainer.actor.spaces.action_width
        own = {
            "totals": state.totals._asdict(),
            "period": state.period.to_data(),
            "trainer": self._trainer.save(state.trainer),
            "memory": state.position.memory,
            "best": state.best and state.best._asdict(),
        }
        return {
            "behaviors": {self._settings.behavior_name: own},
            "environments": {
                "histories": [history.to_data(width) for history in state.position.histories],
                "observations": list(state.position.observations),
            },
            "curriculum": state.curriculum,
            "callbacks": state.callbacks,
            "rows": state.rows,
            "finished": state.finished,
            "timers": self._timers.tree(),
            "exact": self.exact,
        }
