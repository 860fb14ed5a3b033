"""An environment as a stack of layers: its wrappers, and the base inside them."""

import inspect
from collections.abc import Callable
from typing import Any

import gymnasium
from gymnasium.wrappers import TimeLimit

from etude.environments.games import Game, is_pettingzoos

Env = gymnasium.Env[Any, Any]


def wrapper_chain(env: Env) -> list[Env]:
    """The wrappers from the outside in, then the base environment. Etude's own layers are left out."""
    if isinstance(env, Game | LastResort):
        return wrapper_chain(env.env)
    return [env] if (inner := _inner(env)) is None else [env, *wrapper_chain(inner)]


def _inner(layer: Any) -> Any:
    if isinstance(layer, gymnasium.Wrapper | gymnasium.vector.VectorWrapper):
        return layer.env
    held = map(vars(layer).get, ("env", "aec_env")) if is_pettingzoos(layer) else ()
    return next(filter(is_pettingzoos, held), None)


def leaf_spaces(env: Env) -> list[gymnasium.Space[Any]]:
    """Each space that a layer has, once, with the members of a Dict or Tuple in its place."""
    held = [it for layer in wrapper_chain(env) for it in vars(layer).values()]
    names = "action_space", "observation_space"
    waiting = [*(getattr(layer, name, None) for layer in wrapper_chain(env) for name in names), *held]
    waiting += env.every_space if isinstance(env, Game) else []
    found = {}
    for space in waiting:
        if isinstance(space, gymnasium.spaces.Dict):
            waiting += space.spaces.values()
        elif isinstance(space, gymnasium.spaces.Tuple):
            waiting += space.spaces
        elif isinstance(space, gymnasium.Space):
            found[id(space)] = space
    return list(found.values())


def owns(layer: Env, name: str) -> bool:
    """Unlike `hasattr`, not fooled by a wrapper that forwards unknown names."""
    if _inner(layer) is not None:
        return inspect.getattr_static(layer, name, layer) is not layer
    return hasattr(layer, name)


def owners(env: Env, name: str) -> list[Any]:
    """The layers that have this attribute, from the outside in."""
    return [layer for layer in wrapper_chain(env) if owns(layer, name)]


def is_gymnasiums(layer: Env) -> bool:
    return type(layer).__module__.startswith("gymnasium.")


def has_time_limit(env: Env) -> bool:
    return any(isinstance(layer, TimeLimit) for layer in wrapper_chain(env))


class LastResort(gymnasium.Wrapper[Any, Any, Any, Any]):
    """A time limit for an environment that has none. It says when it strikes."""

    def __init__(self, env: Env, steps: int, on_cut: Callable[[], None]) -> None:
        super().__init__(env)
        self._most = self._left = steps
        self._on_cut = on_cut

    def reset(self, **options: Any) -> Any:
        self._left = self._most
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._left -= 1
        if not (self._left or terminated or truncated):
            self._on_cut()
            truncated = True
        return observation, reward, terminated, truncated, info


def with_time_limit(env: Env, steps: int) -> Env:
    """A limit that the environment came with may be the shorter, so the new one takes its place."""
    if not any(type(layer) is TimeLimit for layer in wrapper_chain(env)):
        return TimeLimit(env, steps)
    return _replacing_limits(env, steps)


def _replacing_limits(env: Env, steps: int) -> Env:
    if not isinstance(env, gymnasium.Wrapper):
        return env
    env.env = _replacing_limits(env.env, steps)
    return TimeLimit(env.env, steps) if type(env) is TimeLimit else env
