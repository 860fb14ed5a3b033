"""A trained policy that acts on raw observations."""

import logging
from typing import Any

import numpy as np

from etude.core.spaces import Array, Leaf, mask_row
from etude.networks.actor import Actor
from etude.networks.layers import Layers, Weights

log = logging.getLogger(__name__)


class Policy:
    """Get one from `etude.load_policy`. It holds its own normalizer, but not the environment's wrappers."""

    def __init__(self, actor: Actor, weights: Weights) -> None:
        actor.check_fit(weights)
        self._spaces = actor.spaces
        self._checks_masks = self._spaces.masked  # until it has warned once
        self._actor = actor
        self._layers = Layers(weights)
        self._rng = np.random.default_rng()
        self.reset()

    @property
    def masked(self) -> bool:
        """Whether it was trained with action masks, and so takes one."""
        return self._spaces.masked

    def reset(self) -> None:
        """Clear the memory. Call this at the start of each episode."""
        self._memory = self._actor.blank_memory(1)

    def act(self, observation: Any, *, action_mask: Any = None, deterministic: bool = True) -> Any:
        """The action for one observation, as a member of the environment's action space."""
        if action_mask is not None and not self.masked:
            raise ValueError("This policy was trained without action masks, so it cannot take one.")
        parts = zip(self._spaces.observations, self._actor.torso.reads, strict=True)
        batch: list[Any] = [
            _batch_of_one(leaf, observation, action_mask) if read else None for leaf, read in parts
        ]
        if self._checks_masks and not all(batch[-1][0, branch].any() for branch in self._spaces.branches):
            self._checks_masks = False
            log.warning("The action mask allows no action, so the policy chooses a forbidden one.")
        noise = None if deterministic else self._actor.draw_noise(self._rng, 1)
        actions, self._memory = self._actor.act(self._layers, batch, self._memory, noise)
        return self._spaces.env_actions(actions)[0]


def _batch_of_one(leaf: Leaf, observation: Any, action_mask: Any) -> Array:
    try:
        if leaf.kind != "mask":
            array = leaf.cast(leaf.pick(observation))
        elif action_mask is not None or leaf.path:
            array = mask_row(leaf.pick(observation) if action_mask is None else action_mask)
        else:
            array = np.ones(leaf.shape, bool)
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        if isinstance(observation, tuple) and len(observation) == 2 and isinstance(observation[1], dict):
            problem = "this looks like the (observation, info) that reset returns. Pass the first of the two"
        else:
            problem = f"the observation has no {error}" if isinstance(error, KeyError) else str(error)
        raise ValueError(f"The {leaf.label} cannot be read: {problem}.") from error
    if array.shape != leaf.shape and not array.size == 1 == leaf.size:
        raise ValueError(f"The {leaf.label} has shape {array.shape}, but the policy needs {leaf.shape}.")
    if leaf.kind == "discrete" and leaf.outside(array).any():
        raise ValueError(f"The {leaf.label} is outside its space: {array}")
    batch = leaf.as_stored(array.reshape(1, *leaf.shape))
    if not np.isfinite(batch).all():
        raise ValueError(f"The {leaf.label} is not finite: {array}")
    return batch
