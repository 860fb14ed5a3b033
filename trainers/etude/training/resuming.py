"""A run that goes on from its newest sound checkpoint, under today's settings."""

import logging
from typing import Self

from etude.errors import RunStateError
from etude.inference.saved import SavedPolicy, pytorch_refusal
from etude.runs.checkpoints import Checkpoint, newest_resumable
from etude.runs.folder import RunFolder
from etude.runs.status import Status
from etude.settings import Settings, differences, for_saving
from etude.training.changes import refuse_other_structure, scored_task, with_seed
from etude.training.parts import Parts
from etude.training.state import RunState

log = logging.getLogger(__name__)


class Resume:
    """Nothing here writes to the run's folder, so a resume that is refused leaves it as it was."""

    def __init__(self, folder: RunFolder, checkpoint: Checkpoint, settings: Settings) -> None:
        self._folder = folder
        self._checkpoint = checkpoint
        self.saved = SavedPolicy.from_data(checkpoint.policy)
        self._settings = settings
        self.finished: str | None = None if self._reopens() else checkpoint.resume["finished"]

    @classmethod
    def find(cls, folder: RunFolder, settings: Settings) -> Self | None:
        """None if the run was killed before it had anything to lose."""
        if checkpoint := newest_resumable(folder):
            return cls(folder, checkpoint, settings)
        if any(folder.path.glob("*/*.pt")):
            raise pytorch_refusal(folder.path)
        if folder.configuration.exists() or any(folder.path.glob("*.onnx")) or _has_rows(folder):
            raise RunStateError(f"{folder.path} has no checkpoint to resume. --force starts it again.")
        return None

    def has_nothing_to_do(self) -> bool:
        """A run that was killed just after its last checkpoint has still to write its other files."""
        status = Status.read(self._folder)
        return bool(self.finished and status and status.status == "finished")

    def settings(self) -> Settings:
        """Today's, with the seed and threads that the run chose for itself wherever they are left open."""
        saved = self.saved.settings
        refuse_other_structure(saved, self._settings)
        seeded = with_seed(self._settings, saved.env_settings.seed)
        return seeded.model_copy(update={"threads": seeded.threads or saved.threads})

    def state(self, parts: Parts) -> RunState:
        """Bring every part back to the checkpoint, and say what is not as it was."""
        for key, (before, now) in differences(self.saved.settings, for_saving(parts.settings)).items():
            if key != "import_paths":
                log.warning("Changed since the checkpoint: %s was %s and is now %s.", key, before, now)

        state, steps = parts.storage.load(self._checkpoint), self.saved.steps
        if state.best and scored_task(self.saved.settings) != scored_task(parts.settings):
            log.warning("The task has changed, so the best checkpoint is chosen anew from here on.")
            state = state._replace(best=None)
        parts.curriculum.set_state(state.curriculum)
        parts.callbacks.set_state(state.callbacks, steps)
        for key in sorted(state.callbacks.keys() - parts.callbacks.get_state(steps).keys()):
            log.warning("The callback %s is no longer given, so its state is lost.", key.partition("/")[0])
        position = parts.sampler.restore(state.position, parts.curriculum.distribution, steps)
        if not parts.sampler.exact:
            parts.storage.exact = False
            log.warning(
                "This resume is not exact: the environments could not be put back as they were. "
                "One whose state outlives an episode, or such a wrapper, can define get_state and set_state."
            )
        return state._replace(
            position=position, curriculum=parts.curriculum.get_state(), finished=self.finished
        )

    def _reopens(self) -> bool:
        """Whether a run that has finished would have more to do under today's settings."""
        before, now = self.saved.settings, self._settings
        longer = now.behavior.max_steps > before.behavior.max_steps
        return now.behavior.max_steps > self.saved.steps and (longer or now.stop != before.stop)


def _has_rows(folder: RunFolder) -> bool:
    return folder.results.exists() and folder.results.stat().st_size > 0
