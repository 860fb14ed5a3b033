"""What a learned reward's own network is trained on."""

from typing import NamedTuple

from etude.core.spaces import Observations
from etude.networks.layers import Tensor


class Expert(NamedTuple):
    """Steps of the demonstrations, one for each of the policy's."""

    observations: Observations
    actions: Tensor
    seeds: Tensor  # the first is that of the update's noise


class SignalBatch(NamedTuple):
    """Arrays are [batch, ...]."""

    observations: Observations
    actions: Tensor
    next_observations: Observations
    valid: Tensor | None
    expert: Expert | None  # for GAIL
