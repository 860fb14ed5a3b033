"""Creating, naming, saving and loading a model's weights, and the observation normalizer beside them."""

import logging
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from etude.compiled.model import Model, Packing, TrainState
from etude.core.spaces import Array, Observations, Spaces
from etude.errors import SettingsError
from etude.networks.initializer import Initializer
from etude.networks.layers import Layers, Weights
from etude.networks.normalizer import Moments
from etude.settings.behavior import NetworkSettings

log = logging.getLogger(__name__)


class Network(NamedTuple):
    """Weights that one optimizer trains."""

    run: Callable[[Layers, Observations], object]  # each of its layers once, which creates them
    settings: NetworkSettings
    has_target: bool = False


class Architecture:
    """Making one computes nothing in JAX."""

    def __init__(self, networks: Mapping[str, Network], spaces: Spaces, seed: int) -> None:
        normalized = any(network.settings.normalize for network in networks.values())
        self._vectors = {
            index: leaf.size
            for index, leaf in enumerate(spaces.observations)
            if normalized and leaf.kind == "continuous"
        }
        self._blank = Moments.empty(sum(self._vectors.values()))
        self._targets = [name for name, network in networks.items() if network.has_target]
        self._initial: dict[str, Array] = {}
        self._packings: dict[str, Packing] = {}
        self.multiplications = 0  # for one observation, in all networks
        given = self.normalizer(self._blank)
        for name, network in networks.items():
            layers = Initializer(seed, network.settings.weight_init, given)
            with np.errstate(all="ignore"):  # zeros need not be a possible observation
                network.run(layers, spaces.blank_observations())
            created = {key: weight for key, weight in layers.weights.items() if key not in given}
            if twice := created.keys() & self._initial.keys():
                raise ValueError(
                    f"networks has the weights {min(twice)!r} in {name!r} and in an earlier one. Rename them."
                )
            if not created:
                raise ValueError(f"networks has {name!r}, which runs no layer.")
            self._initial |= created
            self._packings[name] = Packing(created)
            self.multiplications += layers.multiplications
        self.acting_network = next(iter(networks))

    def normalizer(self, moments: Moments) -> dict[str, Array]:
        return moments.weights() if self._vectors else {}

    def observe(self, moments: Moments, observations: Observations) -> Moments:
        """The moments after these observations, which may have any leading axes."""
        if not (self._vectors and len(observations[0])):
            return moments
        vectors = [observations[index].reshape(-1, size) for index, size in self._vectors.items()]
        return moments.including(np.hstack(vectors))

    def acting(self, model: Model, moments: Moments) -> Weights:
        """The weights of the first network, which holds the actor's."""
        views = self._packings[self.acting_network].views(model.states[self.acting_network].weights)
        return views | self.normalizer(moments)

    def weights(self, model: Model, moments: Moments) -> Weights:
        named = self.normalizer(moments)
        if self._vectors:
            named |= {f"normalizer/{name}": np.asarray(value) for name, value in moments.to_data().items()}
        for name, packing in self._packings.items():
            named |= packing.views(model.states[name].weights)
        return named

    def save(self, model: Model) -> dict[str, Any]:
        """What `weights` leaves out."""
        optimizers = {name: self.save_adam(name, model.states[name]) for name in self._packings}
        targets = (self._packings[name].views(flat) for name, flat in model.targets.items())
        return {"optimizers": optimizers, "target": {key: it for own in targets for key, it in own.items()}}

    def load(self, weights: Weights | None, saved: Mapping[str, Any] | None) -> tuple[Model, Moments]:
        """A model with these weights and what `save` gave, or with new ones."""
        named = self._initial if weights is None else self._fitting(weights, bool(saved))
        states = {
            name: self.load_adam(name, saved["optimizers"][name] if saved else None)._replace(
                weights=packing.pack(named)
            )
            for name, packing in self._packings.items()
        }
        targets = {
            name: self._packings[name].pack(saved["target"]) if saved else states[name].weights
            for name in self._targets
        }
        model = Model(states, targets, {}, tuple(self._packings.items()))
        if weights is None or not self._vectors or "normalizer/samples" not in weights:
            return model, self._blank
        return model, Moments.from_data({key.removeprefix("normalizer/"): it for key, it in weights.items()})

    def save_adam(self, name: str, state: TrainState) -> dict[str, Any]:
        views = self._packings[name].views
        return {"mean": views(state.mean), "variance": views(state.variance), "updates": int(state.updates)}

    def load_adam(self, name: str, saved: Mapping[str, Any] | None) -> TrainState:
        """An optimizer of this network, with no weights: the saved one, or a new one."""
        packing = self._packings[name]
        zeros = {key: np.zeros(shape, np.float32) for key, shape in packing.shapes.items()}
        adam = saved or {"mean": zeros, "variance": zeros, "updates": 0}
        updates = jax.device_put(np.int32(adam["updates"]))
        return TrainState(None, packing.pack(adam["mean"]), packing.pack(adam["variance"]), updates)

    def _fitting(self, weights: Weights, resumes: bool) -> Weights:
        """The given weights. In a new run, new ones stand in for those outside the actor that do not fit."""
        if extra := [name for name in weights if name.startswith("actor/") and name not in self._initial]:
            raise _misfit(f"they have no place for {extra[0]}")
        misfits = [
            name
            for name, new in self._initial.items()
            if name not in weights or weights[name].shape != new.shape
        ]
        for name in misfits:
            if resumes or name.startswith("actor/"):
                found = f"has shape {weights[name].shape}" if name in weights else "is missing"
                raise _misfit(f"{name} {found}, where {self._initial[name].shape} is needed")
        if misfits:
            log.warning("These start anew, as the saved ones do not fit: %s.", ", ".join(misfits))
        return {**weights, **{name: self._initial[name] for name in misfits}}


def _misfit(reason: str) -> SettingsError:
    return SettingsError(
        f"The saved policy does not fit these settings: {reason}. "
        "Use that run's trainer_type, network_settings and, for DQN, dueling."
    )
