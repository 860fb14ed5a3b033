"""A Gymnasium `VectorEnv`: how it resets, what it can save, and its first copy as an environment."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import concatenate, create_empty_array

from etude.environments import physics, pitfalls
from etude.environments.adapters import Adapter
from etude.environments.adapters.vector_infos import FINAL_INFO, FINAL_OBSERVATION, by_key, member, own_info
from etude.environments.adapters.vector_parameters import CARTPOLE_ATTRIBUTES, VectorParameters
from etude.environments.constructors import Constructor
from etude.environments.stateful import keeps_state
from etude.environments.targets import Target
from etude.environments.wrapping import is_gymnasiums, owners, wrapper_chain
from etude.errors import SettingsError


class VectorAdapter(Adapter):
    def __init__(
        self, constructor: Constructor, backend: str, env: Any, targets: Sequence[Target], limit: int | None
    ) -> None:
        name, declared = constructor.name, env.metadata.get("autoreset_mode")
        for key in ("num_envs", "single_observation_space", "single_action_space"):
            if getattr(env, key, None) is None:
                raise SettingsError(f"{name} is a VectorEnv, and so must set self.{key} in __init__.")
        if env.num_envs != constructor.copies:
            raise SettingsError(f"{name} was given num_envs={constructor.copies}, but made {env.num_envs}.")
        self.backend, self.source, self.spec, self.metadata = backend, env, env.spec, dict(env.metadata)
        self.observation_space, self.action_space = env.single_observation_space, env.single_action_space
        self.limit = limit or (env.spec and env.spec.max_episode_steps)
        self.mode = _mode(name, declared)  # now, since ale-py changes the class's
        self.parameters = VectorParameters(env, targets, constructor.arguments)
        self.found = self.parameters.found
        self._stateful = [*map(_state_keeper, wrapper_chain(env)), _GeneratorState(env.unwrapped)]
        self._is_restorable = None not in self._stateful
        self._has_masks = owners(env, "action_masks")
        self.warnings = pitfalls.normalizers(env)
        self.warnings += pitfalls.never_read(env, self.parameters.attributes, constructor.arguments)
        if declared is None:
            self.warnings.append(
                f"{name} declares no metadata['autoreset_mode'], so it is taken to reset a copy in the step "
                "after its episode ends. If it does so in the same step, set AutoresetMode.SAME_STEP."
            )
        if targets and self.mode is AutoresetMode.SAME_STEP:
            self.warnings.append(
                f"{name} resets a copy in the step that ends its episode, before it can be given new "
                "parameters. So an episode's first state is made with the previous episode's values."
            )

    def saved(self) -> list[Any] | None:
        """The state of all copies, if every layer can give its own."""
        return [copy.deepcopy(it.get_state()) for it in self._stateful] if self._is_restorable else None

    def load(self, saved: list[Any] | None) -> bool:
        """Return whether that was possible."""
        if not self._is_restorable or saved is None or len(saved) != len(self._stateful):
            return False
        for layer, state in zip(self._stateful, saved, strict=True):
            layer.set_state(copy.deepcopy(state))
        return True

    def reset_all(self, **arguments: Any) -> tuple[Any, Mapping[str, Any]]:
        observations, info = _unpacked("reset", self.source.reset(**arguments), "observations", "info")
        return observations, by_key(info)

    def step_all(self, actions: Any) -> tuple[Any, Any, Any, Any, Mapping[str, Any]]:
        names = "observations", "rewards", "terminated", "truncated", "info"
        observations, rewards, terminated, truncated, info = _unpacked(
            "step", self.source.step(actions), *names
        )
        if FINAL_INFO in (info := by_key(info)):
            info = {**info, FINAL_INFO: by_key(info[FINAL_INFO])}
        return observations, rewards, np.ravel(terminated), np.ravel(truncated), info

    def masks(self, info: Mapping[str, Any]) -> Any:
        """[copies, choices], unless there are none or they are part of the observations."""
        if "action_mask" in info or not self._has_masks:
            return info.get("action_mask")
        masks = self._has_masks[0].action_masks
        return masks() if callable(masks) else masks

    def last(self, observations: Any, info: Mapping[str, Any], index: int) -> tuple[Any, dict[str, Any]]:
        """The observation and `info` with which a copy's episode has ended. The first may be None."""
        if self.mode is AutoresetMode.SAME_STEP:
            observations, info = info.get(FINAL_OBSERVATION), info.get(FINAL_INFO, info)
        observation = None if observations is None else member(observations, index)
        return observation, own_info(info, index, self.source.num_envs)

    def apply(self, values: Mapping[str, Any]) -> None:
        self.parameters.apply({0: values})

    def settable(self) -> dict[str, Any]:
        base = self.source.unwrapped
        if physics.gymnasium_class(base) == "CartPoleVectorEnv":
            return {name: getattr(base, name) for name in CARTPOLE_ATTRIBUTES[:6]}
        return {
            name: value
            for name, value in vars(base).items()
            if name[0] != "_" and name != "num_envs"
            if isinstance(value, int | float | np.number | np.ndarray) and np.size(value) == 1
        }

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self._first_copy(*self.reset_all(seed=seed))

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        empty: Any = create_empty_array(self.action_space, 1)
        actions = concatenate(self.action_space, [action], empty)
        observations, rewards, terminated, truncated, info = self.step_all(actions)
        if terminated[0] or truncated[0]:
            observation, own = self.last(observations, info, 0)
        else:
            observation, own = self._first_copy(observations, info)
        return observation, rewards[0], bool(terminated[0]), bool(truncated[0]), own

    def render(self) -> Any:
        frames = self.source.render()
        return None if frames is None else frames[0]

    def close(self) -> None:
        self.source.close()

    def _first_copy(self, observations: Any, info: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
        mask = {} if (masks := self.masks(info)) is None else {"action_mask": member(masks, 0)}
        return member(observations, 0), own_info(info, 0, self.source.num_envs) | mask


def _mode(name: str, declared: Any) -> AutoresetMode:
    try:
        return AutoresetMode(declared or AutoresetMode.NEXT_STEP)
    except ValueError:
        raise SettingsError(
            f"{name} declares the autoreset_mode {declared!r}. Use gymnasium.vector.AutoresetMode's "
            "NEXT_STEP, SAME_STEP or DISABLED."
        ) from None


def _unpacked(method: str, returned: Any, *names: str) -> Sequence[Any]:
    if not isinstance(returned, tuple | list) or len(returned) != len(names):
        raise TypeError(f"{method} must return ({', '.join(names)}).")
    return returned


def _state_keeper(layer: Any) -> Any:
    if keeps_state(layer):
        return layer
    is_cartpole = is_gymnasiums(layer) and type(layer).__name__ == "CartPoleVectorEnv"
    return _CartPoleState(layer) if is_cartpole else None


class _GeneratorState:
    """`np_random` is Gymnasium's, so an environment's own `get_state` seldom includes it."""

    def __init__(self, env: Any) -> None:
        self._env = env

    def get_state(self) -> Any:
        return getattr(self._generator(), "state", None)

    def set_state(self, state: Any) -> None:
        if state and (generator := self._generator()):
            generator.state = state

    def _generator(self) -> Any:
        return getattr(self._env._np_random, "bit_generator", None)  # `np_random` would make an unseeded one


class _CartPoleState:
    """What Gymnasium's batched CartPole changes as it steps."""

    def __init__(self, env: Any) -> None:
        self._env = env

    def get_state(self) -> dict[str, Any]:
        return {name: getattr(self._env, name) for name in ("state", "steps", "prev_done")}

    def set_state(self, state: dict[str, Any]) -> None:
        vars(self._env).update(state)
