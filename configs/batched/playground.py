"""A task of MuJoCo Playground, which is simulated by MJX, as a JAX environment."""

import jax.numpy as jnp
from gymnasium.spaces import Box
from mujoco_playground import registry


class Playground:
    max_episode_steps = 1000

    def __init__(self, task):
        self.env = registry.load(task, config_overrides={"impl": "jax"})
        self.observation_space = Box(-jnp.inf, jnp.inf, (self.env.observation_size,))
        self.action_space = Box(-1, 1, (self.env.action_size,))

    def reset(self, key, params):
        state = self.env.reset(key)
        return state.obs, state

    def step(self, key, state, action, params):
        state = self.env.step(state, action)
        return state.obs, state, state.reward, state.done
