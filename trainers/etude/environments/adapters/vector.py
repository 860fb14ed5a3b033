"""A Gymnasium `VectorEnv`: how it resets, what it can save, and its first copy as an environment."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import concatenate, create_empty_array

from etude.environments import physics
from etude.environments.adapters import Adapter
from etude.environments.adapters.vector_infos import FINAL_INFO, FINAL_OBSERVATION, member, own_info
from etude.environments.adapters.vector_parameters import CARTPOLE_ATTRIBUTES, VectorParameters
from etude.environments.constructors import Constructor
from etude.environments.stateful import keeps_state
from etude.environments.targets import Target
from etude.environments.wrapping import owns, wrapper_chain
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
        self.backend, self.batch, self.spec, self.metadata = backend, env, env.spec, dict(env.metadata)
        self.observation_space, self.action_space = env.single_observation_space, env.single_action_space
        self.limit = limit or (env.spec and env.spec.max_episode_steps)
        self.mode = AutoresetMode(
            declared or AutoresetMode.NEXT_STEP
        )  # now, since ale-py changes the class's
        self.parameters = VectorParameters(env, targets, constructor.arguments)
        self.found = self.parameters.found
        self._stateful = [_state_keeper(layer) for layer in wrapper_chain(env)]
        self._has_masks = [layer for layer in wrapper_chain(env) if owns(layer, "action_masks")]
        self.warnings = []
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

    @property
    def is_restorable(self) -> bool:
        return None not in self._stateful

    def saved(self) -> list[Any] | None:
        """The state of all copies, if every layer can give its own."""
        return [copy.deepcopy(it.get_state()) for it in self._stateful] if self.is_restorable else None

    def load(self, saved: list[Any] | None) -> bool:
        """Return whether that was possible."""
        if not self.is_restorable or saved is None or len(saved) != len(self._stateful):
            return False
        for layer, state in zip(self._stateful, saved, strict=True):
            layer.set_state(copy.deepcopy(state))
        return True

    def masks(self, info: Mapping[str, Any]) -> Any:
        """[copies, choices], unless there are none or they are part of the observations."""
        if "action_mask" in info or not self._has_masks:
            return info.get("action_mask")
        masks = self._has_masks[0].action_masks  # type: ignore[attr-defined]
        return masks() if callable(masks) else masks

    def last(self, observations: Any, info: Mapping[str, Any], index: int) -> tuple[Any, dict[str, Any]]:
        """The observation and `info` with which a copy's episode has ended. The first may be None."""
        if self.mode is not AutoresetMode.SAME_STEP:
            return member(observations, index), own_info(info, index)
        finals = info.get(FINAL_OBSERVATION)
        return None if finals is None else member(finals, index), own_info(info.get(FINAL_INFO, info), index)

    def apply(self, values: Mapping[str, Any]) -> None:
        self.parameters.apply({0: values})

    def settable(self) -> dict[str, Any]:
        base = self.batch.unwrapped
        if physics.gymnasium_class(base) == "CartPoleVectorEnv":
            return {name: getattr(base, name) for name in CARTPOLE_ATTRIBUTES[:6]}
        return {
            name: value
            for name, value in vars(base).items()
            if name[0] != "_" and name != "num_envs" and np.asarray(value, object).size == 1
            if isinstance(value, int | float | np.number | np.ndarray)
        }

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observations, info = self.batch.reset(seed=seed)
        return self._first_copy(observations, info or {})

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        empty: Any = create_empty_array(self.action_space, 1)
        actions = concatenate(self.action_space, [action], empty)
        observations, rewards, terminated, truncated, info = self.batch.step(actions)
        if terminated[0] or truncated[0]:
            observation, own = self.last(observations, info or {}, 0)
        else:
            observation, own = self._first_copy(observations, info or {})
        return observation, rewards[0], bool(terminated[0]), bool(truncated[0]), own

    def render(self) -> Any:
        frames = self.batch.render()
        return None if frames is None else frames[0]

    def close(self) -> None:
        self.batch.close()

    def _first_copy(self, observations: Any, info: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
        mask = {} if (masks := self.masks(info)) is None else {"action_mask": member(masks, 0)}
        return member(observations, 0), own_info(info, 0) | mask


def _state_keeper(layer: Any) -> Any:
    if keeps_state(layer):
        return layer
    return _CartPoleState(layer) if type(layer).__name__ == "CartPoleVectorEnv" else None


class _CartPoleState:
    """What Gymnasium's batched CartPole changes as it steps."""

    def __init__(self, env: Any) -> None:
        self._env = env

    def get_state(self) -> dict[str, Any]:
        arrays = {name: getattr(self._env, name) for name in ("state", "steps", "prev_done")}
        return {"arrays": arrays, "generator": self._env.np_random.bit_generator.state}

    def set_state(self, state: dict[str, Any]) -> None:
        vars(self._env).update(state["arrays"])
        self._env.np_random.bit_generator.state = state["generator"]
