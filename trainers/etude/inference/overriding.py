"""Playing a saved policy in an environment that differs from the one in its settings."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from etude.errors import SettingsError
from etude.inference.evaluation import Evaluation
from etude.inference.saved import SavedPolicy
from etude.settings import Settings, to_plain
from etude.settings.loading import load_saved
from etude.settings.tree import Place
from etude.text.messages import did_you_mean

SECTIONS = ("env_settings", "environment_parameters")


def applies(key: str) -> bool:
    """Whether an evaluation can change the setting at this dotted path."""
    return key.partition(".")[0].strip() in SECTIONS


def overridden(saved: SavedPolicy, overrides: Mapping[str, object]) -> SavedPolicy:
    """The overrides beat the run's `evaluation` section, as that beats training's settings."""
    if not overrides:
        return saved
    for key in overrides:
        if not applies(key):
            hint = did_you_mean(key.partition(".")[0], SECTIONS)
            message = f"An evaluation can change only keys under {' and '.join(SECTIONS)}.{hint}"
            raise SettingsError(Place("--set", path=(key,)).say(message))
    settings = load_saved(to_plain(_as_evaluated(saved.settings)), overrides)
    if (env := settings.env_settings.env) and env != saved.settings.env_settings.env:
        # The new code's own imports must not come from the old place.
        source = Path(env.rpartition(":")[0])
        folder = source.parent if source.suffix == ".py" else Path.cwd()
        paths = dict.fromkeys([str(folder), *settings.import_paths])
        settings = settings.model_copy(update={"import_paths": tuple(paths)})
    return replace(saved, settings=settings)


def _as_evaluated(settings: Settings) -> Settings:
    """The same evaluation, with all that its section says of the environment moved into training's."""
    if settings.evaluation is None:
        return settings
    env_config = Evaluation(settings).env_config
    moved = {key: getattr(env_config, key) for key in ("env_kwargs", "max_episode_steps", "wrappers")}
    emptied: dict[str, object] = {"env_kwargs": {}, "wrappers": None, "parameters": {}}
    return settings.model_copy(
        update={
            "env_settings": settings.env_settings.model_copy(update=moved),
            "environment_parameters": env_config.parameters,
            "evaluation": settings.evaluation.model_copy(update=emptied),
        }
    )
