"""Stepping several environments, with resets left to the caller."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from etude.core.info import ABSENT, look_up, number, snapshot
from etude.core.seeding import reset_seed
from etude.core.spaces import Array, Leaf, Observations, Spaces, mask_row
from etude.environments.checks import REWARD, Fault, check_choice, store
from etude.environments.generators import OwnGenerators, globals_kept, seed_globals
from etude.environments.layout import action_mask, describe, unused_masks
from etude.environments.making import EnvConfig, Environment
from etude.environments.source import drawn_from
from etude.environments.treatment import fits, treated
from etude.errors import EtudeError, SettingsError, user_traceback
from etude.settings.behavior import NetworkSettings

_ONE_COPY = (
    "Set env_settings.num_envs to 1. If each process can have a copy of its own, "
    "set num_workers to num_envs instead."
)


@dataclass(frozen=True)
class EnvSpec:
    """All that a process needs to make and step a run's environments."""

    env_config: EnvConfig
    spaces: Spaces
    info_max_keys: frozenset[str] = frozenset()
    seed: int = 0  # for constructors that draw from the global generators


class LaneBuffers(NamedTuple):
    """One row per environment. A step reads `actions` and writes the rest; a reset writes `observations`."""

    actions: Array
    rewards: Array
    terminated: Array
    truncated: Array
    observations: Observations

    @classmethod
    def allocate(cls, spaces: Spaces, count: int, zeros: Callable[..., Array] = np.zeros) -> "LaneBuffers":
        return cls(
            zeros((count, spaces.action_width), "float32"),
            zeros((count,), "float64"),
            zeros((count,), "bool"),
            zeros((count,), "bool"),
            tuple(zeros((count, *leaf.shape), leaf.dtype) for leaf in spaces.observations),
        )

    def rows(self, rows: slice) -> "LaneBuffers":
        actions, rewards, terminated, truncated, observations = self
        observations = tuple(leaf[rows] for leaf in observations)
        return LaneBuffers(actions[rows], rewards[rows], terminated[rows], truncated[rows], observations)


class EpisodeStart(NamedTuple):
    """What an episode follows from, besides its actions."""

    seed: int
    parameters: Mapping[str, Any]
    env_state: Any = None  # given to `set_state` first, unless it is None


class FinalInfo(NamedTuple):
    info: dict[str, Any]
    info_max: dict[str, float]


class Environments(Protocol):
    """Environments numbered from 0, in this process or in others."""

    buffers: LaneBuffers

    def reset(self, starts: Mapping[int, EpisodeStart]) -> dict[int, Any]:
        """Start these episodes. Return what each environment's `get_state` gave just before."""

    def step(self, only: Sequence[int] | None = None) -> dict[int, FinalInfo]:
        """Step all environments, or only these. Return the episodes that ended, in order."""

    def close(self) -> None: ...


def probe(
    env_config: EnvConfig,
    start: EpisodeStart,
    network: NetworkSettings | None = None,
    trained: Spaces | None = None,
) -> tuple[Spaces, list[str]]:
    """Prove that an environment can be made and reset; return its spaces and any warnings about it.

    The spaces are `trained` if those fit the environment, and else are treated as suits the network.
    """
    with globals_kept():
        seed_globals(start.seed)
        with closing(Environment(env_config)) as environment:
            try:
                environment.seed_spaces(start.seed)
                observation, info = environment.reset(start.seed, start.parameters)
                env = environment.env
                declared = describe(
                    env, {} if info is None else {**info}, observation, env_config.action_mask_key
                )
                spaces, warnings = treated(
                    declared, env, observation, network or NetworkSettings(normalize=True)
                )
                if trained and fits(declared, trained):
                    spaces, warnings = trained, []
                warnings = warnings if network else []  # they are about its settings
                return spaces, warnings + unused_masks(env, spaces) + environment.warnings(start.parameters)
            except EtudeError:
                raise
            except Exception as error:
                raise SettingsError(
                    f"{env_config.env} failed in its first reset, with parameters {dict(start.parameters)}. "
                    "It must accept `seed` and `options`, and return (observation, info).\n"
                    f"{user_traceback(error)}"
                ) from error


class SerialEnvironments:
    """Gymnasium environments in this process. It seeds the global generators; `globals_kept` undoes that."""

    def __init__(self, spec: EnvSpec, buffers: LaneBuffers, first: int = 0) -> None:
        """`first` is the number, in the run, of its first environment."""
        self.buffers = buffers
        self.environments = _copies(spec, range(first, first + len(buffers.rewards)))
        self.infos: list[Any] = []  # as the latest step gave them
        self._generators = OwnGenerators(
            lambda index: self.environments[index].leaf_spaces, drawn_from(self.environments[0].env)
        )
        self._spaces = spec.spaces
        self._info_max_keys = sorted(spec.info_max_keys)
        self._info_max: list[dict[str, float]] = [{} for _ in self.environments]
        self._leaves = list(zip(self._spaces.observations, buffers.observations, strict=True))
        self._all = range(len(self.environments))

    def reset(self, starts: Mapping[int, EpisodeStart]) -> dict[int, Any]:
        states, observations, infos = {}, [], []
        for index in self._generators.resetting({index: start.seed for index, start in starts.items()}):
            environment, start = self.environments[index], starts[index]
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

    def step(self, only: Sequence[int] | None = None) -> dict[int, FinalInfo]:
        indices = self._all if only is None else only
        buffers, environments = self.buffers, self.environments
        check_choice(self._spaces, buffers.actions, buffers.observations[-1], indices)
        actions, watching = self._spaces.env_actions(buffers.actions), self._info_max_keys
        observations, rewards, infos, ended, unobserved = [], [], [], [], []
        buffers.terminated.fill(False)
        buffers.truncated.fill(False)
        try:
            for index in self._generators.stepping(indices):
                env = environments[index].env
                observation, reward, terminated, truncated, info = env.step(actions[index])
                observations.append(observation)
                rewards.append(reward)
                infos.append(info)
                if watching and info:
                    self._watch(index, info)
                if terminated or truncated:
                    buffers.terminated[index], buffers.truncated[index] = bool(terminated), bool(truncated)
                    ended.append((index, info))
                    if terminated and observation is None:  # no value is needed of it, so the last one stays
                        unobserved.append(index)
        except Exception as error:
            raise Fault(index, _what_step_did(error), user_traceback(error)) from error
        self.infos = infos
        store(REWARD, buffers.rewards, indices, rewards, "reward")
        if unobserved:
            rows = [row for row, index in enumerate(indices) if index not in unobserved]
            indices = [indices[row] for row in rows]
            observations, infos = [observations[row] for row in rows], [infos[row] for row in rows]
        if indices:
            self._store_observations(indices, observations, infos)
        return {index: self.ending(index, info) for index, info in ended} if ended else {}

    def ending(self, index: int, info: Any) -> FinalInfo:
        """Of an episode whose last step gave this `info`."""
        try:
            info = {} if info is None else dict(info)
        except (TypeError, ValueError):
            raise Fault(index, f"gave {info!r} as its info, which must be a dict") from None
        if "action_mask" in info and self._spaces.choices and not self._spaces.masked:
            raise Fault(index, "gave info['action_mask'] in step but not in reset. Give it in both.")
        return FinalInfo(info and snapshot(info), self._info_max[index])

    def close(self) -> None:
        for environment in self.environments:
            environment.close()

    def _watch(self, index: int, info: Mapping[str, Any]) -> None:
        highest = self._info_max[index]
        for key in self._info_max_keys:
            if (value := look_up(info, key)) is not ABSENT:
                one = number(value)
                highest[key] = max(highest.get(key, -math.inf), float(value) if one is None else one)

    def _store_observations(self, indices: Sequence[int], observations: list[Any], infos: list[Any]) -> None:
        for leaf, buffer in self._leaves:
            values = observations
            if leaf.path or leaf.kind == "mask":
                values = [
                    self._pick(leaf, *given) for given in zip(indices, observations, infos, strict=True)
                ]
            store(leaf, buffer, indices, values, leaf.label)

    def _pick(self, leaf: Leaf, index: int, observation: Any, info: Mapping[str, Any]) -> Any:
        try:
            if leaf.kind != "mask":
                return leaf.pick(observation)
            mask = leaf.pick(observation) if leaf.path else action_mask(self.environments[index].env, info)
            return np.ones(leaf.shape, bool) if mask is None else mask_row(mask)
        except Exception as error:
            raise Fault(index, f"gave no {leaf.label}", user_traceback(error)) from error


def _copies(spec: EnvSpec, numbers: range) -> list[Environment]:
    copies: list[Environment] = []
    with ExitStack() as made:
        for index in numbers:
            seed_globals(reset_seed(spec.seed, "making", index, 0))
            try:
                copies.append(made.enter_context(closing(Environment(spec.env_config))))
            except SettingsError as error:
                if not copies:
                    raise
                raise SettingsError(
                    f"{error}\nIt failed only while another copy was open. {_ONE_COPY}"
                ) from error
        if len({id(copy.env.unwrapped) for copy in copies}) < len(copies):
            raise SettingsError(
                f"{spec.env_config.env} returns the same instance at each call, so its copies would be one "
                f"object. {_ONE_COPY} Or make a new instance at each call."
            )
        made.pop_all()
    return copies


def _what_step_did(error: Exception) -> str:
    if "(expected 5, got 4)" in str(error):  # here, or in a wrapper
        return (
            "returned four values from step, as in the old Gym. Return (observation, reward, terminated, "
            "truncated, info), with truncated for a time limit and terminated for any other end."
        )
    return "raised an exception in step"
