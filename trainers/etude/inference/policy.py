"""A trained policy that acts on raw observations."""

from typing import Any

import numpy as np

from etude.networks.actor import Actor
from etude.networks.layers import Layers, Weights
from etude.spaces import Array, Part, mask_row


class Policy:
    """Get one from `etude.load_policy`. It holds its own normalizer, but not the environment's wrappers."""

    def __init__(self, actor: Actor, weights: Weights) -> None:
        self._actor = actor
        self._layers = Layers(weights)
        self._rng = np.random.default_rng()
        self.reset()

    @property
    def masked(self) -> bool:
        """Whether it was trained with action masks, and so takes one."""
        return self._actor.spaces.masked

    def reset(self) -> None:
        """Clear the memory. Call this at the start of each episode."""
        self._memory = self._actor.blank_memory(1)

    def act(self, observation: Any, *, action_mask: Any = None, deterministic: bool = True) -> Any:
        """The action for one observation, as a member of the environment's action space."""
        spaces = self._actor.spaces
        if action_mask is not None and not self.masked:
            raise ValueError("This policy was trained without action masks, so it cannot take one.")
        batch = [_batch_of_one(part, observation, action_mask) for part in spaces.observations]
        noise = None if deterministic else self._actor.draw_noise(self._rng, 1, 1)[0]
        actions, self._memory = self._actor.act(self._layers, batch, self._memory, noise)
        return spaces.env_actions(actions)[0]


def _batch_of_one(part: Part, observation: Any, action_mask: Any) -> Array:
    if part.kind == "mask":
        array = np.ones(part.shape, bool) if action_mask is None else mask_row(action_mask)
    else:
        array = np.asarray(part.pick(observation), part.dtype)
    if array.shape != part.shape and not array.size == 1 == part.size:
        raise ValueError(f"The {part.label} has shape {array.shape}, but the policy needs {part.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"The {part.label} is not finite: {array}")
    return array.reshape(1, *part.shape)
