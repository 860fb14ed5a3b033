"""How an evaluation's environment differs from training's: by the `evaluation` section, and by `--set`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from etude.environments.making import EnvConfig
from etude.errors import SettingsError
from etude.settings import Settings, to_plain
from etude.settings.loading import load_saved
from etude.settings.parameters import Parameter
from etude.settings.schema import EvaluationSettings
from etude.settings.tree import Place
from etude.text.messages import did_you_mean

SECTIONS = ("env_settings", "engine_settings", "environment_parameters", "report")


def evaluated_config(settings: Settings, parameters: Mapping[str, Parameter] = {}) -> EnvConfig:
    """`parameters` override the evaluation's, as those override training's."""
    own, training = settings.evaluation or EvaluationSettings(), EnvConfig.of(settings)
    merged = dict(training.parameters)
    for name, parameter in (*own.parameters.items(), *parameters.items()):
        merged[name] = _over(merged.get(name), parameter)
    return replace(
        training,
        env_kwargs={**training.env_kwargs, **own.env_kwargs},
        max_episode_steps=own.env_kwargs.get("max_episode_steps", training.max_episode_steps),
        wrappers=training.wrappers if own.wrappers is None else own.wrappers,
        parameters=merged,
    )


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
    env_config = evaluated_config(settings)
    moved = {key: getattr(env_config, key) for key in ("env_kwargs", "max_episode_steps", "wrappers")}
    emptied: dict[str, object] = {"env_kwargs": {}, "wrappers": None, "parameters": {}}
    return settings.model_copy(
        update={
            "env_settings": settings.env_settings.model_copy(update=moved),
            "environment_parameters": env_config.parameters,
            "evaluation": settings.evaluation.model_copy(update=emptied),
        }
    )


def _over(trained: Parameter | None, given: Parameter) -> Parameter:
    """New values for a parameter keep each key that they do not state, unless they come with a target."""
    if trained is None or given.target:
        return given
    return trained.model_copy(
        update={key: getattr(given, key) for key in given.model_fields_set - {"target"}}
    )
