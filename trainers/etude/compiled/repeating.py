"""Many gradient steps in one compiled call."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from etude.compiled.model import Metrics, Model
from etude.networks.layers import Tensor, Weights

_MULTIPLICATIONS_PER_CALL = 3_000_000_000  # a fraction of a second, after which signals are handled
_MOST_UPDATES_PER_CALL = 1024


def updates_per_call(multiplications: int) -> int:
    return max(1, min(_MOST_UPDATES_PER_CALL, _MULTIPLICATIONS_PER_CALL // multiplications))


def repeat(
    update: Callable[[Model, Any], tuple[Model, Metrics]],
    names: Sequence[str],
    model: Model,
    normalizer: Weights,
    inputs: Any,
    count: Tensor,
) -> tuple[Model, Tensor]:
    """Scan `update` over the first `count` inputs. Return the model, and the sums of the named metrics.

    Unlike `lax.scan`'s length, `count` can change without compiling again. After the sums comes 0 if the
    weights are finite and NaN if not, since a last step can spoil them while its own losses look fine.
    """

    def once(model: Model, batch: Any) -> tuple[Model, Tensor]:
        model, metrics = update(model.normalized_by(normalizer), batch)
        return model.normalized_by({}), jnp.stack([metrics[name] for name in names])

    def step(index: Tensor, carry: tuple[Model, Tensor]) -> tuple[Model, Tensor]:
        model, metrics = once(carry[0], jax.tree.map(lambda array: array[index], inputs))
        return model, carry[1] + metrics

    if len(jax.tree.leaves(inputs)[0]) == 1:  # a loop would begin by copying the whole model
        model, sums = once(model, jax.tree.map(lambda array: array[0], inputs))
    else:
        model, sums = jax.lax.fori_loop(0, count, step, (model, jnp.zeros(len(names))))
    return model, jnp.append(sums, sum(state.weights.sum() * 0 for state in model.states.values()))


def mean_metrics(names: Sequence[str], calls: Sequence[Tensor], updates: int) -> dict[str, float]:
    """Name the metrics that calls of `repeat` summed. Spoiled weights show as non-finite ones."""
    first, *later = [np.asarray(call).tolist() for call in calls]
    *sums, health = map(sum, zip(first, *later, strict=True)) if later else first
    return {name: total / updates + health for name, total in zip(names, sums, strict=True)}
