"""A run that goes on from its newest sound checkpoint, under today's settings."""

import logging
from dataclasses import replace
from typing import Self

from etude.environments.making import Recipe
from etude.errors import RunStateError, SettingsError
from etude.inference.saved import SavedPolicy, pytorch_refusal
from etude.runs.checkpoints import Checkpoint, newest_resumable
from etude.runs.folder import RunFolder
from etude.runs.status import Status
from etude.sampling.hidden_state import inherits_a_world
from etude.settings import Settings, differences, for_saving
from etude.spaces import Spaces
from etude.training.parts import Parts
from etude.training.state import RunState

log = logging.getLogger(__name__)


class Resume:
    """Nothing here writes to the run's folder, so a resume that is refused leaves it as it was."""

    def __init__(self, folder: RunFolder, checkpoint: Checkpoint, settings: Settings) -> None:
        self._folder = folder
        self._checkpoint = checkpoint
        self._saved = SavedPolicy.from_data(checkpoint.policy)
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
        saved = self._saved.settings
        before, now = _structure(saved), _structure(self._settings)
        if misfits := [
            f"{key} was {value} and is now {now.get(key)}"
            for key, value in before.items()
            if value != now.get(key)
        ]:
            raise SettingsError(
                f"These settings cannot change when a run is resumed: {'; '.join(misfits)}. "
                "Change them back, or start a new run, perhaps with --initialize-from."
            )
        seeded = with_seed(self._settings, saved.env_settings.seed)
        return seeded.model_copy(update={"threads": seeded.threads or saved.threads})

    def state(self, parts: Parts) -> RunState:
        """Bring every part back to the checkpoint, and say what is not as it was."""
        refuse_other_spaces(parts.trainer.actor.spaces, self._saved)
        for key, (before, now) in differences(self._saved.settings, for_saving(parts.settings)).items():
            if key != "import_paths":
                log.warning("Changed since the checkpoint: %s was %s and is now %s.", key, before, now)

        state, steps = parts.storage.load(self._checkpoint), self._saved.steps
        if state.best and _scored_task(self._saved.settings) != _scored_task(parts.settings):
            log.warning("The task has changed, so the best checkpoint is chosen anew from here on.")
            state = state._replace(best=None)
        parts.curriculum.set_state(state.curriculum)
        parts.callbacks.set_state(state.callbacks, steps)
        for key in sorted(state.callbacks.keys() - parts.callbacks.get_state(steps).keys()):
            log.warning("The callback %s is no longer given, so its state is lost.", key.partition("/")[0])
        position = parts.sampler.restore(state.position, parts.curriculum.distribution, steps)
        if not parts.sampler.exact or inherits_a_world(Recipe.of(parts.settings), position):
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
        before, now = self._saved.settings, self._settings
        longer = now.behavior.max_steps > before.behavior.max_steps
        return now.behavior.max_steps > self._saved.steps and (longer or now.stop != before.stop)


def _has_rows(folder: RunFolder) -> bool:
    return folder.results.exists() and folder.results.stat().st_size > 0


def _scored_task(settings: Settings) -> object:
    """What a result's score depends on, besides the policy."""
    recipe, evaluation = Recipe.of(settings), settings.evaluation
    if evaluation is None:
        return recipe.env, recipe.env_kwargs, recipe.max_episode_steps, recipe.wrappers
    last = {
        name: it.model_copy(update={"curriculum": it.curriculum[-1:]})
        for name, it in recipe.parameters.items()
    }
    return replace(recipe, import_paths=(), parameters=last), evaluation.model_copy(update={"interval": None})


def with_seed(settings: Settings, seed: int) -> Settings:
    """The settings with this seed, unless they name their own."""
    if settings.env_settings.seed != -1:
        return settings
    seeded = settings.env_settings.model_copy(update={"seed": seed})
    return settings.model_copy(update={"env_settings": seeded})


def refuse_other_spaces(spaces: Spaces, saved: SavedPolicy) -> None:
    if spaces != saved.actor.spaces:
        raise SettingsError(
            f"The saved policy was trained on {saved.settings.env_settings.env} with other observations or "
            "actions. Check env_settings: env, env_kwargs and wrappers."
        )


def _structure(settings: Settings) -> dict[str, object]:
    """The settings that decide which arrays a checkpoint holds, and what they mean."""
    behavior = settings.behavior
    structure: dict[str, object] = {
        "the behavior's name": settings.behavior_name,
        "trainer_type": behavior.trainer_type,
        "num_envs": settings.env_settings.num_envs,
        "shared_critic": getattr(behavior.hyperparameters, "shared_critic", False),
        "reward_signals": [name for name, signal in behavior.reward_signals if signal],
    }
    networks = {"network_settings": behavior.network_settings}
    for name in ("curiosity", "rnd"):
        if signal := getattr(behavior.reward_signals, name):
            networks[f"{name}.network_settings"] = signal.network_settings
    for name, network in networks.items():
        structure |= {
            f"{name}.{key}": getattr(network, key) for key in ("normalize", "activation", "vis_encode_type")
        }
        structure[f"{name}.hidden_units and num_layers"] = list(network.widths)
        structure[f"{name}.memory.memory_size"] = network.memory and network.memory.memory_size
    return structure
