"""Which class each `trainer_type` names."""

from collections.abc import Callable
from typing import Any

from etude.algorithms.dqn import DQN
from etude.algorithms.ppo import PPO
from etude.algorithms.sac import SAC
from etude.core.spaces import Spaces
from etude.learning.trainer import Trainer
from etude.settings.behavior import BehaviorSettings

# Each takes the behavior's settings, the spaces, the number of environments and the seed.
TRAINERS: dict[str, Callable[[BehaviorSettings, Spaces, int, int], Trainer[Any]]] = {
    "ppo": PPO,
    "sac": SAC,
    "dqn": DQN,
}
