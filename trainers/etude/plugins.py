"""What an encoder or a trainer of one's own is written with. The built-in algorithms use nothing more.

Each name is imported on first use, so that an encoder does not make a worker wait for JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from etude.algorithms.critic import Critic
    from etude.algorithms.distributions import log_prob_and_entropy
    from etude.algorithms.dqn import DQN
    from etude.algorithms.ppo import PPO
    from etude.algorithms.sac import SAC
    from etude.compiled.architecture import Network
    from etude.compiled.model import Model
    from etude.learning.actions import action_codes, branch_log_probs, select
    from etude.learning.algorithm import OffPolicyAlgorithm, OnPolicyAlgorithm, Prepared
    from etude.learning.recall import recall
    from etude.learning.returns import generalized_advantages
    from etude.learning.sequences import merged, per_step, remembered, unroll, values_after
    from etude.networks.actor import Actor
    from etude.networks.layers import Layers
    from etude.networks.torso import Torso
    from etude.settings.hyperparameters import (
        DQNHyperparameters,
        OffPolicyHyperparameters,
        OnPolicyHyperparameters,
        PPOHyperparameters,
        SACHyperparameters,
    )
    from etude.settings.trainers import TrainerType

__all__ = [
    "DQN",
    "PPO",
    "SAC",
    "Actor",
    "Critic",
    "DQNHyperparameters",
    "Layers",
    "Model",
    "Network",
    "OffPolicyAlgorithm",
    "OffPolicyHyperparameters",
    "OnPolicyAlgorithm",
    "OnPolicyHyperparameters",
    "PPOHyperparameters",
    "Prepared",
    "SACHyperparameters",
    "Torso",
    "TrainerType",
    "action_codes",
    "branch_log_probs",
    "generalized_advantages",
    "log_prob_and_entropy",
    "merged",
    "per_step",
    "recall",
    "remembered",
    "select",
    "unroll",
    "values_after",
]

_HOMES = {
    "networks.layers": ("Layers",),
    "settings.trainers": ("TrainerType",),
    "settings.hyperparameters": (
        "DQNHyperparameters",
        "OffPolicyHyperparameters",
        "OnPolicyHyperparameters",
        "PPOHyperparameters",
        "SACHyperparameters",
    ),
    "algorithms.ppo": ("PPO",),
    "algorithms.sac": ("SAC",),
    "algorithms.dqn": ("DQN",),
    "learning.algorithm": ("OffPolicyAlgorithm", "OnPolicyAlgorithm", "Prepared"),
    "compiled.architecture": ("Network",),
    "compiled.model": ("Model",),
    "networks.actor": ("Actor",),
    "networks.torso": ("Torso",),
    "algorithms.critic": ("Critic",),
    "algorithms.distributions": ("log_prob_and_entropy",),
    "learning.actions": ("action_codes", "branch_log_probs", "select"),
    "learning.recall": ("recall",),
    "learning.returns": ("generalized_advantages",),
    "learning.sequences": ("merged", "per_step", "remembered", "unroll", "values_after"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"etude.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
