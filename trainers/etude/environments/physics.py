"""Values that an environment computes once from others, and that go stale when a parameter changes those."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from etude.environments import paths
from etude.environments.targets import Attribute
from etude.environments.wrapping import Env


def gymnasium_class(env: Env) -> str:
    """The name of the nearest of Gymnasium's own environment classes that `env` derives from, if any."""
    bases = type(env.unwrapped).__mro__
    return next((base.__name__ for base in bases if base.__module__.startswith("gymnasium.envs.")), "")


def refreshers(env: Env, attributes: Sequence[Attribute]) -> list[Callable[[], None]]:
    """What to call each time that `attributes` have been written."""
    found = []
    if attributes and gymnasium_class(env) == "CartPoleEnv":
        found.append(_cartpole(env.unwrapped, {attribute.path[0].key for attribute in attributes}))
    models = {id(model): model for model in map(mujoco_model, attributes) if model is not None}
    return found + [_mujoco(model, attributes) for model in models.values()]


def _cartpole(env: Any, written: set[str]) -> Callable[[], None]:
    def refresh() -> None:
        if "total_mass" not in written:
            env.total_mass = env.masspole + env.masscart
        if "polemass_length" not in written:
            env.polemass_length = env.masspole * env.length

    return refresh


def _mujoco(model: Any, attributes: Sequence[Attribute]) -> Callable[[], None]:
    import mujoco

    mass, inertia = model.body_mass.copy(), model.body_inertia.copy()
    follows_mass = (mass > 0) & ~rows_written(model, "body_inertia", attributes)
    scratch = mujoco.MjData(model)  # mj_setConst overwrites the data that it is given

    def refresh() -> None:
        # A body that keeps its shape has an inertia in proportion to its mass.
        ratio = model.body_mass[follows_mass] / mass[follows_mass]
        model.body_inertia[follows_mass] = inertia[follows_mass] * ratio[:, None]
        mujoco.mj_setConst(model, scratch)

    return refresh


def mujoco_model(attribute: Attribute) -> Any:
    """The MuJoCo model that the attribute's path goes through, or None."""
    holders = (paths.read(attribute.owner, attribute.path[:end]) for end in range(1, len(attribute.path)))
    return next(filter(paths.is_mujoco_model, holders), None)


def rows_written(model: Any, field: str, attributes: Sequence[Attribute]) -> np.ndarray:
    """Which rows of a model's 2-D array the attributes reach, by index or by name: mark them, and look."""
    marked = np.zeros(len(getattr(model, field)), bool)
    for attribute in attributes:
        if mujoco_model(attribute) is model and np.asarray(attribute.original).dtype.kind == "f":
            current = np.array(attribute.read())[()]
            attribute.write(current * np.nan)
            marked |= np.isnan(getattr(model, field)).any(axis=1)
            attribute.write(current)
    return marked
