"""The hyperparameters that a starter config proposes, by trainer and by the size of the task."""

from typing import Any, NamedTuple

from etude.core.spaces import Spaces
from etude.settings.hyperparameters import DQNHyperparameters, PPOHyperparameters, SACHyperparameters
from etude.settings.trainers import TrainerType


class FirstSettings(NamedTuple):
    training: str  # lines of a behavior's section
    hidden_units: int


class _Recipe(NamedTuple):
    template: str
    values: dict[str, tuple[Any, Any, Any]]  # for under 8 observed numbers, for more, and for images


_PPO = _Recipe(
    """\
    time_horizon: 256
    hyperparameters:
      buffer_size: 2048         # steps sampled for each round of updates
      batch_size: 256
      num_epoch: {num_epoch}
      learning_rate: {learning_rate}
      beta: {beta:<19} # the entropy bonus: raise it to explore for longer
      normalize_reward: true
""",
    {
        "max_steps": (300_000, 1_000_000, 2_000_000),
        "summary_freq": (5_000, 20_000, 20_000),
        "learning_rate": ("1e-3", "3e-4", "2.5e-4"),
        "num_epoch": (10, 10, 4),
        "hidden_units": (64, 128, 256),
    },
)

_REPLAY = """\
    hyperparameters:
      buffer_size: {buffer_size:<12} # past steps kept to learn from
      buffer_init_steps: {random:<6} # random steps before learning starts
      batch_size: {batch_size}
      learning_rate: {learning_rate}
      learning_rate_schedule: linear
      train_freq: 32
      steps_per_update: {steps_per_update:<7} # lower learns more from each step, and takes longer
"""
_REPLAY_VALUES = {
    "max_steps": (100_000, 500_000, 1_000_000),
    "summary_freq": (2_000, 10_000, 20_000),
    "buffer_size": (100_000, 500_000, 50_000),
    "random": (1_000, 10_000, 10_000),
    "batch_size": (128, 256, 32),
    "learning_rate": ("1e-3", "5e-4", "1e-4"),
    "steps_per_update": (2, 2, 4),
    "hidden_units": (64, 128, 256),
}
_SAC = _Recipe(
    _REPLAY
    + """\
      tau: 0.02                 # how fast the target critics follow
      init_entcoef: 0.5         # the entropy weight at the start: raise it to explore for longer
      n_step: 1                 # rewards summed before bootstrapping: raise it if they come late
""",
    _REPLAY_VALUES,
)
_DQN = _Recipe(
    _REPLAY
    + """\
      target_update_interval: {target_interval}
      n_step: 5                 # rewards summed before bootstrapping
      exploration_fraction: 0.2 # the part of max_steps over which random actions fade
      dueling: {dueling}
      loss: {loss:<19} # huber resists outliers, and squared gives rare large rewards their due
""",
    _REPLAY_VALUES
    | {
        "random": (1_000, 1_000, 10_000),
        "batch_size": (128, 128, 32),
        "learning_rate": ("2e-3", "2e-3", "1e-4"),
        "target_interval": (250, 250, 4_000),
        "dueling": ("true", "true", "false"),
        "loss": ("squared", "squared", "huber"),
    },
)

_RECIPES = {PPOHyperparameters: _PPO, SACHyperparameters: _SAC, DQNHyperparameters: _DQN}
_LENGTH = """\
    max_steps: {max_steps}
    summary_freq: {summary_freq}
"""
_HINDSIGHT = """\
      # hindsight: {goals: 4}   # if the environment has compute_reward, and only reaching the goal pays
"""


def first_settings(trainer: TrainerType, spaces: Spaces) -> FirstSettings:
    """A trainer whose hyperparameters extend another's takes that one's recipe."""
    recipe = next(it for model, it in _RECIPES.items() if issubclass(trainer.hyperparameters, model))
    if any(leaf.kind == "image" for leaf in spaces.observations):
        size = 2
    else:
        size = 0 if sum(leaf.size for leaf in spaces.observations if leaf.kind == "continuous") < 8 else 1
    values = {key: options[size] for key, options in recipe.values.items()}
    training = (_LENGTH + recipe.template).format(**values, beta="0.0" if spaces.continuous else "0.01")
    paths = {leaf.path for leaf in spaces.observations}
    if trainer.learns_from == "replay" and {("achieved_goal",), ("desired_goal",)} <= paths:
        training += _HINDSIGHT
    return FirstSettings(training, values["hidden_units"])
