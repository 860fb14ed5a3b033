"""Log-probabilities and entropies of actions. The first axis is the batch."""

import math

import jax
import jax.numpy as jnp

from etude.core.spaces import Spaces
from etude.learning.actions import branch_log_probs, select
from etude.networks.actor import PolicyOutput
from etude.networks.layers import Tensor

_HALF_LOG_2_PI = 0.5 * math.log(2 * math.pi)


def gaussian_log_prob(noise: Tensor, log_std: Tensor) -> Tensor:
    """Of `mean + exp(log_std) * noise`, over all its values: [batch, size] -> [batch]."""
    return (-0.5 * noise**2 - log_std - _HALF_LOG_2_PI).sum(-1)


def squashed_log_prob(mean: Tensor, log_std: Tensor, noise: Tensor, squashed: Tensor) -> Tensor:
    """The same after tanh of the `squashed` columns (Haarnoja et al. 2018, appendix C)."""
    x = mean + jnp.exp(log_std) * noise
    log_slope = 2 * (math.log(2) - x - jax.nn.softplus(-2 * x))  # log(1 - tanh(x)**2), finite for any x
    return gaussian_log_prob(noise, log_std) - (log_slope * squashed).sum(-1)


def entropy(log_probs: Tensor) -> Tensor:
    return -(jnp.exp(log_probs) * log_probs).sum(-1)


def log_prob_and_entropy(spaces: Spaces, output: PolicyOutput, actions: Tensor) -> tuple[Tensor, Tensor]:
    """Both of the whole action, whose parts are independent: [batch] each."""
    mean, log_std, logits = output
    log_prob = total_entropy = jnp.zeros(len(actions))
    if mean is not None:
        log_prob += gaussian_log_prob((actions[:, : spaces.continuous] - mean) * jnp.exp(-log_std), log_std)
        total_entropy += (log_std + _HALF_LOG_2_PI + 0.5).sum(-1)
    for column, log_probs in enumerate(branch_log_probs(spaces, logits), spaces.continuous):
        log_prob += select(log_probs, actions[:, column])
        total_entropy += entropy(log_probs)
    return log_prob, total_entropy
