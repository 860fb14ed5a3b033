"""A JAX environment: a drone must hover at height 0, whatever it weighs and however the wind gusts."""

import jax
import jax.numpy as jnp
from gymnasium.spaces import Box


class Hover:
    observation_space = Box(-jnp.inf, jnp.inf, (2,))  # height and speed
    action_space = Box(0, 20, (1,))  # thrust
    max_episode_steps = 100

    def __init__(self):
        self.params = {"mass": 1.0, "gusts": 0.0}

    def reset(self, key, params):
        state = jax.random.uniform(key, (2,), minval=-1, maxval=1)
        return state, state

    def step(self, key, state, action, params):
        height, speed = state
        speed += 0.05 * (action[0] / params["mass"] - 9.8 + params["gusts"] * jax.random.normal(key))
        state = jnp.array([height + 0.05 * speed, speed])
        distance = jnp.abs(state[0])
        return state, state, 1 - distance / 3, distance > 3, {"thrust": action[0]}
