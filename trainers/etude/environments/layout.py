"""Describing Gymnasium's spaces as Etude's."""

from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from etude.core.spaces import Keys, Leaf, Spaces, mask_row, subscripts
from etude.errors import SettingsError
from etude.text.messages import did_you_mean

_SUPPORTED = "Box, Discrete, MultiDiscrete, MultiBinary, and Dict or Tuple of them"
_SMALLEST_GRAY_IMAGE = 20  # a smaller grid is read as a vector


def describe(
    env: gym.Env[Any, Any], info: Mapping[str, Any], observation: Any = None, mask_key: str | None = None
) -> Spaces:
    """The spaces, as declared, of an environment that has just been reset, and gave this."""
    declared = declared_spaces(env.observation_space, env.action_space)
    observations = tuple(leaf for leaf in declared.observations if leaf.path[:1] != (mask_key,))
    spaces = Spaces(observations, declared.actions)
    if mask_key is not None:
        _check_mask_key(env.observation_space, mask_key, spaces)
    mask = action_mask(env, info) if mask_key is None else observation[mask_key]
    if mask is None or not spaces.choices:
        return spaces
    if (size := mask_row(mask).size) != spaces.choices:
        raise SettingsError(
            f"The environment's action mask has {size} entries, but its actions have {spaces.choices} "
            "discrete choices. Give one entry per choice, branch after branch."
        )
    path = () if mask_key is None else (mask_key,)
    return Spaces((*observations, Leaf(path, "mask", (size,), "bool")), spaces.actions)


def declared_spaces(observation_space: gym.Space[Any], action_space: gym.Space[Any]) -> Spaces:
    """With no leaf taken for a mask."""
    observations = tuple(_observation(*leaf) for leaf in _leaves(observation_space, "observation"))
    return Spaces(observations, tuple(_action(*leaf) for leaf in _leaves(action_space, "action")))


def action_mask(env: gym.Env[Any, Any], info: Mapping[str, Any] | None) -> Any:
    if info and "action_mask" in info:
        return info["action_mask"]
    mask = env.get_wrapper_attr("action_masks") if env.has_wrapper_attr("action_masks") else None
    return mask() if callable(mask) else mask


def unused_masks(env: gym.Env[Any, Any], spaces: Spaces) -> list[str]:
    """Warnings about what looks like an action mask, if none is used."""
    if spaces.masked or not spaces.choices:
        return []
    unused = "is not used as a mask, so forbidden actions can be chosen."
    found = [
        f"The {leaf.label} {unused} To use it, set env_settings.action_mask_key: {leaf.path[0]}."
        for leaf in spaces.observations
        if leaf.path in (("action_mask",), ("action_masks",))
    ]
    if not found and env.has_wrapper_attr("action_mask"):
        found.append(f"The environment's `action_mask` {unused} To use it, name it `action_masks`.")
    return found


def _check_mask_key(space: gym.Space[Any], key: str, spaces: Spaces) -> None:
    if not isinstance(space, gym.spaces.Dict):
        problem = f"the observation space is a {type(space).__name__}, not a Dict. Remove the setting."
    elif key not in space.spaces:
        problem = f"the observation's keys are {', '.join(space.spaces)}.{did_you_mean(key, space.spaces)}"
    elif not spaces.choices:
        problem = "no action is discrete. Remove the setting."
    elif not spaces.observations:
        problem = "the observation holds nothing else. Add a key for the policy to see."
    else:
        return
    raise SettingsError(f"env_settings.action_mask_key is {key!r}, but {problem}")


def _leaves(space: gym.Space[Any], role: str, path: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    simple = gym.spaces.Box | gym.spaces.Discrete | gym.spaces.MultiDiscrete | gym.spaces.MultiBinary
    if isinstance(space, simple):
        yield path, space
    elif isinstance(space, gym.spaces.Dict) and len(space) and all(isinstance(key, str) for key in space):
        for key, child in space.spaces.items():
            yield from _leaves(child, role, (*path, key))
    elif isinstance(space, gym.spaces.Tuple) and len(space):
        for index, child in enumerate(space.spaces):
            yield from _leaves(child, role, (*path, index))
    else:
        where = subscripts(path)
        raise SettingsError(
            f"The environment's {role}_space{where} is a {type(space).__name__} that Etude cannot use. It "
            f"supports {_SUPPORTED} (not empty, with text keys). Add a wrapper that drops or converts it."
        )


def _observation(path: Keys, space: Any) -> Leaf:
    shape = tuple(int(side) for side in space.shape)
    if isinstance(space, gym.spaces.Discrete | gym.spaces.MultiDiscrete):
        return Leaf(path, "discrete", shape, str(space.dtype), *_bounds(space))
    dtype = "float32" if space.dtype == np.float64 else str(space.dtype)  # networks would round it anyway
    if isinstance(space, gym.spaces.Box) and (len(shape) in (3, 4) or _is_gray_image(space)):
        return Leaf(path, "image", shape, dtype, (float(space.low.min()),), (float(space.high.max()),))
    limits = tuple(side[:1] if len(set(side)) == 1 else side for side in _bounds(space))
    return Leaf(path, "continuous", shape, dtype, limits=limits)


def _is_gray_image(space: gym.spaces.Box) -> bool:
    """Two axes may as well be a table of features, unless they are long and hold brightness."""
    brightness = space.dtype == np.uint8 or bool((space.low == 0).all() and (space.high == 1).all())
    return len(space.shape) == 2 and min(space.shape) >= _SMALLEST_GRAY_IMAGE and brightness


def _action(path: Keys, space: Any) -> Leaf:
    shape = tuple(int(side) for side in space.shape)
    if isinstance(space, gym.spaces.Box):
        return Leaf(path, "continuous", shape, str(space.dtype), *_bounds(space))
    return Leaf(path, "discrete", shape, str(space.dtype), *_bounds(space))


def _bounds(space: Any) -> tuple[tuple[float, ...], tuple[float, ...]]:
    low: Any
    high: Any
    if isinstance(space, gym.spaces.Box):
        low, high = space.low, space.high
    elif isinstance(space, gym.spaces.MultiBinary):
        low, high = np.zeros(space.shape), np.ones(space.shape)
    else:
        low = space.start
        high = low + (space.n if isinstance(space, gym.spaces.Discrete) else space.nvec) - 1
    return tuple(map(float, np.ravel(low))), tuple(map(float, np.ravel(high)))
