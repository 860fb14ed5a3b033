"""Stepping several environments, with resets left to the caller."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from etude.environments.layout import action_mask, describe
from etude.environments.making import Environment, Recipe
from etude.errors import EtudeError, SettingsError, user_traceback
from etude.spaces import Array, Observations, Part, Spaces, mask_row, surely_finite

_LARGEST = np.finfo(np.float32).max


@dataclass(frozen=True)
class Blueprint:
    """All that a process needs to make and step a run's environments."""

    recipe: Recipe
    spaces: Spaces
    info_max_keys: frozenset[str] = frozenset()


class Buffers(NamedTuple):
    """One row per environment. A step reads `actions` and writes the rest; a reset writes `observations`."""

    actions: Array
    rewards: Array
    terminated: Array
    truncated: Array
    observations: Observations

    @classmethod
    def allocate(cls, spaces: Spaces, count: int, zeros: Callable[..., Array] = np.zeros) -> "Buffers":
        return cls(
            zeros((count, spaces.action_width), "float32"),
            zeros((count,), "float64"),
            zeros((count,), "bool"),
            zeros((count,), "bool"),
            tuple(zeros((count, *part.shape), part.dtype) for part in spaces.observations),
        )

    def rows(self, rows: slice) -> "Buffers":
        actions, rewards, terminated, truncated, observations = self
        observations = tuple(part[rows] for part in observations)
        return Buffers(actions[rows], rewards[rows], terminated[rows], truncated[rows], observations)


class Start(NamedTuple):
    """What an episode follows from, besides its actions."""

    seed: int
    parameters: Mapping[str, Any]
    env_state: Any = None  # given to `set_state` first, unless it is None


class Ending(NamedTuple):
    info: dict[str, Any]
    info_max: dict[str, float]


class Fault(Exception):
    """An environment raised an exception, or returned something unusable."""

    def __init__(self, index: int, what: str, details: str = "") -> None:
        super().__init__(index, what, details)
        self.index, self.what, self.details = index, what, details


class Environments(Protocol):
    """Environments numbered from 0, in this process or in others."""

    buffers: Buffers

    def reset(self, starts: Mapping[int, Start]) -> dict[int, Any]:
        """Start these episodes. Return what each environment's `get_state` gave just before."""

    def step(self, only: Sequence[int] | None = None) -> dict[int, Ending]:
        """Step all environments, or only these. Return the episodes that ended, in order."""

    def close(self) -> None: ...


def probe(recipe: Recipe, start: Start) -> tuple[Spaces, list[str]]:
    """Prove that an environment can be made and reset; return its spaces and any warnings about it."""
    with closing(Environment(recipe)) as environment:
        try:
            _, info = environment.reset(start.seed, start.parameters)
            return describe(environment.env, info), environment.warnings(start.parameters)
        except EtudeError:
            raise
        except Exception as error:
            raise SettingsError(
                f"{recipe.env} failed in its first reset, with parameters {dict(start.parameters)}. It must "
                f"accept `seed` and `options`, and return (observation, info).\n{user_traceback(error)}"
            ) from error


class Group:
    """Environments in this process."""

    def __init__(self, blueprint: Blueprint, buffers: Buffers) -> None:
        self.buffers = buffers
        self.environments = [Environment(blueprint.recipe) for _ in buffers.rewards]
        self._spaces = blueprint.spaces
        self._info_max_keys = sorted(blueprint.info_max_keys)
        self._info_max: list[dict[str, float]] = [{} for _ in self.environments]
        self._parts = list(zip(self._spaces.observations, buffers.observations, strict=True))
        self._all = range(len(self.environments))

    def reset(self, starts: Mapping[int, Start]) -> dict[int, Any]:
        states, observations, infos = {}, [], []
        for index, start in starts.items():
            environment = self.environments[index]
            try:
                if start.env_state is not None:
                    environment.set_state(start.env_state)
                states[index] = environment.get_state()
                observation, info = environment.reset(start.seed, start.parameters)
            except SettingsError:
                raise
            except Exception as error:
                raise Fault(index, "raised an exception in reset", user_traceback(error)) from error
            observations.append(observation)
            infos.append(info)
            self._info_max[index] = {}
        self._store_observations(list(starts), observations, infos)
        return states

    def step(self, only: Sequence[int] | None = None) -> dict[int, Ending]:
        indices = self._all if only is None else only
        buffers, environments = self.buffers, self.environments
        actions, watching = self._spaces.env_actions(buffers.actions), self._info_max_keys
        observations, rewards, infos, ended = [], [], [], []
        buffers.terminated.fill(False)
        buffers.truncated.fill(False)
        try:
            for index in indices:
                env = environments[index].env
                observation, reward, terminated, truncated, info = env.step(actions[index])
                observations.append(observation)
                rewards.append(reward)
                infos.append(info)
                if watching:
                    self._watch(index, info)
                if terminated or truncated:
                    buffers.terminated[index], buffers.truncated[index] = bool(terminated), bool(truncated)
                    ended.append((index, Ending(dict(info), self._info_max[index])))
        except Exception as error:
            raise Fault(index, "raised an exception in step", user_traceback(error)) from error
        for index, ending in ended:
            if "action_mask" in ending.info and self._spaces.choices and not self._spaces.masked:
                raise Fault(index, "gave info['action_mask'] in step but not in reset. Give it in both.")
        _store(buffers.rewards, indices, rewards, "reward")
        self._store_observations(indices, observations, infos)
        return dict(ended)

    def close(self) -> None:
        for environment in self.environments:
            environment.close()

    def _watch(self, index: int, info: Mapping[str, Any]) -> None:
        highest = self._info_max[index]
        for key in self._info_max_keys:
            if key in info:
                highest[key] = max(highest.get(key, -math.inf), float(info[key]))

    def _store_observations(self, indices: Sequence[int], observations: list[Any], infos: list[Any]) -> None:
        for part, buffer in self._parts:
            values = observations
            if part.path or part.kind == "mask":
                values = [
                    self._pick(part, *given) for given in zip(indices, observations, infos, strict=True)
                ]
            _store(buffer, indices, values, part.label)
            if part.kind == "discrete":
                rows = buffer[list(indices)].reshape(-1, part.size)
                if (outside := ((rows < part.low) | (rows > part.high)).any(axis=1)).any():
                    row = int(outside.argmax())
                    raise Fault(
                        indices[row], f"gave a value outside the space of its {part.label}: {rows[row]}"
                    )

    def _pick(self, part: Part, index: int, observation: Any, info: Mapping[str, Any]) -> Any:
        try:
            if part.kind != "mask":
                return part.pick(observation)
            mask = action_mask(self.environments[index].env, info)
            return np.ones(part.shape, bool) if mask is None else mask_row(mask)
        except Exception as error:
            raise Fault(index, f"gave no {part.label}", user_traceback(error)) from error


def _store(buffer: Array, indices: Sequence[int], values: list[Any], label: str) -> None:
    """Write the values into these rows, at once if all is well, and else find the one at fault."""
    try:
        batch = _cast(values, buffer)
    except (ValueError, TypeError, OverflowError):
        batch = None
    if batch is None or batch.shape[1:] != buffer.shape[1:] or not surely_finite(batch):
        batch = np.stack([_checked(buffer, *given, label) for given in zip(indices, values, strict=True)])
    if isinstance(indices, range):
        buffer[:] = batch
    else:
        for row, index in enumerate(indices):  # for the few that a step resets, quicker than a list as index
            buffer[index] = batch[row]


def _cast(value: Any, buffer: Array) -> Array:
    if buffer.dtype.kind == "f":
        return np.array(value, buffer.dtype)
    given = np.asarray(value)
    with np.errstate(invalid="ignore"):
        array = given.astype(buffer.dtype, copy=False)
    if array is not given and not np.array_equal(array, given):
        raise ValueError(f"it does not fit the declared type, {buffer.dtype}")
    return array


def _checked(buffer: Array, index: int, value: Any, label: str) -> Array:
    shape = buffer.shape[1:]
    try:
        array = _cast(value, buffer)
    except (ValueError, TypeError, OverflowError) as error:
        raise Fault(index, f"gave an unusable {label}, {value!r}: {error}") from error
    if array.shape != shape and not array.size == 1 == math.prod(shape):
        raise Fault(index, f"gave the wrong shape of {label}: {array.shape}, where {shape} was declared")
    if not np.all(np.abs(array) <= _LARGEST):  # learning makes float32 of it
        raise Fault(index, f"gave a non-finite {label}: {np.array2string(array, threshold=20)}")
    return array.reshape(shape)
