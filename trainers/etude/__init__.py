"""Etude: a reinforcement-learning trainer. The names in `__all__` are public; all else is private."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from etude.analysis import Analysis, Run
    from etude.analysis.comparison import compare
    from etude.core.episode import Episode
    from etude.errors import EtudeError, RunStateError, SettingsError, TrainingError
    from etude.inference.finding import load_policy
    from etude.inference.policy import Policy
    from etude.training.api import learn
    from etude.training.callbacks import Callback

__all__ = [
    "Analysis",
    "Callback",
    "Episode",
    "EtudeError",
    "Policy",
    "Run",
    "RunStateError",
    "SettingsError",
    "TrainingError",
    "compare",
    "learn",
    "load_policy",
]

# Imported on first use, so that a command pays only for what it needs.
_HOMES = {
    "analysis": ("Analysis", "Run"),
    "analysis.comparison": ("compare",),
    "core.episode": ("Episode",),
    "errors": ("EtudeError", "RunStateError", "SettingsError", "TrainingError"),
    "inference.policy": ("Policy",),
    "inference.finding": ("load_policy",),
    "training.api": ("learn",),
    "training.callbacks": ("Callback",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
