"""gymnax, in the APIs of both 0.0.9 and 1.x. Its `step` resets with the old parameters, so it is not used."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from gymnasium import spaces

from etude.environments.adapters.jax import Outcome
from etude.environments.physics import cartpole_derived
from etude.errors import SettingsError
from etude.host.imports import import_extra
from etude.text.messages import did_you_mean

_NEVER = 2**30  # a time limit to which an environment can still add a little


def registered(env_id: str, copies: int) -> tuple[Callable[..., Any], dict[str, Any]]:
    gymnax = import_extra("gymnax", "gymnax", "The gymnax backend")
    if env_id not in gymnax.registered_envs:
        raise SettingsError(
            f"gymnax has no environment {env_id!r}.{did_you_mean(env_id, gymnax.registered_envs)}"
        )

    def make(max_episode_steps: int | None = None, **kwargs: Any) -> Any:
        return gymnax.make(env_id, **kwargs)

    return make, {}


class GymnaxForm:
    def __init__(self, made: Any, limit: int | None) -> None:
        self.env, self.params = made if isinstance(made, tuple) else (made, made.default_params)
        self._has_limit = hasattr(self.params, "max_steps_in_episode")
        if limit and self._has_limit:
            self.params = self.params.replace(max_steps_in_episode=limit)
        self.limit = limit
        self.observation_space = _gymnasiums(self.env.observation_space(self.params))
        self.action_space = _gymnasiums(self.env.action_space(self.params))

    def reset(self, key: Any, params: Any) -> tuple[Any, Any]:
        observation, state = self.env.reset_env(key, params)
        return observation, state

    def step(self, key: Any, state: Any, action: Any, params: Any) -> Outcome:
        observation, after, reward, done, info = self.env.step_env(key, state, action, params)
        terminated, truncated = done, False
        if hasattr(self.env, "is_truncated"):
            truncated = self.env.is_truncated(after, params)
        elif self._has_limit:
            # Here `done` includes the time limit, which an observation or a reward may also depend on.
            # So only the flag is taken from a step with no limit, and the compiler shares the rest.
            terminated = self.env.step_env(key, state, action, params.replace(max_steps_in_episode=_NEVER))[3]
            truncated = done > terminated
        own = {name: value for name, value in info.items() if name != "discount"}
        return Outcome(observation, after, reward, terminated, truncated, own)

    def refreshed(self, params: Any, written: Collection[str]) -> Any:
        is_cartpole = any(it.__module__.endswith("classic_control.cartpole") for it in type(self.env).__mro__)
        return params.replace(**cartpole_derived(params, written)) if written and is_cartpole else params


def _gymnasiums(space: Any) -> spaces.Space[Any]:
    """Craftax and others have classes of their own, with gymnax's names."""
    if isinstance(space, spaces.Space):
        return space
    match type(space).__name__:
        case "Discrete":
            return spaces.Discrete(int(space.n))
        case "Box":
            dtype, shape = np.dtype(space.dtype), tuple(map(int, np.ravel(space.shape)))
            low, high = (np.broadcast_to(end, shape).astype(dtype) for end in (space.low, space.high))
            return spaces.Box(low, high, shape, dtype.type)
        case "Dict":
            return spaces.Dict({key: _gymnasiums(part) for key, part in space.spaces.items()})
        case "Tuple":
            return spaces.Tuple(map(_gymnasiums, space.spaces))
    raise SettingsError(f"The environment has a {type(space).__name__} space, which is not one of gymnax's.")
