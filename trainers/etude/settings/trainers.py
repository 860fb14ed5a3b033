"""The one list of trainers. The schema, its hints and refusals, and the tests all derive from it."""

from collections.abc import Set
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, get_args

from etude.settings.foreign import translation
from etude.settings.hyperparameters import (
    DQNHyperparameters,
    Hyperparameters,
    OffPolicyHyperparameters,
    OnPolicyHyperparameters,
    PPOHyperparameters,
    SACHyperparameters,
    TQCHyperparameters,
)

if TYPE_CHECKING:
    from etude.core.spaces import Spaces

Need = Literal["one discrete branch", "teammates"]
_BASES = {"rollouts": OnPolicyHyperparameters, "replay": OffPolicyHyperparameters}


@dataclass(frozen=True)
class TrainerType:
    """What `trainer_type` names."""

    hyperparameters: type[Hyperparameters]
    algorithm: str | type  # a class, or `module:Class`, which is imported late
    learns_from: Literal["rollouts", "replay"]
    needs: Set[Need] = frozenset()
    has_critic: bool = True

    def __post_init__(self) -> None:
        if self.learns_from not in _BASES:
            raise ValueError(f"learns_from is 'rollouts' or 'replay', not {self.learns_from!r}.")
        base = _BASES[self.learns_from]
        if not (isinstance(self.hyperparameters, type) and issubclass(self.hyperparameters, base)):
            raise TypeError(
                f"To learn from {self.learns_from}, the first argument must extend {base.__name__}."
            )
        if not set(self.needs) <= set(get_args(Need)):
            raise ValueError(f"needs is a set of some of {get_args(Need)}, not {self.needs!r}.")

    def lack(self, spaces: "Spaces") -> str | None:
        """What it needs that these spaces do not have."""
        if "one discrete branch" in self.needs and (spaces.continuous or len(spaces.branches) != 1):
            return (
                f"needs one Discrete action, but this environment has {spaces.continuous} continuous values "
                f"and {len(spaces.branches)} discrete branches"
            )
        return None


TRAINERS = {
    "ppo": TrainerType(PPOHyperparameters, "etude.algorithms.ppo:PPO", "rollouts"),
    "sac": TrainerType(SACHyperparameters, "etude.algorithms.sac:SAC", "replay"),
    "dqn": TrainerType(
        DQNHyperparameters,
        "etude.algorithms.dqn:DQN",
        "replay",
        frozenset({"one discrete branch"}),
        has_critic=False,
    ),
    "poca": TrainerType(
        PPOHyperparameters, "etude.algorithms.poca:POCA", "rollouts", frozenset({"teammates"})
    ),
    "tqc": TrainerType(TQCHyperparameters, "etude.algorithms.tqc:TQC", "replay"),
}
DEFAULT = "ppo"
HYPERPARAMETERS = {name: kind.hyperparameters for name, kind in TRAINERS.items()}


def trainers_with(key: str) -> list[str]:
    return [name for name, model in HYPERPARAMETERS.items() if key in model.model_fields]


def hint_for(key: str, hyperparameters: type[Hyperparameters]) -> str:
    """What to say of a key that these hyperparameters lack."""
    trainer = next((name for name, model in HYPERPARAMETERS.items() if model is hyperparameters), None)
    if trainer is None:  # a plugin's keys may be near any of Etude's
        return ""
    if hint := translation(key, trainer):
        return hint
    if trainers := trainers_with(key):
        return f" It is for a trainer_type of {' or '.join(trainers)}."
    return f" Etude's {trainer} has no such setting." if translation(key) else ""
