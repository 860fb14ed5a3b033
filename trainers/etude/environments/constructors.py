"""From the name of an environment or wrapper to an instance, or to a clear refusal."""

import copy
import inspect
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

import gymnasium
from gymnasium.envs.registration import EnvSpec, find_highest_version, load_env_creator, parse_env_id
from gymnasium.vector import VectorEnv

from etude.environments.kinds import backend_of
from etude.environments.registry import registered_game
from etude.environments.wrapping import Env, with_time_limit
from etude.errors import EtudeError, SettingsError, missing_extra, user_traceback
from etude.host.builds import SUFFIXES, find_build
from etude.host.imports import import_extra, import_source, make_importable, resolve
from etude.text.messages import did_you_mean

_EXTRAS = ("box2d", "mujoco")
_GAME_FAMILIES = ("atari", "butterfly", "classic", "mpe", "sisl")
_OWN_IDS = {  # backends with a registry: what gives the maker of an id's copies, and its arguments
    "envpool": "etude.environments.adapters.envpool:registered",
    "gymnax": "etude.environments.adapters.gymnax:registered",
}


class Constructor(NamedTuple):
    name: str
    make: Callable[..., Any]
    arguments: dict[str, Any]  # those it names, each with its default or `inspect.Parameter.empty`
    factory: Any = None  # the class or function that `make` calls
    backend: str = "auto"  # that the settings ask for
    copies: int = 1  # that a batched environment must have

    def build(self, *args: Any, **kwargs: Any) -> Env:
        try:
            # Copied, so that no two instances share a list or dict that a parameter then changes.
            env = self.make(*args, **copy.deepcopy(kwargs))
        except EtudeError:
            raise
        except Exception as error:
            for key in kwargs:
                if isinstance(error, TypeError) and f"unexpected keyword argument {key!r}" in str(error):
                    known = f" It takes: {', '.join(self.arguments) or 'none'}."
                    hint = did_you_mean(key, self.arguments) or known
                    raise SettingsError(f"{self.name} takes no argument {key!r}.{hint}") from error
            given = f" with {kwargs}" if kwargs else ""
            raise SettingsError(f"Making {self.name}{given} failed:\n{user_traceback(error)}") from error
        if backend_of(env) is None:
            raise SettingsError(
                f"{self.name} made a {type(env).__name__}, which is not a gymnasium.Env or a PettingZoo "
                "game, nor a VectorEnv or a JAX environment."
            )
        return cast(Env, env)


def wrapper_constructor(reference: str, import_paths: Sequence[str]) -> Constructor:
    factory = _callable(reference, import_paths)
    return Constructor(reference, factory, dict(list(_arguments(factory).items())[1:]), factory)


def env_constructor(
    name: str,
    import_paths: Sequence[str],
    hands_on_limit: bool = False,
    backend: str = "auto",
    copies: int = 1,
) -> Constructor:
    """For an id, `module:Id-v0` or a reference. What it makes also takes `max_episode_steps`.

    That sets a TimeLimit. With `hands_on_limit`, a class or function that names the argument gets it too.
    """
    make_importable(import_paths)
    source, _, env_id = name.rpartition(":")
    if backend == "unity" or name.rstrip("/\\").endswith(SUFFIXES):
        raise _unity_build(name)
    if backend in _OWN_IDS and not source:
        make, arguments = pkgutil.resolve_name(_OWN_IDS[backend])(env_id, copies)
        return Constructor(name, make, arguments, None, backend, copies)
    if env_id.startswith("ALE/") and not source:
        import_extra("ale_py", "atari", env_id)
    module = import_source(source, import_paths) if source else None
    spec = _registered(env_id)
    defaults: dict[str, Any]
    is_name = all(part.isidentifier() for part in env_id.split("."))
    if module and is_name and (spec is None or hasattr(module, env_id)):
        factory = _callable(name, import_paths)
        make, defaults = partial(_from_factory, factory, backend, copies), {}
    elif backend == "pettingzoo" and spec is None:
        game, factory, defaults = registered_game(env_id)
        make = partial(_from_factory, game, backend, copies)
    elif spec is None:
        raise _unknown_id(env_id)
    elif backend == "vector" or spec.entry_point is None:
        factory = _entry_point(spec, _vector_entry_point(spec))
        make, defaults = partial(_from_vector_spec, spec, copies), spec.kwargs
    else:
        factory, make, defaults = _entry_point(spec, spec.entry_point), partial(_from_spec, spec), spec.kwargs
    arguments = _arguments(factory)
    hands_on_limit &= "max_episode_steps" in arguments
    return Constructor(name, partial(make, hands_on_limit), arguments | defaults, factory, backend, copies)


def _from_spec(spec: EnvSpec, hands_on_limit: bool, /, **kwargs: Any) -> Any:
    if hands_on_limit and "max_episode_steps" in kwargs:
        spec = replace(spec, kwargs=spec.kwargs | {"max_episode_steps": kwargs["max_episode_steps"]})
    return gymnasium.make(spec, **{"disable_env_checker": True, **kwargs})


def _from_vector_spec(spec: EnvSpec, copies: int, hands_on_limit: bool, /, **kwargs: Any) -> Any:
    if spec.namespace == "ALE":  # results hold the game's score; `extrinsic.clip` clips what is learned from
        kwargs = {"reward_clipping": False, **kwargs}
    return gymnasium.make_vec(spec, copies, "vector_entry_point", **kwargs)


def _vector_entry_point(spec: EnvSpec) -> Any:
    if spec.vector_entry_point is None:
        raise SettingsError(
            f"{spec.id} has no vector entry point, which the vector backend needs. Without that backend, "
            "num_envs copies of it step one after another."
        )
    if spec.namespace == "phys2d":
        raise SettingsError(
            f"When one copy of the batched {spec.id} resets, the others lose a step and are paid for it. "
            "Train it without the vector backend, or use gymnax's version."
        )
    return spec.vector_entry_point


def _from_factory(
    factory: Callable[..., Any], backend: str, copies: int, hands_on_limit: bool, /, **kwargs: Any
) -> Any:
    given, arguments = dict(kwargs), _arguments(factory)
    limit = (kwargs.get if hands_on_limit else kwargs.pop)("max_episode_steps", None)
    needs_copies = arguments.get("num_envs") is inspect.Parameter.empty and "num_envs" not in kwargs
    if backend != "vector" and not needs_copies:
        env = factory(**kwargs)
        if not isinstance(env, VectorEnv):
            return with_time_limit(env, limit) if limit and isinstance(env, gymnasium.Env) else env
        env.close()
    try:
        return factory(**given | {"num_envs": copies})  # it resets itself, so only it can keep a time limit
    except TypeError as error:
        if "unexpected keyword argument 'num_envs'" not in str(error):
            raise
        raise SettingsError(
            f"For the vector backend, a class or factory must take num_envs, its size: {error}."
        ) from None


def _callable(reference: str, import_paths: Sequence[str]) -> Callable[..., Any]:
    found: Callable[..., Any] = resolve(reference, import_paths)
    if not callable(found):
        raise SettingsError(f"{reference} is a {type(found).__name__}. Name a class or a function instead.")
    return found


def _arguments(factory: Any) -> dict[str, Any]:
    try:
        parameters: Mapping[str, inspect.Parameter] = inspect.signature(factory).parameters
    except (TypeError, ValueError):  # written in C
        return {}
    return {
        name: parameter.default
        for name, parameter in parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }


def _registered(env_id: str) -> EnvSpec | None:
    """As in `gymnasium.make`, an id with no version means the newest."""
    try:
        namespace, name, version = parse_env_id(env_id)
    except gymnasium.error.Error:
        return None
    if version is None and env_id not in gymnasium.registry:
        env_id = f"{env_id}-v{find_highest_version(namespace, name)}"
    return gymnasium.registry.get(env_id)


def _entry_point(spec: EnvSpec, entry_point: Any) -> Any:
    if not isinstance(entry_point, str):
        return entry_point
    try:
        return load_env_creator(entry_point)
    except Exception as error:
        if isinstance(error, ImportError | gymnasium.error.DependencyNotInstalled):
            for extra in _EXTRAS:
                if entry_point.startswith(f"gymnasium.envs.{extra}"):
                    raise missing_extra(extra, spec.id) from error
        raise SettingsError(f"Importing {spec.id} failed:\n{user_traceback(error)}") from error


def _unknown_id(name: str) -> SettingsError:
    if name.endswith(".py"):
        return SettingsError(f"Say which class or function of {name} makes the environment: {name}:Name.")
    if find_build(name):
        return _unity_build(name)
    if name.partition("/")[0] in _GAME_FAMILIES:
        return SettingsError(
            f"{name} looks like a PettingZoo id. Add --backend pettingzoo, or env_settings.backend."
        )
    return SettingsError(
        f"There is no Gymnasium environment {name!r}.{did_you_mean(name, gymnasium.registry)} "
        "Nor is a Unity build there. Set --env or env_settings.env to an id, module:Id-v0 (if a module "
        "registers it), file.py:Name or a build's path. For Unity's editor, add --backend unity."
    )


def _unity_build(name: str) -> SettingsError:
    return SettingsError(
        f"{name} is a Unity build, which only the backend `unity` can run. `learn CONFIG --env BUILD` trains "
        "it with any ML-Agents config, or with none."
    )
