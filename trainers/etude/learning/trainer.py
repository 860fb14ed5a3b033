"""What the training loop asks of an algorithm."""

from typing import Any, Protocol, TypeVar

from etude.networks.actor import Actor
from etude.networks.layers import Weights
from etude.sampling.records import Rollout
from etude.settings.behavior import Schedule

State = TypeVar("State")


class Trainer(Protocol[State]):
    """An algorithm. It never sees an environment, and never changes a state that it was given.

    Making one computes nothing in JAX, so that the number of threads can follow from `multiplications`.
    `steps` is always the run's lifetime total.
    """

    actor: Actor
    rows: int  # the steps it wants from each environment, each iteration
    multiplications: int  # in the forward pass of one gradient step
    loss_names: tuple[str, ...]  # the keys that `learn` returns

    def start(self, weights: Weights | None) -> State:
        """The state at step 0, with new weights or with those of another run."""

    def acting(self, state: State, steps: int) -> tuple[Weights, float]:
        """The weights to act with, and the chance of acting at random instead."""

    def learn(self, state: State, rollout: Rollout, steps: int) -> tuple[State, dict[str, float]]:
        """Learn from the rollout that began at `steps`. The losses are empty if no update was due."""

    def report(self, state: State, steps: int) -> dict[str, float]:
        """Values that describe this moment, such as those of the schedules."""

    def weights(self, state: State) -> Weights:
        """Every network's weights and the normalizer, by name."""

    def save(self, state: State) -> dict[str, Any]:
        """The rest of the state, as plain data and arrays."""

    def load(self, weights: Weights, saved: dict[str, Any]) -> tuple[State, bool]:
        """The state that `weights` and `save` described, and whether all of it was there."""


def scheduled(schedule: Schedule, start: float, progress: float, end: float = 0.0) -> float:
    return start if schedule == "constant" else start + (end - start) * min(progress, 1.0)
