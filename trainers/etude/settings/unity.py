"""Settings under the `unity` backend, where the game decides which behaviors a run has."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from etude.errors import SettingsError
from etude.host.builds import SUFFIXES, find_build
from etude.settings.behavior import BehaviorSettings
from etude.settings.parameters import Parameter
from etude.settings.samplers import Adaptive, Prioritized, listed_values
from etude.settings.schema import Settings
from etude.settings.tree import Remarks, Steps
from etude.text.messages import did_you_mean, listed, printable

_ELSEWHERE = {
    "env_kwargs": "Use env_args, or environment_parameters.",
    "wrappers": "They wrap Gymnasium and PettingZoo environments.",
    "action_mask_key": "The game's own masks are always used.",
    "agents": "Each agent has the behavior of its Behavior Name.",
    "teams": "Each agent has the team of its Team Id.",
    "num_workers": "Each player is a process already, and num_envs says how many there are.",
    "ray": "Players run on the machine that learns.",
}


def is_unity(settings: Settings) -> bool:
    own = settings.env_settings
    if own.backend != "auto" or not own.env:
        return own.backend == "unity"
    is_found = os.path.isabs(own.env) and not own.env.endswith(".py") and find_build(own.env)  # noqa: PTH117
    return bool(is_found) or own.env.rstrip("/\\").endswith(SUFFIXES)


def executable(env: str) -> Path:
    if build := find_build(env):
        return build.absolute()
    raise SettingsError(
        printable(
            f"There is no Unity build {env}. It was sought from the config's folder and from the working "
            f"folder, as it is and with each of {', '.join(SUFFIXES)}."
        )
    )


def with_behaviors(config: Settings, names: Iterable[str]) -> Settings:
    """The settings of a run that has met these behaviors. Those that have a `policy` always stay."""
    fixed = {name: it for name, it in config.behaviors.items() if it.policy}
    behaviors = {name: _behavior(config, name) for name in names if name not in fixed} | fixed
    return config.model_copy(update={"default_settings": None, "behaviors": behaviors})


def with_absent(settings: Settings, config: Settings) -> Settings:
    """A run's settings, and the config's for any behaviors that may yet appear."""
    behaviors = {**config.behaviors, **settings.behaviors}
    defaults = config.default_settings or (None if config.behaviors else BehaviorSettings())
    return settings.model_copy(update={"default_settings": defaults, "behaviors": behaviors})


def named_in_advance(config: Settings, purpose: str) -> Settings:
    if not config.trained:
        raise SettingsError(
            f"{purpose} on Unity needs the game's behaviors by name. List them under `behaviors`."
        )
    return config


def refusals(settings: Settings) -> Remarks:
    """What a Unity game cannot do."""
    own, evaluation = settings.env_settings, settings.evaluation
    for key, why in _ELSEWHERE.items():
        for name, section in (("env_settings", own), ("evaluation", evaluation)):
            if getattr(section, key, None):
                yield (name, key), f"Unity takes no {key}. {why}"
    if own.base_port and own.base_port + own.num_envs > 2**16:
        yield ("env_settings", "base_port"), f"{own.num_envs} players from here on run out of ports."
    if not own.env:
        used = {("env_settings", "num_envs"): own.num_envs > 1, ("env_settings", "env_args"): own.env_args}
        for path in (path for path, is_used in (used | {("evaluation",): evaluation}).items() if is_used):
            yield path, f"{path[-1]} needs a build, since the editor is one player. Give one with --env."
    places: dict[Steps, BehaviorSettings | None] = {
        ("behaviors", name): it for name, it in settings.behaviors.items()
    }
    for place, behavior in (places | {("default_settings",): settings.default_settings}).items():
        for key in ("critic_only", "critic_parameters"):
            if behavior and getattr(behavior.network_settings, key):
                yield (*place, "network_settings", key), f"{key} is not built for Unity. Remove it."
        if behavior and getattr(behavior.hyperparameters, "hindsight", None):
            yield (
                (*place, "hyperparameters", "hindsight"),
                "hindsight needs compute_reward, which Unity lacks.",
            )
    for measure in (it for it in settings.reported if it.startswith("info")):
        yield (
            ("report",),
            f"Unity has no `info`, so no {measure}. Its statistics are in results, under stats/.",
        )
    for prefix, parameters in (
        (("environment_parameters",), settings.environment_parameters),
        (("evaluation", "parameters"), evaluation.parameters if evaluation else {}),
    ):
        yield from (((*prefix, name), why) for name, why in parameter_refusals(parameters))


def parameter_refusals(parameters: Mapping[str, Parameter]) -> Iterator[tuple[str, str]]:
    for name, parameter in parameters.items():
        values = [value for sampler in parameter.samplers for value in listed_values(sampler)]
        judges = [it for it in parameter.samplers if isinstance(it, Adaptive | Prioritized)]
        criteria = [
            it
            for own in parameter.curriculum
            for it in (own.completion_criteria, own.regression_criteria)
            if it
        ]
        measures = [it.measure for it in judges] + [it.measure for it in criteria]
        if others := [value for value in values if not isinstance(value, int | float)]:
            yield name, f"Unity's parameters are numbers, and {others[0]!r} is not one."
        if not all(key.isascii() for key in parameter.target or [name]):
            yield name, "Unity's parameters have ASCII names."
        if parameter.mode == "scale" or parameter.elementwise:
            yield (
                name,
                "Unity does not tell a parameter's own value, which `mode: scale` and elementwise need.",
            )
        for measure in {it for it in measures if it.startswith("info")}:
            yield name, f"Unity has no `info`, so no {measure}. Measure the reward, or progress."


def _behavior(config: Settings, name: str) -> BehaviorSettings:
    if own := config.behaviors.get(name) or config.default_settings:
        return own
    if not config.behaviors:
        return BehaviorSettings()
    raise SettingsError(
        printable(
            f"The game has a behavior {name!r:.200}, and the config has no settings for it, only for "
            f"{listed(config.behaviors)}.{did_you_mean(name[:200], config.behaviors)} "
            "Add it under `behaviors`, or add default_settings."
        )
    )
