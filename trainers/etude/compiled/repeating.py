"""Many gradient steps in one compiled call."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from etude.compiled.model import Metrics, Model
from etude.networks.layers import Tensor, Weights

_MULTIPLICATIONS_PER_CALL = 3_000_000_000  # a fraction of a second, after which signals are handled
_GATHERED_PER_CALL = 2**24  # which bounds the memory of a call's batches
_MOST_UPDATES_PER_CALL = 1024


def updates_per_call(multiplications: int, gathered: int = 0) -> int:
    """Both are for one update. `gathered` counts the observations' numbers that are copied for it."""
    limits = _MULTIPLICATIONS_PER_CALL // multiplications, _GATHERED_PER_CALL // max(1, gathered)
    return max(1, min(_MOST_UPDATES_PER_CALL, *limits))


def by_update(batches: Any, updates: int) -> Any:
    """[updates * rows, ...] -> [updates, rows, ...], as `repeat` takes them."""
    return jax.tree.map(lambda x: x.reshape(updates, len(x) // updates, *x.shape[1:]), batches)


def repeat(
    update: Callable[[Model, Any], tuple[Model, Metrics]],
    names: Sequence[str],
    model: Model,
    normalizer: Weights,
    inputs: Any,
    count: Tensor,
    stops: Callable[[Metrics], Tensor] | None = None,
) -> tuple[Model, Tensor]:
    """Scan `update` over the first `count` inputs. Return the model, and totals for `mean_metrics`.

    Unlike `lax.scan`'s length, `count` can change without compiling again. An update whose metrics `stops`
    objects to is undone, and is the last.

    The totals are the sums of the named metrics, the updates tried, and whether they were stopped. Then comes
    0 if the weights are finite and NaN if not, since a last step can spoil them while its losses look fine.
    """

    def once(model: Model, batch: Any) -> tuple[Model, Tensor]:
        after, metrics = update(model.normalized_by(normalizer), batch)
        if all(it.weights is model.states[name].weights for name, it in after.states.items()):
            raise ValueError(
                "update returns the model that it was given. Return the one that minimize gives."
            )
        for name in names:
            if name not in metrics or jnp.ndim(metrics[name]):
                found = f"has shape {jnp.shape(metrics[name])}" if name in metrics else "is missing"
                raise ValueError(
                    f"update must return one number for each of metric_names, and {name!r} {found}."
                )
        after, stopped = after.normalized_by({}), stops(metrics) if stops else False
        if stops:
            after = jax.tree.map(lambda old, new: jnp.where(stopped, old, new), model, after)
        return after, jnp.stack([*(metrics[name] for name in names), 1, stopped], dtype=jnp.float32)

    def goes_on(carry: tuple[Tensor, Model, Tensor]) -> Tensor:
        return (carry[0] < count) & (carry[2][-1] == 0)

    def step(carry: tuple[Tensor, Model, Tensor]) -> tuple[Tensor, Model, Tensor]:
        index, model, sums = carry
        model, metrics = once(model, jax.tree.map(lambda array: array[index], inputs))
        return index + 1, model, sums + metrics

    if len(jax.tree.leaves(inputs)[0]) == 1:  # a loop would begin by copying the whole model
        model, sums = once(model, jax.tree.map(lambda array: array[0], inputs))
    else:
        _, model, sums = jax.lax.while_loop(goes_on, step, (0, model, jnp.zeros(len(names) + 2)))
    return model, jnp.append(sums, sum(state.weights.sum() * 0 for state in model.states.values()))


def has_stopped(totals: Tensor) -> bool:
    """It waits for the call of `repeat` that gives them."""
    return bool(np.asarray(totals.block_until_ready())[-2])


def mean_metrics(names: Sequence[str], calls: Sequence[Tensor]) -> dict[str, float]:
    """Name the metrics that calls of `repeat` summed. Spoiled weights show as non-finite ones."""
    first, *later = [np.asarray(call).tolist() for call in calls]
    *sums, updates, _, health = map(sum, zip(first, *later, strict=True)) if later else first
    return {name: total / updates + health for name, total in zip(names, sums, strict=True)}
