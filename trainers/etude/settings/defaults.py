"""Putting `default_settings` under each behavior."""

from collections.abc import Collection
from typing import Any

from etude.settings.hyperparameters import PPOHyperparameters
from etude.settings.trainers import DEFAULT, HYPERPARAMETERS
from etude.settings.tree import Report, Tree, is_blank, merged, section
from etude.settings.values import folded

_OF_ALL = ("batch_size", "buffer_size", "learning_rate")


def trainer_of(behavior: Tree, key: str = "trainer_type") -> str:
    """A plugin's reference keeps its case."""
    name = str(behavior.get(key, DEFAULT))
    return name if ":" in name else folded(name)


def inherit_defaults(tree: Tree, complete: Collection[str], report: Report) -> Tree:
    """The `complete` behaviors stay as they are."""
    defaults, behaviors = tree.get("default_settings"), tree.get("behaviors")
    if not isinstance(defaults, dict) or not isinstance(behaviors, dict):
        return tree
    behaviors = {
        name: own if name in complete else _inherit(defaults, own, report) for name, own in behaviors.items()
    }
    return {**tree, "behaviors": behaviors}


def _inherit(defaults: Tree, own: Any, report: Report) -> Any:
    own = {} if is_blank(own) else own
    if not isinstance(own, dict):
        return own
    # ML-Agents completes the defaults before it merges them, which shows in the schedules and the signals.
    shared = section(defaults.get("hyperparameters"))
    if HYPERPARAMETERS.get(trainer_of(defaults)) is PPOHyperparameters:
        schedule = shared.get("learning_rate_schedule", "linear")
        shared = {"beta_schedule": schedule, "epsilon_schedule": schedule} | shared
    signals = section(defaults.get("reward_signals")) or {"extrinsic": {}}
    # What belongs to the defaults' trainer alone is not a mistake of a behavior that has another.
    if (trainer := trainer_of(defaults | own)) in HYPERPARAMETERS:
        shared = {key: value for key, value in shared.items() if key in HYPERPARAMETERS[trainer].model_fields}
    elif trainer != trainer_of(defaults):  # a plugin's keys are not known until it is imported
        for key in (
            key for key in shared if key in _OF_ALL and key not in section(own.get("hyperparameters"))
        ):
            report.warn(key, f"This does not reach {trainer}, which is not the defaults' trainer_type.")
        shared = {}
    return merged({**defaults, "hyperparameters": shared, "reward_signals": signals}, own)
