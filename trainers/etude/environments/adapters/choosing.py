"""Which adapter an environment needs, and the settings that its kind cannot follow."""

from collections.abc import Sequence
from typing import Any

import gymnasium

from etude.environments.adapters import Adapter
from etude.environments.adapters.vector import VectorAdapter
from etude.environments.adapters.vector_parameters import SHARED_VALUES
from etude.environments.constructors import Constructor
from etude.environments.kinds import backend_of
from etude.environments.targets import Target
from etude.errors import SettingsError

VECTORIZED, COMPILED = ("vector", "envpool"), ("gymnax", "jax")


def check_kind(constructor: Constructor, made: Any, wrappers: Sequence[Constructor]) -> None:
    """Refuse what is not of the backend that was asked for, or cannot take these wrappers."""
    name, backend = constructor.name, backend_of(made)
    if constructor.backend not in ("auto", backend):
        raise SettingsError(
            f"env_settings.backend is {constructor.backend}, but {name} is for the {backend} backend. "
            "Remove the setting, or name another environment."
        )
    for wrapper in wrappers:
        if backend in COMPILED:
            raise SettingsError(
                f"The {backend} backend takes no wrappers, such as {wrapper.name}, since its steps are "
                "compiled. Wrap the environment in a class or factory of your own."
            )
        is_for_one = isinstance(wrapper.factory, type) and issubclass(wrapper.factory, gymnasium.Wrapper)
        if backend in VECTORIZED and is_for_one:
            raise SettingsError(
                f"{wrapper.name} wraps one environment, and the {backend} backend has a batch. "
                "Use a VectorWrapper, such as those in gymnasium.wrappers.vector."
            )


def adapted(
    constructor: Constructor, made: Any, targets: Sequence[Target], limit: int | None
) -> Adapter | None:
    """None for a Gymnasium environment or a game, which need none."""
    if (backend := backend_of(made)) not in (*VECTORIZED, *COMPILED):
        return None
    for target in targets:
        if problem := _refusal(backend, target):
            raise SettingsError(target.message(problem))
    attributes = [target for target in targets if target.kind == "attribute"]
    if backend in VECTORIZED:
        return VectorAdapter(constructor, backend, made, attributes, limit)

    from etude.environments.adapters.gymnax import GymnaxForm
    from etude.environments.adapters.jax import JaxAdapter, PlainForm

    form = GymnaxForm(made, limit) if backend == "gymnax" else PlainForm(constructor.name, made, limit)
    return JaxAdapter(constructor.name, backend, form, attributes)


def _refusal(backend: str, target: Target) -> str | None:
    if target.kind == "options":
        return f"The {backend} backend has no reset options for single episodes."
    if target.kind == "attribute":
        name = f"Use `target: kwargs.{target.text}`, if the task has that option."
        return f"An EnvPool task has no attributes to set. {name}" if backend == "envpool" else None
    if backend in COMPILED and any(it != target.examples()[0] for it in target.examples()):
        return (
            f"The {backend} backend compiles the environment once, so a constructor argument cannot change. "
            "Name a field of its parameters."
        )
    if target.varies_by_episode:
        return f"All copies share one constructor. {SHARED_VALUES}"
    return None
