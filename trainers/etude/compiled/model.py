"""An algorithm's networks as JAX sees them: each one flat vector of weights, with its own Adam.

Flat vectors make a compiled call cheap to start and the optimizer a single pass. Names and shapes come
back as views whenever a network runs or a checkpoint is written.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from etude.compiled.layers import JaxLayers
from etude.core.spaces import Array
from etude.networks.layers import Layers, Tensor, Weights

Metrics = dict[str, Tensor]

_LARGEST_NORM = 2e19  # beyond this its square overflows, although the gradient and the step are finite


class TrainState(NamedTuple):
    weights: Tensor
    mean: Tensor  # Adam's two moments of the gradient
    variance: Tensor
    updates: Tensor

    def apply_gradients(self, gradient: Tensor, rate: Tensor, eps: float = 1e-8) -> "TrainState":
        moments = optax.ScaleByAdamState(self.updates, self.mean, self.variance)
        direction, moments = optax.scale_by_adam(eps=eps).update(gradient, moments)
        return TrainState(self.weights - rate * direction, moments.mu, moments.nu, moments.count)


class Packing:
    """Where each named weight lies in a flat vector."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self.shapes = {name: weight.shape for name, weight in weights.items()}
        self._ends = list(accumulate(weight.size for weight in weights.values()))
        self._places = list(zip(self.shapes.items(), [0, *self._ends], self._ends, strict=False))

    def pack(self, weights: Weights) -> Tensor:
        return jax.device_put(np.concatenate([np.ravel(weights[name]) for name in self.shapes]))

    def unpack(self, flat: Tensor) -> dict[str, Tensor]:
        """Inside a compiled call. The gradient of a split is one concatenation; that of slices is not."""
        pieces = zip(self.shapes.items(), jnp.split(flat, self._ends[:-1]), strict=True)
        return {name: piece.reshape(shape) for (name, shape), piece in pieces}

    def views(self, flat: Tensor) -> dict[str, Array]:
        array = np.asarray(flat)
        return {name: array[start:end].reshape(shape) for (name, shape), start, end in self._places}


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Model:
    """The networks by name. It is a pytree, and each change gives a new one."""

    states: dict[str, TrainState]
    targets: dict[str, Tensor]  # the delayed copies of some networks' weights
    normalizer: Weights
    packings: tuple[tuple[str, Packing], ...] = field(metadata={"static": True})
    # While an update is traced: a further loss of the first network, which its `minimize` adds.
    auxiliary: Callable[[Layers], Tensor] | None = field(default=None, metadata={"static": True})

    @property
    def acting_network(self) -> str:
        """The first, which holds the actor. `states` cannot tell, since JAX sorts a dict's keys."""
        return self.packings[0][0]

    def online(self, name: str) -> JaxLayers:
        return self._layers(name, self.states[name].weights)

    def target(self, name: str) -> JaxLayers:
        if name not in self.targets:
            raise ValueError(f"There is no network {name!r} with has_target=True.")
        return self._layers(name, self.targets[name])

    def updates(self, name: str) -> Tensor:
        """How many gradient steps this network has taken in the whole run."""
        return self.states[name].updates

    def minimize(
        self,
        name: str,
        loss: Callable[[Any], tuple[Tensor, Metrics]],
        learning_rate: Tensor,
        max_grad_norm: Tensor = None,
        adam_epsilon: float = 1e-8,
    ) -> tuple["Model", Metrics]:
        """One step of Adam on this network, and what `loss` gave beside its value, with the `grad_norm`."""
        state, auxiliary = self.states[name], self.auxiliary if name == self.acting_network else None

        def total(flat: Tensor) -> tuple[Tensor, Metrics]:
            found = loss(layers := self._layers(name, flat))
            if not (isinstance(found, tuple) and len(found) == 2 and isinstance(found[1], dict)):
                raise TypeError(
                    "A function to minimize returns the loss and a dict of metrics, which may be empty."
                )
            return (found[0] + auxiliary(layers), found[1]) if auxiliary else found

        gradient, metrics = jax.grad(total, has_aux=True)(state.weights)
        norm = jnp.sqrt(gradient @ gradient)
        if max_grad_norm is not None:
            gradient = gradient * jnp.minimum(1, max_grad_norm / (norm + 1e-6))
        state = state.apply_gradients(gradient, learning_rate, adam_epsilon)
        return self.with_state(name, state), metrics | {"grad_norm": jnp.minimum(norm, _LARGEST_NORM)}

    def assign(self, name: str, values: Weights) -> "Model":
        """With these of a network's weights replaced."""
        state = self.states[name]
        named = dict(self.packings)[name].unpack(state.weights) | dict(values)
        flat = jnp.concatenate([jnp.ravel(weight) for weight in named.values()])
        return self.with_state(name, state._replace(weights=flat))

    def with_state(self, name: str, state: TrainState) -> "Model":
        return replace(self, states=self.states | {name: state})

    def update_target(self, name: str, tau: Tensor = None) -> "Model":
        """Move the target a fraction `tau` of the way to the online network or, with none, copy that."""
        online, target = self.states[name].weights, self.targets[name]
        moved = online if tau is None else target + tau * (online - target)
        return replace(self, targets=self.targets | {name: moved})

    def normalized_by(self, normalizer: Weights) -> "Model":
        return replace(self, normalizer=normalizer)

    def _layers(self, name: str, flat: Tensor) -> JaxLayers:
        return JaxLayers({**dict(self.packings)[name].unpack(flat), **self.normalizer})
