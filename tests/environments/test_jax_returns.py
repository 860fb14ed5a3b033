"""What a JAX environment is told when its reset or step returns the wrong things."""

import re
from types import SimpleNamespace

import jax.numpy as jnp
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Tuple

from etude.environments.adapters.jax import JaxAdapter, PlainForm
from etude.errors import SettingsError

PAIR = Box(-1, 1, (2,))
RESET = "The reset of Puck must return (observation, state). "
STEP = "The step of Puck must return (observation, state, reward, terminated), and may add a dict. "
SWAPPED = "Its first value is a dict with the keys ['x'], which does not fit the observation_space, "


def adapter(space=PAIR, reset=lambda x: (x, {"x": x}), step=lambda x: (x, {"x": x}, 0.0, False)):
    env = SimpleNamespace(
        observation_space=space,
        action_space=Discrete(2),
        reset=lambda key, params: reset(jnp.zeros(2)),
        step=lambda key, state, action, params: step(state["x"]),
    )
    return JaxAdapter("Puck", "jax", PlainForm("Puck", env, None), [])


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"reset": lambda x: ({"x": x}, x)}, RESET + SWAPPED),
        ({"space": Dict(seen=PAIR), "reset": lambda x: ({"x": x}, {"seen": x})}, RESET + SWAPPED),
        ({"reset": lambda x: (x[:1], x)}, RESET + "Its first value is an array of shape (1,)"),
        ({"reset": lambda x: x}, RESET + "It returns an array of shape (2,)."),
        ({"step": lambda x: ({"x": x}, x, 0.0, False)}, STEP + SWAPPED),
        ({"step": lambda x: (x, 0.0, False)}, STEP + "It returns a tuple of 3 values."),
        ({"step": lambda x: (x, {"x": x}, 0.0, False, False)}, STEP + "It returns a tuple of 5 values."),
    ],
)
def test_the_method_at_fault_is_named_with_what_it_gave(fault, message):
    with pytest.raises(SettingsError, match=f"^{re.escape(message)}"):
        adapter(**fault)


def test_a_nested_observation_and_an_info_are_accepted():
    def reset(x):
        return {"parts": (x, 1)}, {"x": x}

    adapter(Dict(parts=Tuple([PAIR, Discrete(2)])), reset, lambda x: (*reset(x), 0.0, False, {"cost": 1}))
