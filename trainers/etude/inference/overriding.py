"""Evaluating in an environment that differs from the one in the settings."""

from collections.abc import Mapping
from pathlib import Path

from etude.errors import SettingsError
from etude.inference.evaluation import Evaluation
from etude.settings import Settings, to_plain
from etude.settings.loading import load_saved
from etude.settings.tree import Place
from etude.text.messages import did_you_mean

SECTIONS = ("env_settings", "engine_settings", "environment_parameters", "report")


def applies(key: str) -> bool:
    """Whether an evaluation can change the setting at this dotted path."""
    return key.partition(".")[0].strip() in SECTIONS


def overridden(original: Settings, overrides: Mapping[str, object]) -> Settings:
    """The overrides beat the run's `evaluation` section, as that beats training's settings."""
    if not overrides:
        return original
    for key in overrides:
        if not applies(key):
            hint = did_you_mean(key.partition(".")[0], SECTIONS)
            allowed = "keys under env_settings, engine_settings and environment_parameters, and report"
            message = f"An evaluation can change only {allowed}.{hint}"
            raise SettingsError(Place("--set", path=(key,)).say(message))
    settings = load_saved(to_plain(_as_evaluated(original)), overrides)
    if (env := settings.env_settings.env) and env != original.env_settings.env:
        # The new code's own imports must not come from the old place.
        source = Path(env.rpartition(":")[0])
        folder = source.parent if source.suffix == ".py" else Path.cwd()
        paths = dict.fromkeys([str(folder), *settings.import_paths])
        settings = settings.model_copy(update={"import_paths": tuple(paths)})
    return settings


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
