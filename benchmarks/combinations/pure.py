"""The toy task for the `jax` and `gymnax` backends."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment

from benchmarks.combinations.toys import LIMIT, Array, Goals, Rules


class Pure(Goals):
    max_episode_steps = LIMIT

    def __init__(self, **form: bool) -> None:
        self.rules, self.params = Rules(**form, xp=jnp), {"wind": 0.0}
        self.observation_space, self.action_space = self.rules.observation_space, self.rules.action_space

    def reset(self, key: Array, params: Any) -> Any:
        state = self.rules.start(jax.random.uniform(key, minval=-3, maxval=3))
        return self.rules.observe(state), state

    def step(self, key: Array, state: Array, action: Any, params: Any) -> Any:
        state, reward, arrived = self.rules.step(state, action, params["wind"])
        return self.rules.observe(state), state, reward, arrived


@struct.dataclass
class Params(environment.EnvParams):
    max_steps_in_episode: int = LIMIT
    wind: float = 0.0


class Gymnax(Goals, environment.Environment):
    default_params = Params()

    def __init__(self, **form: bool) -> None:
        self.pure = Pure(**form)

    def observation_space(self, params: Params) -> Any:
        return self.pure.observation_space

    def action_space(self, params: Params) -> Any:
        return self.pure.action_space

    def reset_env(self, key: Array, params: Params) -> Any:
        return self.pure.reset(key, params)

    def step_env(self, key: Array, state: Array, action: Any, params: Params) -> Any:
        observation, state, reward, arrived = self.pure.step(key, state, action, {"wind": params.wind})
        return observation, state, reward, arrived | (state[2] >= params.max_steps_in_episode), {}
