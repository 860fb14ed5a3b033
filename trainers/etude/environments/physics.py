"""Values that an environment computes once from others, and that go stale when a parameter changes those."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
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
        found.append(partial(refresh_cartpole, env.unwrapped, {it.path[0].key for it in attributes}))
    models = {id(model): model for model in map(mujoco_model, attributes) if model is not None}
    return found + [_mujoco(model, attributes) for model in models.values()]


def cartpole_derived(cartpole: Any, written: Collection[str]) -> dict[str, Any]:
    """The values that follow from its others, but for any that a parameter sets."""
    derived = {
        "total_mass": cartpole.masspole + cartpole.masscart,
        "polemass_length": cartpole.masspole * cartpole.length,
    }
    return {name: value for name, value in derived.items() if name not in written}


def refresh_cartpole(cartpole: Any, written: Collection[str]) -> None:
    vars(cartpole).update(cartpole_derived(cartpole, written))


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
