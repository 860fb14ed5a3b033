"""JAX environments whose right answers are known: in the plain form, and in both of gymnax's APIs."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces


class Counting:
    """Observes (its name, step). It pays 10 * step + action, and one of two names ends before the limit."""

    observation_space = spaces.Box(0, 2**23, (2,))
    action_space = spaces.Discrete(3, start=1)
    max_episode_steps = 5

    def reset(self, key, params):
        name = jax.random.randint(key, (), 0, 2**23)
        return jnp.array([name, 0]), {"name": name, "step": 0, "key": key}

    def step(self, key, state, action, params):
        name, step = state["name"], state["step"] + 1
        return jnp.array([name, step]), state | {"step": step}, 10 * step + action, step == name % 8 + 1


class Endless:
    """From 0 it goes to 1 for nothing, and then earns 1 a step for ever."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))
    action_space = spaces.Discrete(1)

    def reset(self, key, params):
        return jnp.zeros(1), 0

    def step(self, key, state, action, params):
        return jnp.ones(1), 1.0, state, False  # and the state's type changes


class Wages:
    """As the vector environment of this name. Its mask is observed, and a forbidden action pays NaN."""

    observation_space = spaces.Dict(seen=spaces.Box(0, np.inf, (2,)), legal=spaces.MultiBinary(3))
    action_space = spaces.Discrete(3)
    params = {"wage": 1.0, "bonus": 0.0, "shop": {"prices": np.zeros(2)}, "name": "x"}  # noqa: RUF012

    def __init__(self, tip=0.0, breaks_at=-1):
        self.tip, self.breaks_at = tip, breaks_at

    def observe(self, step, params):
        return {"seen": jnp.array([step, params["wage"]]), "legal": jnp.arange(3) != step % 2}

    def reset(self, key, params):
        return self.observe(0, params), (0, jax.random.randint(key, (), 2, 5))

    def step(self, key, state, action, params):
        step, length = state[0] + 1, state[1]
        reward = params["wage"] + params["bonus"] + params["shop"]["prices"].sum() + self.tip
        reward = jnp.where((action == state[0] % 2) | (step == self.breaks_at), jnp.nan, reward)
        info = {"cost": {"fuel": 2.0}, "odd": step % 2 == 1, "last": step, "picture": jnp.zeros(9)}
        return self.observe(step, params), (step, length), reward, step == length, info

    def render(self, state, params):
        return np.full((8, 8, 3), 60 * int(state[0]), np.uint8)


class Branching(Endless):
    params = {"wind": 0.0}  # noqa: RUF012

    def step(self, key, state, action, params):
        return jnp.ones(1), state, 1.0 if params["wind"] > 0 else 0.0, True


class Link(NamedTuple):
    mass: float = 0.0


class Chain(Endless):
    """Pays its parameters, whose defaults are of narrower types than their values may be."""

    params = {"wind": (0, 0), "gears": np.zeros(2, int), "links": [Link()], "on": True, "spare": 0}  # noqa: RUF012

    def __init__(self, rewards=()):
        self.rewards = rewards

    def step(self, key, state, action, params):
        pay = params["wind"][0] + params["gears"][1] + params["links"][0].mass
        pay += jnp.where(jnp.invert(params["on"]), 100, 0)
        return jnp.ones(1), state, jnp.full(self.rewards, pay), True


class Recall:
    """Shows a sign once, and pays for naming it two steps later."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Discrete(2)

    def reset(self, key, params):
        sign = jax.random.randint(key, (), 0, 2)
        return jnp.array([2.0 * sign - 1]), (sign, 0)

    def step(self, key, state, action, params):
        sign, step = state
        return jnp.zeros(1), (sign, step + 1), (step == 2) & (action == sign), step == 2


@dataclasses.dataclass(frozen=True)
class Limit:
    max_steps_in_episode: int = 5

    def replace(self, **changes):
        return dataclasses.replace(self, **changes)


class OldGymnax:
    """One of the plain environments as gymnax 0.0.9 has them, where `done` includes the time limit."""

    default_params = Limit()

    def __init__(self, plain="Counting"):
        self.plain = globals()[plain]()

    def observation_space(self, params):
        return self.plain.observation_space

    def action_space(self, params):
        return self.plain.action_space

    def reset_env(self, key, params):
        observation, state = self.plain.reset(key, params)
        return observation, (state, 0)

    def step_env(self, key, state, action, params):
        observation, inner, reward, terminated = self.plain.step(key, state[0], action, params)
        done = self.done(terminated, state[1] + 1 >= params.max_steps_in_episode)
        return observation, (inner, state[1] + 1), reward, done, {"discount": 1.0 - done}

    def done(self, terminated, is_late):
        return terminated | is_late


class NewGymnax(OldGymnax):
    """As gymnax 1.x has them."""

    def done(self, terminated, is_late):
        return terminated

    def is_truncated(self, state, params):
        return state[1] >= params.max_steps_in_episode
