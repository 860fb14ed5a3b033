"""An EnvPool task as an ordinary vector environment: one that takes a seed at a reset."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from etude.errors import SettingsError
from etude.host.cores import usable_cores
from etude.host.imports import import_extra
from etude.text.messages import did_you_mean

# Etude sets these. With a smaller batch_size, a step gives whichever copies finish first, and cannot repeat.
_RESERVED = ("num_envs", "batch_size", "seed", "env_seed", "max_num_players", "gym_reset_return_info")
_MACHINE = ("num_threads", "thread_affinity_offset", "base_path")
_BOOKKEEPING = ("env_id", "players", "elapsed_step")


def registered(task: str, copies: int) -> tuple[Callable[..., Any], dict[str, Any]]:
    envpool = import_extra("envpool", "envpool", "The envpool backend")
    if task not in (known := envpool.list_all_envs()):
        raise SettingsError(f"EnvPool has no task {task!r}.{did_you_mean(task, known)}")
    options = envpool.make_spec(task).config._asdict()
    if options["max_num_players"] > 1:
        raise SettingsError(f"EnvPool's {task} has several players, and the envpool backend takes one.")
    arguments = {key: value for key, value in options.items() if key not in (*_RESERVED, *_MACHINE)}
    return partial(Pool, partial(envpool.make_gymnasium, task), copies), arguments


class Pool(VectorEnv[Any, Any, Any]):
    is_envpool = True

    def __init__(self, make: Callable[..., Any], copies: int, /, **options: Any) -> None:
        for key in options.keys() & _RESERVED:
            raise SettingsError(f"Etude chooses EnvPool's {key} itself. Remove it from env_kwargs.")
        self._make = partial(make, num_envs=copies, **{"num_threads": min(copies, usable_cores()), **options})
        self._open(seed=0)
        self.num_envs = copies
        self.metadata = {**self._pool.metadata, "autoreset_mode": AutoresetMode.NEXT_STEP}
        self.observation_space = batch_space(self.single_observation_space, copies)
        self.action_space = batch_space(self.single_action_space, copies)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:  # only the constructor takes one, and gives copy i that plus i
            self._pool.close()
            self._open(seed % (2**31 - self.num_envs))
        observations, info = self._pool.reset()
        return observations, _tidied(info)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self._pool.step(actions)
        return observations, rewards, terminated, truncated, _tidied(info)

    def render(self) -> Any:
        return self._pool.render()

    def close_extras(self, **options: Any) -> None:
        if hasattr(self, "_pool"):
            self._pool.close()

    def _open(self, seed: int) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*precision lowered")  # of its own spaces' bounds
            self._pool = self._make(seed=seed)
            self.single_observation_space = self._pool.observation_space
            self.single_action_space = self._pool.action_space


def _tidied(info: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in info.items() if key not in _BOOKKEEPING}
