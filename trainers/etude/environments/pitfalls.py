"""Targets and wrappers that exist, yet do not do what their names suggest."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import is_dataclass
from typing import Any

import numpy as np
from gymnasium.wrappers import NormalizeObservation, NormalizeReward, vector

from etude.environments import paths, physics
from etude.environments.source import used_only_by_constructors
from etude.environments.targets import Attribute, Target
from etude.environments.wrapping import Env, is_gymnasiums, wrapper_chain
from etude.errors import SettingsError
from etude.text.messages import did_you_mean

# The reset options that Gymnasium's own environments read. Those not listed read none.
RESET_OPTIONS = {
    "AcrobotEnv": ("low", "high"),
    "CarRacing": ("randomize",),
    "CartPoleEnv": ("low", "high"),
    "Continuous_MountainCarEnv": ("low", "high"),
    "MountainCarEnv": ("low", "high"),
    "PendulumEnv": ("x_init", "y_init"),
}

_DRAWING = "It only changes the drawing."
_STALE_ACTIONS = "The action space keeps its bounds, so the policy never asks for more than before."
_STALE_OBSERVATIONS = "The observation space keeps its bounds, so observations may fall outside it."
_CAR = dict.fromkeys(("max_speed", "min_position", "max_position"), _STALE_OBSERVATIONS)
_READ_ONCE = "It is read only by the constructor, so it has no effect. Use a `kwargs.NAME` target."

CAVEATS: dict[str, dict[str, str]] = {
    "AcrobotEnv": {
        "LINK_LENGTH_2": f"{_DRAWING} LINK_COM_POS_2 is what moves the second link's mass.",
        "MAX_VEL_1": _STALE_OBSERVATIONS,
        "MAX_VEL_2": _STALE_OBSERVATIONS,
    },
    "Continuous_MountainCarEnv": _CAR | {"min_action": _STALE_ACTIONS, "max_action": _STALE_ACTIONS},
    "FrozenLakeEnv": {"desc": _READ_ONCE},
    "MountainCarEnv": _CAR,
    "PendulumEnv": {"max_torque": _STALE_ACTIONS, "max_speed": _STALE_OBSERVATIONS},
}


_NORMALIZERS: dict[tuple[type, ...], str] = {
    (NormalizeObservation, vector.NormalizeObservation): (
        "NormalizeObservation keeps its statistics outside the policy. Evaluation and a resume start from "
        "empty ones, and load_policy and the ONNX file have none, so the policy may play worse there. "
        "Replace the wrapper with network_settings.normalize: true."
    ),
    (NormalizeReward, vector.NormalizeReward): (
        "NormalizeReward scales the rewards that results, lessons and evaluation see, each copy by its own "
        "statistics, so they are not the environment's returns. Remove the wrapper. PPO's "
        "hyperparameters.normalize_reward: true scales only what is learned from."
    ),
}


def normalizers(env: Env) -> list[str]:
    return [
        text for kind, text in _NORMALIZERS.items() if any(isinstance(it, kind) for it in wrapper_chain(env))
    ]


def never_read(env: Env, attributes: Sequence[Attribute], arguments: Collection[str]) -> list[str]:
    """Find the attributes, and the entries of settings, whose values nothing uses after the constructor."""
    plain = []
    for attribute in attributes:
        holder, name = paths.read(attribute.owner, attribute.path[:-1]), attribute.path[-1].key
        is_data = holder is attribute.owner or isinstance(holder, Mapping) or is_dataclass(holder)
        if is_data and isinstance(name, str) and not hasattr(getattr(type(holder), name, None), "__set__"):
            plain.append((attribute.target, name))
    unread = (
        used_only_by_constructors(env) if plain and not all(map(is_gymnasiums, wrapper_chain(env))) else set()
    )
    return [
        target.message(
            "Only the constructor seems to use it, so setting it before an episode has no effect. "
            + (f"Use `target: kwargs.{name}`." if name in arguments else "Read it in reset or step.")
        )
        for target, name in plain
        if name in unread
    ]


def check_options(env: Env, options: Sequence[Target]) -> None:
    """Refuse a reset option that nothing reads. That is known only if all the code is Gymnasium's."""
    if all(map(is_gymnasiums, wrapper_chain(env))):
        name = physics.gymnasium_class(env)
        read = RESET_OPTIONS.get(name, ())
        for target in options:
            if (option := ".".join(target.keys)) not in read:
                hint = did_you_mean(option, read) or f" It reads {' and '.join(read) or 'none'}."
                raise SettingsError(target.message(f"{name} has no reset option {option!r}.{hint}"))


def overwritten(
    attributes: Sequence[Attribute], after_reset: Sequence[Any], values: Mapping[str, Any]
) -> list[str]:
    """Compare what the attributes held after a reset with what they hold now that they are written again."""
    return [
        attribute.target.message("The environment's reset overwrites it, so it has no effect.")
        for attribute, held in zip(attributes, after_reset, strict=True)
        if attribute.target.name in values and not _equal(held, attribute.read())
    ]


def _equal(first: Any, second: Any) -> bool:
    return bool(np.array_equal(np.asarray(first, object), np.asarray(second, object)))


def shared(attributes: Sequence[Attribute], env: Env, other: Env) -> list[str]:
    """Find the attributes that lie in an object common to two instances, such as a module's dict."""
    found = []
    for attribute in attributes:
        twin = wrapper_chain(other)[wrapper_chain(env).index(attribute.owner)]
        name, way = attribute.path[0].key, attribute.path[:-1]
        if getattr(type(twin), name, None) is getattr(twin, name) is not getattr(attribute.owner, name):
            continue  # the class's, of which each instance in use has its own copy
        holder = paths.read(attribute.owner, way)
        if holder is paths.read(twin, way) and not isinstance(holder, tuple):
            problem = "All instances share the object that holds it, so each overwrites the others' values."
            found.append(attribute.target.message(f"{problem} Copy that object in __init__."))
    return found


def known(env: Env, attributes: Sequence[Attribute], targets: Sequence[Target]) -> list[str]:
    """What reading Gymnasium's and MuJoCo's code shows."""
    base: Any = env.unwrapped
    family = physics.gymnasium_class(env)
    found = []
    for attribute in attributes:
        problems = [*_classic(family, base, attribute), *_mujoco(attribute, attributes)]
        found += [attribute.target.message(problem) for problem in problems]
    if family == "LunarLander":
        found += _wind(base, targets)
    return found


def _classic(family: str, base: Any, attribute: Attribute) -> Iterator[str]:
    name, target = attribute.path[0].key, attribute.target
    if attribute.owner.unwrapped is not attribute.owner:
        return
    if caveat := CAVEATS.get(family, {}).get(name):
        yield caveat
    if family.endswith("MountainCarEnv") and name == "goal_position":
        furthest = max(target.combine(attribute.original, example) for example in target.examples())
        if furthest > base.max_position:
            yield f"The track ends at {base.max_position}, so a goal at {furthest:g} cannot be reached."


def _wind(base: Any, targets: Sequence[Target]) -> list[str]:
    named = {target.text.removeprefix("kwargs."): target for target in targets}
    if any(named["enable_wind"].examples()) if "enable_wind" in named else base.enable_wind:
        return []
    return [
        named[name].message("It has no effect while the wind is off. Add `enable_wind: true` to env_kwargs.")
        for name in ("wind_power", "turbulence_power")
        if name in named
    ]


def _mujoco(attribute: Attribute, attributes: Sequence[Attribute]) -> Iterator[str]:
    if (model := physics.mujoco_model(attribute)) is None:
        return
    target = attribute.target
    if target.scales and not np.any(attribute.original):
        yield "It is 0 in this model, so scaling it has no effect. Use `mode: set`."
    if any(physics.rows_written(model, field, [attribute]).any() for field in ("geom_size", "geom_pos")):
        yield "MuJoCo derives masses and collision bounds from it only when it compiles the model's XML."
    if physics.rows_written(model, "geom_friction", [attribute]).any():
        collides = (model.geom_contype | model.geom_conaffinity) != 0
        others = collides & ~physics.rows_written(model, "geom_friction", attributes)
        lowest = min(np.ravel(target.combine(attribute.original, each))[0] for each in target.examples())
        if others.any() and lowest < (floor := model.geom_friction[others, 0].min()):
            yield (
                f"A contact takes the larger friction of its two geoms, so values below {floor:g} "
                "have no effect. Use `target: model.geom_friction[:,0]` to change every geom."
            )
