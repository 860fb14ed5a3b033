"""Truncated quantile critics (Kuznetsov et al. 2020): SAC, with critics that give quantiles of the return.

Dropping the highest of all their quantiles curbs overestimation more finely than taking the lowest critic.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import optax

from etude.algorithms.sac import SAC, soft_targets
from etude.core.spaces import Spaces
from etude.learning.algorithm import Transitions
from etude.networks.layers import Tensor
from etude.settings.behavior import BehaviorSettings
from etude.settings.hyperparameters import SACHyperparameters, TQCHyperparameters


def truncated(quantiles: Sequence[Tensor], dropped: int) -> Tensor:
    """All critics' quantiles, [..., quantiles] each, without the highest `dropped` for each critic."""
    pooled = jnp.concatenate(quantiles, -1)
    return -jax.lax.top_k(-pooled, pooled.shape[-1] - dropped * len(quantiles))[0]


def quantile_loss(quantiles: Tensor, targets: Tensor) -> Tensor:
    """The Huber quantile loss over all pairs: [batch, signals, their own number] -> [batch, signals]."""
    fractions = (jnp.arange(quantiles.shape[-1]) + 0.5) / quantiles.shape[-1]
    errors = targets[..., :, None] - quantiles[..., None, :]
    losses = jnp.abs(fractions - (errors < 0)) * optax.huber_loss(errors)
    return losses.mean((-2, -1))


class TQC(SAC):
    def __init__(self, settings: BehaviorSettings, spaces: Spaces) -> None:
        hyper = settings.hyperparameters
        assert isinstance(hyper, TQCHyperparameters)
        super().__init__(settings, spaces, (hyper.n_quantiles,))
        self._dropped = hyper.top_quantiles_to_drop

    def value(self, qs: Sequence[Tensor]) -> Tensor:
        """The actor follows the mean of all quantiles: the targets have already been truncated."""
        return jnp.concatenate(qs, -1).mean(-1)

    def targets(self, batch: Transitions, next_qs: Sequence[Tensor], bonus: Tensor) -> Tensor:
        returns, discounts = batch.returns[..., None], batch.discounts[..., None]
        return soft_targets(returns, discounts, truncated(next_qs, self._dropped), bonus)

    def critic_loss(self, q: Tensor, targets: Tensor, hyper: SACHyperparameters) -> Tensor:
        return quantile_loss(q, targets)
