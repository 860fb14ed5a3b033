"""From rewards to learning targets. Time is the first axis."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from etude.core.spaces import Array
from etude.networks.layers import Tensor
from etude.networks.normalizer import Moments
from etude.settings.behavior import ExtrinsicSignal

_NORMALIZED_REWARD_LIMIT = 10.0


def generalized_advantages(
    rewards: Tensor, values: Tensor, next_values: Tensor, discounts: Tensor, cuts: Tensor, lambd: Tensor
) -> Tensor:
    """GAE (Schulman et al. 2016). All but `lambd` are [T, ...].

    `next_values[t]` is the value of what step t led to. `discounts[t]` is gamma, or 0 where the episode
    terminated. `cuts[t]` says that step t + 1 does not continue step t: a time limit cuts and yet bootstraps.
    """

    def back(later: Tensor, step: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        error, carried = step
        advantage = error + carried * later
        return advantage, advantage

    errors = rewards + discounts * next_values - values
    carried = jnp.where(cuts, 0, discounts * lambd)
    return jax.lax.scan(back, jnp.zeros_like(errors[0]), (errors, carried), reverse=True)[1]


def explained_variance(values: Tensor, returns: Tensor, valid: Tensor | None = None) -> Tensor:
    """1 for perfect values, and 0 for a constant guess or where the returns do not vary."""
    error, spread = (jnp.var(x, where=valid) for x in (returns - values, returns))
    return jnp.where(spread > 0, 1 - error / spread, 0)


def n_step_returns(rewards: Array, terminated: Array, cuts: Array, gamma: float) -> tuple[Array, Array]:
    """Sum up to n rewards, stopping after the first cut or termination. The arguments are [n, ...].

    Returns the discounted sum, and the discount for the value of where it stopped.
    """
    if len(rewards) == 1:
        return rewards[0].astype(np.float32, copy=False), ~terminated[0] * np.float32(gamma)
    total, discount = rewards[0], np.where(terminated[0], 0, gamma)
    going = True
    for t in range(1, len(rewards)):
        going &= ~(cuts[t - 1] | terminated[t - 1])
        total = total + np.where(going, discount * rewards[t], 0)
        discount = np.where(going, np.where(terminated[t], 0, discount * gamma), discount)
    return total.astype(np.float32, copy=False), discount.astype(np.float32)


def clipped(signal: ExtrinsicSignal, rewards: Array) -> Array:
    return rewards if signal.clip is None else np.clip(rewards, -signal.clip, signal.clip)


class RewardScale(NamedTuple):
    """Divides rewards by the deviation of their discounted sum (Engstrom et al. 2020, appendix A.2)."""

    moments: Moments
    sums: Array  # [lanes]: each one's discounted sum so far

    def including(
        self, rewards: Array, first: Array, gamma: float, valid: Array | None = None
    ) -> "RewardScale":
        """After these rewards, [T, lanes]; `first` marks the steps that begin an episode."""
        sums, latest, carried = np.empty_like(rewards), self.sums, np.where(first, 0, gamma)
        if valid is not None:
            carried = np.where(valid, carried, 1)  # padding has no reward
        for t in range(len(rewards)):
            sums[t] = latest = latest * carried[t] + rewards[t]
        return RewardScale(self.moments.including(sums.ravel() if valid is None else sums[valid]), latest)

    def apply(self, rewards: Array) -> Array:
        return np.clip(rewards / self.moments.deviation, -_NORMALIZED_REWARD_LIMIT, _NORMALIZED_REWARD_LIMIT)
