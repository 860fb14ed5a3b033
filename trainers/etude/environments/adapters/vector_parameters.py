"""Giving parameters to the copies of a vector environment."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from etude.environments import paths, physics
from etude.environments.targets import Attribute, Target, apply_all
from etude.environments.wrapping import owners
from etude.errors import SettingsError

SHARED_VALUES = (
    "So it takes a constant, lessons of constants, or any sampler but adaptive with a resampling_interval."
)

# Gymnasium's batched CartPole holds one number for each of these, and computes as well with an array.
CARTPOLE_ATTRIBUTES = (
    *("length", "masspole", "masscart", "gravity", "force_mag", "tau", "total_mass", "polemass_length"),
    *("x_threshold", "theta_threshold_radians", "max_episode_steps"),
)


class VectorParameters:
    """They go to `set_parameters`, to each copy's own element of an array, or to one value for all."""

    def __init__(self, env: Any, targets: Sequence[Target], arguments: Iterable[str]) -> None:
        copies, base = env.num_envs, env.unwrapped
        self._receivers = owners(env, "set_parameters")
        targets = [target for target in targets if target.parameter.target or not self._receivers]
        self._cartpole = base if targets and physics.gymnasium_class(env) == "CartPoleVectorEnv" else None
        self._written = {target.text for target in targets}
        if self._cartpole and copies > 1:
            for name in self._written.intersection(CARTPOLE_ATTRIBUTES):
                setattr(base, name, np.full(copies, getattr(base, name)))

        self.attributes = attributes = [Attribute.find(target, env, arguments) for target in targets]
        self._own = [it for it in attributes if _has_rows(it.original, copies)]
        self._shared = [it for it in attributes if not any(it is own for own in self._own)]
        for target in (it.target for it in self._shared if copies > 1 and it.target.varies_by_episode):
            raise SettingsError(
                target.message(
                    f"All copies share this one value. {SHARED_VALUES} For a value in each episode, make it "
                    "an array of num_envs, or define set_parameters(values, indices)."
                )
            )
        self.found = [*self._shared, *self._elements(0)]

    def apply(self, values: Mapping[int, Mapping[str, Any]]) -> None:
        """`values` is by copy. The last one's decide what all share."""
        if not (latest := next(reversed(list(values.values())))):
            return
        for index, own in values.items() if self._own else ():
            apply_all(self._elements(index), own)
        self.share(latest)
        for receiver in self._receivers:
            columns = {name: np.array([own[name] for own in values.values()]) for name in latest}
            receiver.set_parameters(columns, np.array(list(values)))

    def share(self, values: Mapping[str, Any]) -> None:
        """Set only what all copies share."""
        apply_all(self._shared, values)
        if self._cartpole:
            physics.refresh_cartpole(self._cartpole, self._written)

    def _elements(self, index: int) -> list[Attribute]:
        step = paths.Step("index", index)
        return [Attribute(it.target, it.owner, (*it.path, step), it.original[index]) for it in self._own]


def _has_rows(value: Any, count: int) -> bool:
    return isinstance(value, np.ndarray) and value.shape[:1] == (count,)
