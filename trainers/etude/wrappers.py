"""Noise and delay, for observations and actions. These names are public.

Each wrapper has one attribute, which it reads when an episode starts, so a parameter of that name drives it.
"""

import copy
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import ArrayLike

from etude.core.seeding import Stream
from etude.core.spaces import Array
from etude.environments.layout import action_mask
from etude.errors import SettingsError

__all__ = ["ActionDelay", "ActionNoise", "ObservationDelay", "ObservationNoise"]

_Env = gymnasium.Env[Any, Any]


class _Disturbance(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    spared_key = "action_mask"  # a mask stays true; Etude sets this to env_settings.action_mask_key

    def __init__(self, env: _Env, **strength: Any) -> None:
        if not isinstance(env, gymnasium.Env):
            raise SettingsError(
                f"{type(self).__name__} wraps one Gymnasium environment, not a {type(env).__name__}."
            )
        RecordConstructorArgs.__init__(self, **strength)
        gymnasium.Wrapper.__init__(self, env)


class _Noise(_Disturbance):
    """It has a generator of its own, so the environment draws what it would have drawn without it."""

    _rng: np.random.Generator | None = None

    def _begin(self, name: str, space: spaces.Space[Any], seed: int | None) -> None:
        if seed is not None:
            self._rng = Stream(seed, name).at(0)
        self._rng = self._rng or np.random.default_rng()
        size = sum(box.low.size for box in self._boxes(space))
        if not size:
            raise SettingsError(f"{type(self).__name__} needs a Box to add noise to, and {space} has none.")
        deviations = _strengths(name, getattr(self, name))
        if deviations.size not in (1, size):
            raise SettingsError(f"{name} has {deviations.size} numbers. Give one, or one for each of {size}.")
        self._deviations = np.broadcast_to(deviations.ravel(), size) if deviations.any() else None

    def _noisy(self, space: spaces.Space[Any], value: Any) -> Any:
        if self._deviations is None or value is None:
            return value
        assert self._rng is not None
        return self._added(space, value, self._deviations * self._rng.standard_normal(self._deviations.size))

    def _added(self, space: spaces.Space[Any], value: Any, noise: Array) -> Any:
        """`noise` has a number for each element of the space's boxes, in order."""
        if isinstance(space, spaces.Box):
            clean = np.asarray(value)
            noisy = clean + noise.reshape(space.shape)
            inside = (space.low <= clean) & (clean <= space.high)  # some environments break their bounds
            noisy = np.where(inside, np.clip(noisy, space.low, space.high), noisy)
            return (noisy if np.issubdtype(space.dtype, np.floating) else np.rint(noisy)).astype(space.dtype)
        changed = {}
        for key, part in self._parts(space):
            own, noise = np.split(noise, [sum(box.low.size for box in self._boxes(part))])
            changed[key] = self._added(part, value[key], own)
        if isinstance(space, spaces.Dict):
            return {**value, **changed}
        return tuple(changed.values()) if changed else value

    def _boxes(self, space: spaces.Space[Any]) -> Iterator[spaces.Box]:
        if isinstance(space, spaces.Box):
            yield space
        for _, part in self._parts(space):
            yield from self._boxes(part)

    def _parts(self, space: spaces.Space[Any]) -> list[tuple[Any, spaces.Space[Any]]]:
        if isinstance(space, spaces.Dict):
            return [(key, part) for key, part in space.spaces.items() if key != self.spared_key]
        return list(enumerate(space.spaces)) if isinstance(space, spaces.Tuple) else []


class ObservationNoise(_Noise):
    """Gaussian noise on each Box of the observation. The deviation is one number, or one for each element."""

    def __init__(self, env: _Env, observation_noise: ArrayLike = 0.0) -> None:
        super().__init__(env, observation_noise=observation_noise)
        self.observation_noise = _as_target(observation_noise)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._begin("observation_noise", self.observation_space, seed)
        observation, info = self.env.reset(seed=seed, options=options)
        return self._noisy(self.observation_space, observation), info

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        return self._noisy(self.observation_space, observation), *rest


class ActionNoise(_Noise):
    """Gaussian noise on each Box of the action. The deviation is one number, or one for each element."""

    def __init__(self, env: _Env, action_noise: ArrayLike = 0.0) -> None:
        super().__init__(env, action_noise=action_noise)
        self.action_noise = _as_target(action_noise)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._begin("action_noise", self.action_space, seed)
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        return self.env.step(self._noisy(self.action_space, action))


class ObservationDelay(_Disturbance):
    """The agent sees the observation of this many steps ago, or the episode's first."""

    def __init__(self, env: _Env, observation_delay: float = 0) -> None:
        super().__init__(env, observation_delay=observation_delay)
        self.observation_delay = observation_delay

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._seen: deque[Any] = deque(maxlen=_steps("observation_delay", self.observation_delay) + 1)
        observation, info = self.env.reset(seed=seed, options=options)
        return self._late(observation), info

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        return self._late(observation), *rest

    def _late(self, observation: Any) -> Any:
        if self._seen.maxlen == 1:
            return observation
        self._seen.append(copy.deepcopy(observation))  # an environment may write into the same array again
        late = copy.deepcopy(self._seen[0])
        if isinstance(observation, Mapping) and self.spared_key in observation:
            return {**late, self.spared_key: observation[self.spared_key]}
        return late


class ActionDelay(_Disturbance):
    """An action takes effect this many steps later. Until the first does, the one nearest to 0 is taken."""

    def __init__(self, env: _Env, action_delay: float = 0) -> None:
        super().__init__(env, action_delay=action_delay)
        self.action_delay = action_delay

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._delay, self._waiting = _steps("action_delay", self.action_delay), deque[Any]()
        observation, info = self.env.reset(seed=seed, options=options)
        keyed = isinstance(observation, Mapping) and self.spared_key in observation
        if keyed or action_mask(self.env, info) is not None:
            raise SettingsError(
                "ActionDelay cannot be used with action masks: a late action may be forbidden."
            )
        return observation, info

    def step(self, action: Any) -> Any:
        if not self._delay:
            return self.env.step(action)
        self._waiting.append(copy.deepcopy(action))
        is_due = len(self._waiting) > self._delay
        return self.env.step(self._waiting.popleft() if is_due else _idle(self.action_space))


def _as_target(deviation: ArrayLike) -> Any:
    """Several numbers become an array, which `mode: scale` and `elementwise` can work on."""
    return np.array(deviation, float) if np.ndim(deviation) else deviation


def _strengths(name: str, value: Any) -> Array:
    strengths = np.asarray(value)
    if strengths.dtype.kind not in "iuf" or not (np.isfinite(strengths) & (strengths >= 0)).all():
        raise SettingsError(f"{name} must be 0 or more, not {value!r}. Give its sampler a min_value of 0.")
    return strengths


def _steps(name: str, delay: Any) -> int:
    """Ramps and adaptive ranges pass through fractions."""
    steps = _strengths(name, delay)
    if steps.size != 1:
        raise SettingsError(f"{name} must be one number of steps, not {delay!r}.")
    return round(float(steps.item()))


def _idle(space: Any) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _idle(part) for key, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map(_idle, space.spaces))
    if isinstance(space, spaces.Discrete):
        return int(np.clip(0, space.start, space.start + space.n - 1))
    if isinstance(space, spaces.MultiDiscrete):
        return np.clip(0, space.start, space.start + space.nvec - 1).astype(space.dtype)
    zeros = np.zeros(space.shape, space.dtype)
    return np.clip(zeros, space.low, space.high) if isinstance(space, spaces.Box) else zeros
