"""A run that goes on from its newest sound checkpoint, under today's settings."""

import inspect
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from etude.curriculum.carrying import carried_over
from etude.environments.adapters.choosing import COMPILED
from etude.environments.lanes import EnvSpec, Presence, Scene
from etude.errors import RunStateError, SettingsError
from etude.inference.finding import pytorch_refusal
from etude.inference.saved import SavedPolicy
from etude.runs.checkpoints import Checkpoint, newest_resumable
from etude.runs.folder import RunFolder
from etude.runs.status import Status
from etude.sampling.records import SamplerState
from etude.sampling.scripts import load_script
from etude.settings import Settings
from etude.settings.unity import is_unity, with_behaviors
from etude.training.carrying import best_for_task, restore_older_replay
from etude.training.changes import refuse_other_structure, report_changes, with_seed
from etude.training.parts import Parts
from etude.training.platforms import unrecorded_platform
from etude.training.state import RunState
from etude.training.stored import state_from_data

log = logging.getLogger(__name__)

_ANEW = "the environments could not be put back as they were, so new episodes begin"
_NOT_RESTORED: dict[str | None, str] = {  # by batched backend
    None: "the environments could not be put back as they were. "
    "One whose state outlives an episode, or such a wrapper, can define get_state and set_state",
    "vector": f"{_ANEW}. That takes get_state and set_state, in the environment and in each wrapper",
    "envpool": f"{_ANEW}. EnvPool cannot save its state",
    "unity": "everything is restored but the game's own state, which Unity cannot save. New episodes begin",
}
_NOT_RESTORED |= dict.fromkeys(COMPILED, f"{_ANEW}. The form of their state or parameters has changed")


class Resume:
    """Nothing here writes to the run's folder, so a resume that is refused leaves it as it was."""

    def __init__(self, folder: RunFolder, checkpoint: Checkpoint, settings: Settings) -> None:
        self._folder = folder
        self._checkpoint = checkpoint
        self._policy = SavedPolicy.from_data(checkpoint.policy, folder.path)
        self.saved = {name: self._policy.of(name) for name in self._policy.behaviors}
        self.kept = self._policy.fixed
        self.changed_from: Settings | None = None  # the saved settings, if a change might lose anything
        self._settings = settings
        if is_unity(settings):
            _refuse_other_backend(checkpoint.resume["sampler"].get("batch"), "unity")
            self._settings = with_behaviors(settings, self._policy.behaviors)
        self.finished: str | None = None if self._reopens() else checkpoint.resume["finished"]

    @classmethod
    def find(cls, folder: RunFolder, settings: Settings) -> Self | None:
        """None if the run was killed before it had anything to lose."""
        if checkpoint := newest_resumable(folder):
            return cls(folder, checkpoint, settings)
        if any(folder.path.glob("*/*.pt")):
            raise pytorch_refusal(folder.path)
        if _has_trained(folder):
            raise RunStateError(f"{folder.path} has no checkpoint to resume. --force starts it again.")
        return None

    def has_nothing_to_do(self) -> bool:
        """A run that was killed just after its last checkpoint has still to write its other files."""
        status = Status.read(self._folder)
        return bool(self.finished and status and status.status == "finished")

    def scene(self) -> Scene:
        """What a Unity game had shown of the trained behaviors."""
        stored = self._checkpoint.resume["sampler"]["batch"]["scene"]
        return {
            name: Presence(spaces, stored[name]["lanes"], tuple(stored[name]["teams"]), stored[name]["mates"])
            for name, spaces in self._policy.spaces.items()
        }

    def settings(self) -> Settings:
        """Today's, with the seed and threads that the run chose for itself, and the weights it began with."""
        saved = self._policy.settings
        refuse_other_structure(saved, self._settings)
        seeded = with_seed(self._settings, saved.env_settings.seed)
        behaviors = {
            name: own.model_copy(update={"init_path": saved.behaviors[name].init_path})
            for name, own in seeded.behaviors.items()
        }
        return seeded.model_copy(update={"threads": seeded.threads or saved.threads, "behaviors": behaviors})

    def state(self, parts: Parts) -> RunState:
        """Bring every part back to the checkpoint, and say what is not as it was.

        What today's settings have no place for is carried along, for settings that have.
        """
        before, now, steps = self._policy.settings, parts.settings, self._policy.steps
        if report_changes(before, now):
            self.changed_from = before
        parts.writer.continue_from(self._checkpoint)
        history = parts.writer.history
        restore_older_replay(self._checkpoint, self._folder, now, history)
        state = state_from_data(self._checkpoint, parts.behaviors, history)
        _refuse_other_lanes(state.sampler, parts.spec)
        if not history.platforms:
            history.platforms = [unrecorded_platform(before, Status.read(self._folder))]
        for name, own in state.behaviors.items():
            state = state.having(name, best=best_for_task(own.best, self.saved[name], parts.writer, now))
        parts.curriculum.set_state(
            carried_over(state.curriculum, now.environment_parameters), steps, parts.progress(state.behaviors)
        )
        parts.callbacks.set_state(state.callbacks, steps)
        for name in parts.callbacks.absent:
            log.warning("The callback %s is no longer given. Its state is kept in case it comes back.", name)
        sampler = self._restored_sampler(parts, state)
        finished = self.finished
        if not finished and parts.is_at_max_steps(state):
            finished = "max_steps"  # it was lowered, and this step has its row already
        return state._replace(sampler=sampler, curriculum=parts.curriculum.get_state(), finished=finished)

    def _restored_sampler(self, parts: Parts, state: RunState) -> SamplerState:
        before, now, history = self._policy.settings, parts.settings, parts.writer.history
        sampler = parts.sampler.restore(state.sampler, parts.plan(state.league), state.steps)
        if not parts.sampler.exact:
            history.not_exact(_NOT_RESTORED[parts.spec.batched])
        if len(state.behaviors) > 1 and any(
            before.behaviors[name].max_steps <= own.counters.steps < now.behaviors[name].max_steps
            for name, own in state.behaviors.items()
        ):
            log.info("A behavior that had finished has only acted since, so new games begin.")
            sampler = parts.sampler.begin(parts.plan(state.league), state.steps, after=sampler)
        for name, player in parts.fixed.items():
            if player.script and inspect.isclass(load_script(player.script)) and sampler.ticks:
                history.exact = False
                log.warning(
                    "This resume may not be exact: the `policy` of %s is a class, and starts anew.", name
                )
        return sampler

    def _reopens(self) -> bool:
        """Whether a run that has finished would have more to do under today's settings."""
        before, now = self._policy.settings, self._settings
        return any(
            it.max_steps > self._policy.behaviors[name].steps
            and (it.max_steps > before.behaviors[name].max_steps or now.stop != before.stop)
            for name, it in now.trained.items()
            if name in self._policy.behaviors
        )


def _refuse_other_backend(batch: Mapping[str, Any] | None, now: str | None) -> None:
    if (before := batch and batch["backend"]) != now:
        raise SettingsError(
            f"The backend cannot change when a run is resumed: it was {before or 'an unbatched one'} and "
            f"is now {now or 'an unbatched one'}. Change it back, or use --initialize-from."
        )


def _refuse_other_lanes(saved: SamplerState, spec: EnvSpec) -> None:
    _refuse_other_backend(saved.batch, spec.batched)
    for name, lanes in saved.lanes.items():
        before = len(lanes.lengths) // len(saved.logs) if lanes.open_steps and not saved.batch else 0
        if before != (now := len(spec.agents.get(name, ()))):
            raise SettingsError(
                f"The number of possible_agents cannot change when a run is resumed: it was {before} and is "
                f"now {now}. Change it back, or start a new run, perhaps with --initialize-from."
            )


def _has_trained(folder: RunFolder) -> bool:
    """Whether anything is there that a run writes only after its first checkpoint."""
    files = [folder.configuration, folder.checkpoints_set_aside, *folder.path.glob("*.onnx")]
    rows = [folder.results, folder.progress, *folder.path.glob("*/events.out.*")]
    return any(map(Path.exists, files)) or any(path.exists() and path.stat().st_size for path in rows)
