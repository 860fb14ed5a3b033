"""Environments that take turns in this process: what every backend shares."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any

import numpy as np

from etude.core.info import snapshot
from etude.core.seeding import reset_seed
from etude.core.spaces import Leaf, mask_row
from etude.environments.checks import Fault, store
from etude.environments.generators import OwnGenerators, seed_globals
from etude.environments.lanes import Buffers, EnvSpec, EpisodeStart, FinalInfo, Tick
from etude.environments.making import Environment
from etude.environments.privileged import parameter_row
from etude.environments.source import drawn_from
from etude.environments.watching import Watched
from etude.errors import SettingsError, user_traceback

_ONE_COPY = (
    "Set env_settings.num_envs to 1. If each process can have a copy of its own, "
    "set num_workers to num_envs instead."
)


class SerialEnvironments(ABC):
    """A backend only translates. Making these seeds the global generators; `globals_kept` undoes that."""

    def __init__(self, spec: EnvSpec, buffers: Buffers, numbers: range) -> None:
        """`numbers` are those that its environments have in the run."""
        self.buffers = buffers
        self.environments = _copies(spec, numbers)
        self._spec = spec
        self._all = range(len(numbers))
        self._generators = OwnGenerators(
            lambda index: self.environments[index].leaf_spaces, drawn_from(self.environments[0].env)
        )
        self._watched_keys = sorted(spec.watched_keys)
        self._watched: list[dict[tuple[str, int], Watched]] = [{} for _ in numbers]  # by behavior and seat
        self._infos: dict[str, tuple[Sequence[int], list[Any]]] = {}  # by behavior: lanes, and their latest
        self._leaves = {
            name: list(zip(spaces.observations, buffers[name].observations, strict=True))
            for name, spaces in spec.spaces.items()
        }
        self._parameters = {  # these stay as a reset leaves them
            name: self._leaves[name].pop(spaces.observations.index(spaces.parameters))
            for name, spaces in spec.spaces.items()
            if spaces.parameters
        }

    def reset(self, starts: Mapping[int, EpisodeStart]) -> dict[int, Any]:
        states, firsts = {}, {}
        for index in self._generators.resetting({index: start.seed for index, start in starts.items()}):
            environment, start = self.environments[index], starts[index]
            try:
                if start.env_state is not None:
                    environment.set_state(start.env_state)
                states[index] = environment.get_state()
                firsts[index] = self._read_reset(index, environment.reset(start.seed, start.parameters))
            except (SettingsError, Fault):
                raise
            except Exception as error:
                raise Fault(index, "raised an exception in reset", user_traceback(error)) from error
            self._watched[index] = {}
        self._store_reset(firsts)
        for name, (leaf, buffer) in self._parameters.items():
            for index, start in starts.items():
                buffer[self._spec.lanes_of(name, index)] = parameter_row(leaf, start.parameters)
        return states

    @abstractmethod
    def step(self, only: Sequence[int] | None = None) -> Tick: ...

    def info(self, behavior: str, lane: int) -> Any:
        """What came with the observation that the last tick gave this lane."""
        lanes, infos = self._infos[behavior]
        return infos[lanes.index(lane)]

    def close(self) -> None:
        for environment in self.environments:
            environment.close()

    @abstractmethod
    def _read_reset(self, index: int, returned: Any) -> Any:
        """What an episode begins with, given what `reset` returned."""

    @abstractmethod
    def _store_reset(self, firsts: Mapping[int, Any]) -> None:
        """Write what `_read_reset` gave into the buffers."""

    @abstractmethod
    def _mask(self, lane: int, info: Any) -> Any:
        """The action mask, where it is no part of the observation; None allows all."""

    def _store_observations(
        self, behavior: str, lanes: Sequence[int], observations: list[Any], infos: list[Any]
    ) -> None:
        """A Fault from here holds the number of the lane."""
        self._infos[behavior] = lanes, infos
        for leaf, buffer in self._leaves[behavior]:
            values = observations
            if leaf.path or leaf.kind == "mask":
                values = [self._pick(leaf, *given) for given in zip(lanes, observations, infos, strict=True)]
            store(leaf, buffer, lanes, values, leaf.label)

    def _pick(self, leaf: Leaf, lane: int, observation: Any, info: Any) -> Any:
        try:
            if leaf.kind != "mask":
                return leaf.pick(observation)
            mask = leaf.pick(observation) if leaf.path else self._mask(lane, info)
            return np.ones(leaf.shape, bool) if mask is None else mask_row(mask)
        except Exception as error:
            raise Fault(lane, f"gave no {leaf.label}", user_traceback(error)) from error

    def _final(self, index: int, behavior: str, seat: int, info: Any) -> FinalInfo:
        """Of an episode whose last step gave this `info`."""
        try:
            info = {} if info is None else dict(info)
        except (TypeError, ValueError):
            raise Fault(index, f"gave {info!r} as its info, which must be a dict") from None
        spaces = self._spec.spaces[behavior]
        if "action_mask" in info and spaces.choices and not spaces.masked:
            raise Fault(index, "gave info['action_mask'] in step but not in reset. Give it in both.")
        watched = self._watched[index].pop((behavior, seat), {})
        agents = self._spec.agents.get(behavior, (None,))
        lane = index * len(agents) + seat
        return FinalInfo(index, behavior, lane, info and snapshot(info), watched, agents[seat])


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
