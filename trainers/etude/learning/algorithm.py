"""What a trainer asks of an algorithm, and what it gives one to learn from."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from etude.compiled.architecture import Network
from etude.compiled.model import Metrics, Model
from etude.core.spaces import Observations
from etude.core.trajectory import Mates
from etude.learning.recall import History
from etude.networks.actor import Actor, PolicyOutput
from etude.networks.layers import Tensor


class Algorithm(Protocol):
    """Networks, targets and losses. It is made from a behavior's settings and spaces, and has no state."""

    actor: Actor
    metric_names: tuple[str, ...]  # the keys that `update` returns

    @abstractmethod
    def networks(self) -> Mapping[str, Network]:
        """The first holds the actor. These names and those of the weights are part of the stored format."""

    @abstractmethod
    def update(self, model: Model, batch: Any, hyper: Any) -> tuple[Model, Metrics]:
        """One gradient step. `hyper` reads like the settings' hyperparameters, with schedules applied."""


class Rollout(NamedTuple):
    """What the present policy did, with its rewards worked out. Arrays are [T, B, ...]."""

    observations: Observations
    actions: Tensor
    rewards: Tensor  # [T, B, signals]
    discounts: Tensor  # [T, B, signals]: gamma, or 0 where a signal's value ends
    next_observations: Observations
    first: Tensor  # whether the step begins an episode
    cuts: Tensor  # whether a return may not run on into the next row
    ends: Tensor  # the steps whose next value is needed and is not the next row's; see `values_after`
    actor_memory: Tensor  # [B, memory_size], before row 0
    critic_memory: Tensor
    valid: Tensor | None  # false in padding, which no mean may count; None if there is none
    outputs: PolicyOutput | None  # what the actor gave, if the sampler kept it
    terminated: Tensor  # the agent itself; its value may go on in its mates
    mates: Mates | None  # in a game, for an algorithm that needs them


class Prepared(NamedTuple):
    """What an on-policy algorithm makes of a rollout. Arrays are [T, B, ...]."""

    targets: Any  # a pytree, which comes back in each minibatch
    values: Tensor  # [T, B, signals]
    returns: Tensor  # what the values are trained towards
    critic_memories: Tensor | None = None  # after each step, if the critic has memory


class Sequences(NamedTuple):
    """A minibatch of a rollout, [sequence_length, sequences, ...]. Without memory, the length is 1."""

    observations: Observations
    actions: Tensor
    next_observations: Observations  # empty unless a reward signal or an encoder needs them
    first: Tensor
    valid: Tensor | None
    targets: Any


class OnPolicyAlgorithm(Algorithm, Protocol):
    """Its `update` takes `Sequences`."""

    critic_memory_size: int = 0

    @abstractmethod
    def prepare(self, model: Model, acted: Model, rollout: Rollout, hyper: Any) -> Prepared:
        """`acted` has the same weights, and the normalizer as it was before this rollout."""


class Transitions(NamedTuple):
    """A batch from replay, [batch, ...]."""

    observations: Observations
    actions: Tensor
    returns: Tensor  # [batch, signals]: the discounted rewards of up to `n_step` steps
    discounts: Tensor  # [batch, signals], for the value of `next_observations`; 0 where that has ended
    next_observations: Observations
    noise: Tensor  # [batch, noise_width], standard normal
    # With memory, the rows are sequences, one after another. Without, these are None.
    valid: Tensor | None  # false in padding, which no mean may count
    history: History | None  # for `recall`, beside `observations`
    next_history: History | None


class OffPolicyAlgorithm(Algorithm, Protocol):
    """Its `update` takes `Transitions`."""

    noise_width: int = 0
    burns_in: bool = False  # whether a critic needs the steps before each sequence

    def epsilon(self, steps: int) -> float | None:
        """The chance of a random action, if it explores that way."""
        return None

    def advance(self, model: Model, before: int, after: int) -> Model:
        """Whatever is due by environment steps, when they go from `before` to `after`."""
        return model
