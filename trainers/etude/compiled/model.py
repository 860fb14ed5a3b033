"""A trainer's networks as JAX sees them: groups of weights, each one flat vector with its own Adam.

Flat vectors make a compiled call cheap to start and the optimizer a single pass. Names and shapes come
back as views whenever a network runs or a checkpoint is written.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from etude.compiled.convolution import convolution
from etude.core.spaces import Array, Observations, Spaces
from etude.errors import SettingsError
from etude.networks.layers import Initializer, Layers, Tensor, Weights
from etude.networks.normalizer import Moments
from etude.settings.behavior import NetworkSettings

log = logging.getLogger(__name__)


class JaxLayers(Layers):
    xp = jnp

    def conv(self, name: str, x: Tensor, channels: int, kernel: int, stride: int, pad: int = 0) -> Tensor:
        return convolution(x, self.weights[name + "/weight"], stride, pad) + self.weights[name + "/bias"]

    def max_pool(self, x: Tensor, kernel: int, stride: int) -> Tensor:
        window, strides = (1, kernel, kernel, 1), (1, stride, stride, 1)
        return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, window, strides, "VALID")

    def activate(self, activation: str, x: Tensor) -> Tensor:
        # The gradient of `maximum` spends extra passes on ties.
        return jax.nn.relu(x) if activation == "relu" else super().activate(activation, x)


class TrainState(NamedTuple):
    weights: Tensor
    mean: Tensor  # Adam's two moments of the gradient
    variance: Tensor
    updates: Tensor

    def apply_gradients(
        self, gradient: Tensor, rate: Tensor, max_norm: Tensor = None, eps: float = 1e-8
    ) -> "TrainState":
        if max_norm is not None:
            gradient = gradient * jnp.minimum(1, max_norm / (jnp.sqrt(gradient @ gradient) + 1e-6))
        moments = optax.ScaleByAdamState(self.updates, self.mean, self.variance)
        direction, moments = optax.scale_by_adam(eps=eps).update(gradient, moments)
        return TrainState(self.weights - rate * direction, moments.mu, moments.nu, moments.count)


TrainStates = dict[str, TrainState]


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


class Model:
    """Creates, names, saves and loads the groups of weights, and the observation normalizer beside them."""

    def __init__(self, spaces: Spaces, seed: int, networks: Sequence[NetworkSettings]) -> None:
        self.packings: dict[str, Packing] = {}
        self.multiplications = 0  # for one observation, in all groups
        self.initial: dict[str, Array] = {}
        self._spaces = spaces
        self._seed = seed
        normalized = any(network.normalize for network in networks)
        parts = enumerate(spaces.observations)
        self._vectors = [index for index, part in parts if normalized and part.kind == "continuous"]
        self.normalizes = bool(self._vectors)
        self._blank = Moments.empty(sum(spaces.observations[index].size for index in self._vectors))

    def add(self, group: str, scheme: str, run: Callable[[Layers, Observations], object]) -> None:
        """Make a group of the weights that `run` uses."""
        given = self.scaling(self._blank)
        layers = Initializer(self._seed, scheme, given)
        run(layers, self._spaces.empty_observations(1))
        created = {name: weight for name, weight in layers.weights.items() if name not in given}
        self.initial |= created
        self.packings[group] = Packing(created)
        self.multiplications += layers.multiplications

    def layers(self, group: str, flat: Tensor, scaling: Weights) -> JaxLayers:
        return JaxLayers({**self.packings[group].unpack(flat), **scaling})

    def scaling(self, moments: Moments) -> dict[str, Array]:
        return moments.weights() if self.normalizes else {}

    def observe(self, moments: Moments, observations: Observations) -> Moments:
        """The normalizer after these observations, [T, N, ...]."""
        if not self.normalizes:
            return moments
        sizes = {index: self._spaces.observations[index].size for index in self._vectors}
        return moments.including(np.hstack([observations[n].reshape(-1, size) for n, size in sizes.items()]))

    def acting(self, group: str, trainables: TrainStates, moments: Moments) -> Weights:
        return self.packings[group].views(trainables[group].weights) | self.scaling(moments)

    def weights(self, trainables: TrainStates, moments: Moments) -> Weights:
        named = self.scaling(moments)
        if self.normalizes:
            named |= {f"normalizer/{name}": np.asarray(value) for name, value in moments.to_data().items()}
        for group, packing in self.packings.items():
            named |= packing.views(trainables[group].weights)
        return named

    def save_optimizers(self, trainables: TrainStates) -> dict[str, Any]:
        return {
            group: {
                "mean": packing.views(trainables[group].mean),
                "variance": packing.views(trainables[group].variance),
                "updates": int(trainables[group].updates),
            }
            for group, packing in self.packings.items()
        }

    def load(self, weights: Weights | None, optimizers: dict[str, Any] | None) -> tuple[TrainStates, Moments]:
        """Trainables from these weights and optimizers, or from new ones."""
        named = self.initial if weights is None else self._fitting(weights)
        zeros = {name: np.zeros_like(weight) for name, weight in self.initial.items()}
        new_adam: dict[str, Any] = {"mean": zeros, "variance": zeros, "updates": 0}
        trainables = {}
        for group, packing in self.packings.items():
            adam = optimizers[group] if optimizers else new_adam
            vectors = (packing.pack(arrays) for arrays in (named, adam["mean"], adam["variance"]))
            trainables[group] = TrainState._make([*vectors, jax.device_put(np.int32(adam["updates"]))])
        if weights is None or not self.normalizes or "normalizer/samples" not in weights:
            return trainables, self._blank
        samples, mean, variance = (weights[f"normalizer/{name}"] for name in ("samples", "mean", "variance"))
        return trainables, Moments(int(samples), mean, variance)

    def _fitting(self, weights: Weights) -> Weights:
        """The given weights. Outside the actor, new ones stand in for those that do not fit."""
        if extra := [name for name in weights if name.startswith("actor/") and name not in self.initial]:
            raise SettingsError(
                f"The saved policy does not fit these settings: they have no place for {extra[0]}. "
                "Use that run's trainer_type and network_settings."
            )
        misfits = [
            name
            for name, new in self.initial.items()
            if name not in weights or weights[name].shape != new.shape
        ]
        for name in misfits:
            if name.startswith("actor/"):
                found = f"has shape {weights[name].shape}" if name in weights else "is missing"
                raise SettingsError(
                    f"The saved policy does not fit these settings: {name} {found}, where "
                    f"{self.initial[name].shape} is needed. Use that run's trainer_type and network_settings."
                )
        if misfits:
            log.warning("These start anew, as the saved ones do not fit: %s.", ", ".join(misfits))
        return {**weights, **{name: self.initial[name] for name in misfits}}


def repeat(update: Callable[[Any, Any], tuple[Any, Tensor]], state: Any, inputs: Any, count: Tensor) -> Any:
    """Scan `update` over the first `count` of the inputs; return the last state and the summed losses.

    Unlike `lax.scan`'s length, `count` can change without compiling again. The last loss is 0 if the final
    state is finite and NaN if not, since a last step can spoil the weights while its own losses look fine.
    """

    def step(index: Tensor, carry: tuple[Any, Tensor]) -> tuple[Any, Tensor]:
        state, losses = compiled(carry[0], jax.tree.map(lambda array: array[index], inputs))
        return state, carry[1] + losses

    compiled = jax.jit(update)  # so that it is traced once, for the shape and for the loop
    first = jax.tree.map(lambda array: array[0], inputs)
    if len(jax.tree.leaves(inputs)[0]) == 1:  # a loop would begin by copying the whole state
        state, totals = update(state, first)
    else:
        _, losses = jax.eval_shape(compiled, state, first)
        state, totals = jax.lax.fori_loop(0, count, step, (state, jnp.zeros(losses.shape)))
    groups = jax.tree.leaves(state, is_leaf=lambda node: isinstance(node, TrainState))
    health = sum(group.weights.sum() * 0 for group in groups if isinstance(group, TrainState))
    return state, jnp.append(totals, health)


def mean_losses(names: Sequence[str], totals: Array, updates: int) -> dict[str, float]:
    """Name the losses that `repeat` summed. Spoiled weights show as a non-finite loss."""
    *sums, health = totals.tolist()
    return {name: total / updates + health for name, total in zip(names, sums, strict=True)}
