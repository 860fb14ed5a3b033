"""Fitting today's settings to a run's checkpoint."""

import logging

from etude.errors import RunStateError, SettingsError
from etude.inference.saved import SavedPolicy, pytorch_refusal
from etude.runs.checkpoints import Checkpoint, newest_resumable
from etude.runs.folder import RunFolder
from etude.settings import Settings, differences, for_saving
from etude.spaces import Spaces

log = logging.getLogger(__name__)


def resumable(folder: RunFolder) -> Checkpoint | None:
    """The checkpoint to go on from, or None if the run was killed before it had anything to lose."""
    checkpoint = newest_resumable(folder)
    if checkpoint is None and any(folder.path.glob("*/*.pt")):
        raise pytorch_refusal(folder.path)
    if checkpoint is None and folder.results.exists() and folder.results.stat().st_size:
        raise RunStateError(
            f"{folder.path} has results but no checkpoint to resume. --force starts it again."
        )
    return checkpoint


def inheriting(settings: Settings, saved: Settings) -> Settings:
    """The settings, with the seed and threads that the run chose for itself wherever they leave them open."""
    own = settings.env_settings
    seed = saved.env_settings.seed if own.seed == -1 else own.seed
    update = {
        "env_settings": own.model_copy(update={"seed": seed}),
        "threads": settings.threads or saved.threads,
    }
    return settings.model_copy(update=update)


def refuse_misfits(settings: Settings, saved: Settings) -> None:
    before, now = _structure(saved), _structure(settings)
    if misfits := [
        f"{key} was {before[key]} and is now {now.get(key)}" for key in before if before[key] != now.get(key)
    ]:
        raise SettingsError(
            f"These settings cannot change when a run is resumed: {'; '.join(misfits)}. "
            "Change them back, or start a new run, perhaps with --initialize-from."
        )


def refuse_other_spaces(spaces: Spaces, saved: SavedPolicy) -> None:
    if spaces != saved.actor.spaces:
        raise SettingsError(
            f"The saved policy was trained on {saved.settings.env_settings.env} with other observations or "
            "actions. Check env_settings: env, env_kwargs and wrappers."
        )


def report_changes(settings: Settings, saved: Settings) -> None:
    for key, (before, now) in differences(saved, for_saving(settings)).items():
        if key != "import_paths":
            log.warning("Changed since the checkpoint: %s was %s and is now %s.", key, before, now)


def reopens(settings: Settings, saved: SavedPolicy) -> bool:
    """Whether a run that has finished has more to do under these settings."""
    longer = settings.behavior.max_steps > saved.settings.behavior.max_steps
    return settings.behavior.max_steps > saved.steps and (longer or settings.stop != saved.settings.stop)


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
