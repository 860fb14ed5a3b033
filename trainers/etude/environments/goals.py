"""The goal interface: what an environment says of a step, had it been after another goal."""

import copy
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from etude.core.spaces import Array, Leaf, Spaces
from etude.environments.adapters.choosing import COMPILED
from etude.environments.games import Game
from etude.environments.generators import globals_kept, seed_globals
from etude.environments.lanes import EnvSpec, EpisodeStart
from etude.environments.making import Environment
from etude.environments.targets import targets_of
from etude.environments.wrapping import owners
from etude.errors import EtudeError, SettingsError, TrainingError, user_traceback

_KEYS = "achieved_goal", "desired_goal"
_NEEDS = (
    "hindsight needs a Dict observation whose achieved_goal and desired_goal are arrays of one shape, and a "
    "method compute_reward(achieved_goal, desired_goal, info)"
)
_PAIRS = 67  # of goals to try a method on; no goal is likely to have an axis as long


class _Method:
    """A method of goals. One that gives no answer for each row of a batch is asked a row at a time."""

    def __init__(self, name: str, method: Callable[..., Any], pairs: tuple[Array, Array]) -> None:
        self._name, self._method = name, method
        try:
            self._is_batched = np.shape(method(*pairs, [{}] * _PAIRS)) == (_PAIRS,)
        except Exception:
            self._is_batched = False

    def __call__(self, achieved: Array, desired: Array) -> Array:
        try:
            if self._is_batched and len(achieved):
                answers = self._method(achieved, desired, [{}] * len(achieved))
            else:
                answers = [self._method(*pair, {}) for pair in zip(achieved, desired, strict=True)]
            values = np.asarray(answers, np.float64).reshape(len(achieved))
            if not np.isfinite(values).all():
                raise ValueError("It must give a finite number for each pair of goals.")
        except Exception as error:
            raise TrainingError(
                f"{self._name} failed on goals from hindsight, which gives it an empty info.\n"
                f"{user_traceback(error)}"
            ) from error
        return values


@dataclass(frozen=True)
class Goals:
    """Its methods take batches of goals as they are stored."""

    spaces: Spaces
    achieved: int  # among the parts of an observation
    desired: int
    compute_reward: _Method
    compute_terminated: _Method | None

    def as_desired(self, achieved: Array) -> Array:
        leaves = self.spaces.observations
        return leaves[self.desired].as_stored(leaves[self.achieved].as_given(achieved))

    def rewards(self, achieved: Array, desired: Array) -> Array:
        return self.compute_reward(*self._given(achieved, desired))

    def terminated(self, achieved: Array, desired: Array) -> Array:
        """Never, if the environment does not say."""
        if self.compute_terminated is None:
            return np.zeros(len(achieved), bool)
        return self.compute_terminated(*self._given(achieved, desired)).astype(bool)

    def _given(self, achieved: Array, desired: Array) -> tuple[Array, Array]:
        leaves = self.spaces.observations
        return leaves[self.achieved].as_given(achieved), leaves[self.desired].as_given(desired)


def goals_of(spec: EnvSpec, behavior: str, start: EpisodeStart) -> Goals:
    """From a copy of the environment that is closed at once, since it may allow no other beside it."""
    name, spaces = spec.env_config.env, spec.spaces[behavior]
    achieved, desired = _places(name, spaces)
    with globals_kept():
        seed_globals(start.seed)
        with closing(Environment(spec.env_config)) as environment:
            env = environment.env
            space = (
                env.spaces[spec.agents[behavior][0]][0] if isinstance(env, Game) else env.observation_space
            )
            pairs = _pairs(space[_KEYS[0]], spaces.observations[achieved])  # type: ignore[index]
            if spec.batched not in COMPILED:  # whose methods are given no parameters
                _refuse_parameters(environment, start, pairs)
        reward, terminated = _methods(environment, pairs)
        _answers(environment, pairs)
    return Goals(spaces, achieved, desired, reward, terminated)


def _places(name: str, spaces: Spaces) -> tuple[int, int]:
    places = {leaf.path: index for index, leaf in enumerate(spaces.observations)}
    for key in (key for key in _KEYS if (key,) not in places):
        raise SettingsError(f"{_NEEDS}. The observation of {name} has no array {key}.")
    achieved, desired = (places[key,] for key in _KEYS)
    if (shape := spaces.observations[achieved].shape) != (other := spaces.observations[desired].shape):
        raise SettingsError(f"{_NEEDS}. In {name}, their shapes are {shape} and {other}.")
    return achieved, desired


def _pairs(space: Any, leaf: Leaf) -> tuple[Array, Array]:
    """Goals from very near each other to far apart, so that any threshold lies among them."""
    (space := copy.deepcopy(space)).seed(0)
    achieved, far = (np.array([space.sample() for _ in range(_PAIRS)]) for _ in range(2))
    if achieved.dtype.kind != "f":
        return achieved, np.concatenate([achieved[:1], far[1:]])
    shares = np.geomspace(1e-3, 1, _PAIRS).reshape(-1, *(1,) * len(leaf.shape))
    return achieved, (achieved + shares * (far - achieved)).astype(achieved.dtype)


def _methods(environment: Environment, pairs: tuple[Array, Array]) -> tuple[_Method, _Method | None]:
    """Each from the outermost layer that has it, so that a wrapper can add or replace one."""
    name = environment.env_config.env
    env = environment.adapter.source if environment.adapter else environment.env
    reward, terminated = (
        next((_Method(f"{key} of {name}", getattr(it, key), pairs) for it in owners(env, key)), None)
        for key in ("compute_reward", "compute_terminated")
    )
    if reward is None:
        raise SettingsError(f"{_NEEDS}. Neither {name} nor a wrapper has compute_reward.")
    return reward, terminated


def _answers(environment: Environment, pairs: tuple[Array, Array]) -> list[list[float]]:
    try:
        return [method(*pairs).tolist() for method in _methods(environment, pairs) if method]
    except TrainingError as error:
        raise SettingsError(str(error)) from error.__cause__


def _refuse_parameters(environment: Environment, start: EpisodeStart, pairs: tuple[Array, Array]) -> None:
    """Replay does not keep an episode's parameters, so none may change what a goal pays."""

    def answers(**changed: Any) -> list[list[float]]:
        try:
            environment.reset(start.seed, {**start.parameters, **changed})
        except EtudeError:
            raise
        except Exception as error:
            name = environment.env_config.env
            raise SettingsError(
                f"{name} failed in a reset with {changed}.\n{user_traceback(error)}"
            ) from error
        return _answers(environment, pairs)

    first = answers()
    for target in {it.name: it for it in targets_of(environment.env_config.parameters)}.values():
        for value in target.examples():
            if answers(**{target.name: value}) != first:
                raise SettingsError(
                    f"hindsight cannot be used with the parameter {target.name!r}, whose values change what "
                    "compute_reward or compute_terminated gives. Keep it constant, or put it in the goal."
                )
