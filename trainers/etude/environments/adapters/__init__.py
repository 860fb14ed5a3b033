"""Batched and JAX environments, each shown as one Gymnasium environment.

Probing, evaluation, video and `etude init` step that, and so need no code of their own for these kinds.
Training goes past it, to all the copies at once.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium

from etude.environments.targets import Found


class Adapter(gymnasium.Env[Any, Any], ABC):
    backend: str
    source: Any = None  # the environment as its author wrote it
    limit: int | None  # of an episode's steps, if it is known to have one
    found: Sequence[Found]  # its parameters' targets, each with one copy's first value
    warnings: list[str]

    @abstractmethod
    def apply(self, values: Mapping[str, Any]) -> None:
        """Take the parameters of the next `reset`."""

    @abstractmethod
    def settable(self) -> dict[str, Any]:
        """The paths that a parameter can name, with their present values."""
