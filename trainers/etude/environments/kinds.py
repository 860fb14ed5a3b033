"""Telling the kinds of environment apart, without importing any of their libraries."""

import inspect
from typing import Any

import gymnasium
from gymnasium.vector import VectorEnv

from etude.environments.games import is_pettingzoos


def backend_of(made: Any) -> str | None:
    """The backend that takes what a class or factory has made, if any does."""
    if isinstance(made, VectorEnv):
        return "envpool" if getattr(made.unwrapped, "is_envpool", False) else "vector"
    if isinstance(made, gymnasium.Env):
        return "gymnasium"
    if is_pettingzoos(made):
        return "pettingzoo"
    env = made[0] if isinstance(made, tuple) and len(made) == 2 else made  # `gymnax.make` adds the parameters
    if hasattr(env, "reset_env") and hasattr(env, "step_env"):
        return "gymnax"
    is_pure = _takes(made, "reset", "key", "params") and _takes(
        made, "step", "key", "state", "action", "params"
    )
    return "jax" if is_pure else None


def _takes(made: Any, method: str, *arguments: str) -> bool:
    try:
        inspect.signature(getattr(made, method)).bind(*arguments)
    except (AttributeError, TypeError, ValueError):
        return False
    return True
