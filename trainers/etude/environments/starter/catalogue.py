"""The targets that an environment offers to parameters."""

import inspect
from itertools import filterfalse
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from etude.environments import paths, physics
from etude.environments.games import is_pettingzoos
from etude.environments.making import Environment
from etude.environments.pitfalls import RESET_OPTIONS
from etude.environments.wrapping import is_gymnasiums, wrapper_chain

# The attributes that Gymnasium's own environments read while they run. Their others are derived or unused.
_EFFECTIVE = {
    "AcrobotEnv": (
        "LINK_MASS_1 LINK_MASS_2 LINK_LENGTH_1 LINK_COM_POS_1 LINK_COM_POS_2 LINK_MOI torque_noise_max dt"
    ),
    "CartPoleEnv": "length masspole masscart gravity force_mag tau",
    "Continuous_MountainCarEnv": "power goal_position goal_velocity",
    "LunarLander": "gravity enable_wind wind_power turbulence_power",
    "MountainCarEnv": "force gravity goal_position goal_velocity",
    "PendulumEnv": "l m g dt",
}
_MODEL = (
    "model.body_mass",
    "model.geom_friction[:,0]",
    "model.dof_damping",
    "model.actuator_gear[:,0]",
    "model.opt.gravity[2]",
)
_KEPT_BY_GAMES = ("rewards", "terminations", "truncations", "infos")
_NOT_THE_TASK = ("render_mode", "default_camera_config", "xml_file", "num_envs")


def attributes(environment: Environment) -> dict[str, Any]:
    """Paths, with their present values. For a user's own environment: each public number that it holds."""
    if environment.adapter:
        return environment.adapter.settable()
    base = environment.env.unwrapped
    model: Any = getattr(base, "model", None)
    if paths.is_mujoco_model(model):
        bodies = [name for name in paths.element_names(model, "body") if model.body(name).mass[0] > 0]
        texts = [*_MODEL, *(f"model.body({name!r}).mass" for name in bodies)]
        found = {text: paths.read(base, paths.parse(text)) for text in texts}
    else:
        texts = _EFFECTIVE.get(physics.gymnasium_class(base), "").split()
        found = {text: getattr(base, text) for text in texts}
    if is_gymnasiums(base):
        return found

    for layer in filterfalse(is_gymnasiums, wrapper_chain(environment.env)):
        for name, value in (vars(type(layer)) | vars(layer)).items():
            is_a_record = name == "metadata" or (name in _KEPT_BY_GAMES and is_pettingzoos(layer))
            members = () if is_a_record else _members(value).items()
            for text, member in ((name, value), *((f"{name}.{key}", each) for key, each in members)):
                is_public = all(part.isidentifier() and part[0] != "_" for part in text.split("."))
                if is_public and isinstance(member, int | float | np.number):
                    found.setdefault(text, member)
    return found


def _members(value: Any) -> dict[Any, Any]:
    """What a path can set one level down: a dict's keys, or the attributes of an object of settings."""
    if isinstance(value, dict):
        return value
    is_frozen = getattr(getattr(value, "__dataclass_params__", None), "frozen", False)
    if (
        is_frozen
        or callable(value)
        or is_pettingzoos(value)
        or isinstance(value, gymnasium.Env | gymnasium.Space | EnvSpec | ModuleType)
    ):
        return {}
    return getattr(value, "__dict__", {})


def arguments(environment: Environment) -> dict[str, Any]:
    """`kwargs.NAME` targets, with their defaults."""
    return {
        f"kwargs.{name}": default
        for name, default in environment.constructor.arguments.items()
        if name not in _NOT_THE_TASK and default is not inspect.Parameter.empty
    }


def options(environment: Environment) -> list[str]:
    """`options.NAME` targets, which only Gymnasium's own environments are known to read."""
    return [f"options.{name}" for name in RESET_OPTIONS.get(physics.gymnasium_class(environment.env), ())]
