"""What the training loop asks of a trainer."""

import pkgutil
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any, Protocol, TypeVar

from etude.core.spaces import Spaces
from etude.core.trajectory import Trajectory
from etude.demonstrations.reading import Recordings
from etude.environments.goals import Goals
from etude.host.plugins import blaming
from etude.networks.actor import Actor
from etude.networks.layers import Weights
from etude.sampling.records import Player
from etude.settings.behavior import BehaviorSettings
from etude.settings.trainers import TRAINERS

State = TypeVar("State")

_REPORTED = ("updates", "learning_rate", "replay_size")


class Trainer(Protocol[State]):
    """It drives an algorithm. It never sees an environment, and never changes a state that it was given.

    Making one computes nothing in JAX, so that the number of threads can follow from `multiplications`.
    `steps` is always the behavior's lifetime total.
    """

    actor: Actor
    multiplications: int  # in the forward pass of one gradient step
    metric_names: tuple[str, ...]  # the keys that `learn` returns

    def start(self, weights: Weights | None) -> State:
        """The state at step 0, with new weights or with those of another run."""

    def pretrain(self, state: State) -> tuple[State, dict[str, float]]:
        """Whatever is learned before the first step, and the metrics that this ends with."""

    def rehearse(self, steps: Trajectory) -> Weights:
        """Trace an update on these steps, to raise what it would raise. Return new weights to act with."""

    def steps_wanted(self, state: State) -> int:
        """How many steps it wants before it learns again."""

    def has_backlog(self, state: State) -> bool:
        """Whether it holds steps that it has yet to learn from, and needs more to do so."""

    def acting(self, state: State, steps: int) -> Player: ...

    def begin(self, state: State, steps: int) -> Any:
        """Start any work that can run beside sampling. `learn` gets what this returns."""

    def learn(
        self, state: State, rollout: Trajectory, steps: int, started: Any
    ) -> tuple[State, dict[str, float]]:
        """Learn from the rollout that began at `steps`. The metrics are empty if no update was due."""

    def report(self, state: State, steps: int) -> dict[str, float]:
        """Values that describe this moment, such as those of the schedules."""

    def widened(self, state: State, lanes: int, mates: int) -> State:
        """The state for rollouts with this many columns, and this many mates in each step, from now on."""

    def weights(self, state: State) -> Weights:
        """Every network's weights and the normalizer, by name."""

    def save(self, state: State) -> dict[str, Any]:
        """The rest of the state, as plain data and arrays."""

    def load(self, weights: Weights, saved: dict[str, Any]) -> tuple[State, bool]:
        """The state that `weights` and `save` described, and whether all of it was there."""


def make_trainer(
    settings: BehaviorSettings,
    spaces: Spaces,
    lanes: int,
    seed: int,
    goals: Goals | None = None,
    recordings: Mapping[str, Recordings] = {},
) -> Trainer[Any]:
    """This is the first thing to import JAX. `goals` is for hindsight; `recordings` are by path."""
    from etude.learning.demonstrations import shown_to
    from etude.learning.off_policy import OffPolicyTrainer
    from etude.learning.on_policy import OnPolicyTrainer

    kind = settings.trainer
    make = pkgutil.resolve_name(kind.algorithm) if isinstance(kind.algorithm, str) else kind.algorithm
    shown = shown_to(settings, spaces, recordings)
    is_plugin = settings.trainer_type not in TRAINERS
    with blaming(f"The trainer {settings.trainer_title}", make) if is_plugin else nullcontext():
        trainer: Trainer[Any]
        algorithm = make(settings, spaces)
        if isinstance(algorithm.metric_names, str):
            raise TypeError(f"metric_names is a tuple, so it needs a comma: ({algorithm.metric_names!r},).")
        if kind.learns_from == "rollouts":
            trainer = OnPolicyTrainer(algorithm, settings, lanes, seed, shown)
        else:
            trainer = OffPolicyTrainer(algorithm, settings, lanes, seed, goals, shown)
        names = [*trainer.metric_names, *_REPORTED]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(
                f"metric_names has {twice[0]!r} twice, or that is one of Etude's own. Rename it."
            )
    return trainer
