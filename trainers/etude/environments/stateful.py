"""The layers of an environment that declare state, with `get_state` and `set_state`."""

import inspect
from typing import Any

from etude.environments.wrapping import Env, owns, wrapper_chain


def stateful_layers(env: Env) -> tuple[list[Any], list[str]]:
    """Those of a new environment, and warnings. What outlives an episode exists before the first."""
    stateful, warnings = [], []
    layer: Any
    for layer in filter(keeps_state, wrapper_chain(env)):
        try:
            layer.get_state()
        except Exception as error:
            warnings.append(
                f"{type(layer).__name__}.get_state() fails before the first reset ({error!r}), so "
                "checkpoints do not use it. If it gives state that outlives an episode, make it work then."
            )
        else:
            stateful.append(layer)
    return stateful, warnings


def keeps_state(layer: Any) -> bool:
    """MuJoCo's `set_state(qpos, qvel)`, for one, is another method of the same name."""
    if not (owns(layer, "get_state") and owns(layer, "set_state")):
        return False
    try:
        inspect.signature(layer.set_state).bind("state")
        inspect.signature(layer.get_state).bind()
    except (TypeError, ValueError):  # the latter, of a method written in C
        return False
    return True
