"""Finding a plugin by its reference or its registered name, and showing its author where it went wrong."""

import inspect
import re
import sysconfig
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from etude.errors import EtudeError, SettingsError, TrainingError

ENCODERS, TRAINERS = "etude.encoders", "etude.trainers"  # groups of entry points

_LIBRARIES = {"jax", "jaxlib", "numpy", "onnx", "optax", "flax", "pydantic"}
_ADVICE = {  # by what the libraries say, since their own advice does not hold in a plugin
    "TracerArrayConversion": "NumPy's functions cannot be compiled. Take them from layers.xp or jax.numpy.",
    "Tracer.*Conversion|Concretization|truth value of an array": (
        "Python cannot branch or loop on this value, or make a number of it, since JAX compiles the code "
        "before the value is known. That holds for arrays and for float hyperparameters. Use `where`."
    ),
    "read-only|JAX arrays are immutable|'numpy.ndarray' object has no attribute 'at'": (
        "An array cannot be changed in place. Make a new one, as `x = x / 10` and layers.xp.where do."
    ),
    r"networks\.graph\.Value": "This is JAX code, which cannot be exported. Take it from layers.xp.",
    r"KeyError\(.[^ ]+/": "This layer has no weights. Each must run when they are made, and on every call.",
}


class PluginError(TrainingError):
    """A plugin's own code has failed."""


def registered(group: str) -> dict[str, str]:
    """The references that installed packages have registered, by name. This imports none of them."""
    from importlib.metadata import entry_points  # slow to import, and seldom needed

    return {it.name: f"{it.module}:{it.attr}" for it in entry_points(group=group)}


def load_plugin(name: str, group: str, import_paths: Sequence[str]) -> Any:
    from etude.host.imports import resolve  # which needs NumPy, and reading settings must not wait for that

    if ":" not in name and name not in registered(group):
        raise SettingsError(f"No installed package registers {name!r} in {group}. Install the one that does.")
    return resolve(name if ":" in name else registered(group)[name], import_paths)


@contextmanager
def blaming(subject: str, plugin: object, keys: Sequence[object] = ()) -> Iterator[None]:
    """Turn any failure into an error that shows the plugin's own lines, and none of Etude's or JAX's.

    `keys` are those of the observation that it was given.
    """
    try:
        yield
    except EtudeError:
        raise
    except Exception as error:
        frames = [it for it in traceback.extract_tb(error.__traceback__) if _is_own(Path(it.filename))]
        lines = "".join(traceback.format_list(frames or _definition(plugin, str(error))))
        raise PluginError(f"{subject} failed:\n{lines}{_explained(error, keys)}") from error


@contextmanager
def before_training() -> Iterator[None]:
    """A plugin's failure is then a mistake in what was asked for, which has changed nothing."""
    try:
        yield
    except PluginError as error:
        raise SettingsError(str(error)) from error


def _explained(error: Exception, keys: Sequence[object]) -> str:
    said, owner = f"{type(error).__name__}: {error}", getattr(error, "obj", None)
    for advice in (it for pattern, it in _ADVICE.items() if re.search(pattern, f"{error!r} {error}")):
        return advice
    if keys and (isinstance(error, KeyError) or re.search("'dict'|'tuple'", said)):
        return f"{said}. The observation's parts are {', '.join(map(repr, keys))}."
    fields = getattr(owner, "_fields", None) or getattr(type(owner), "model_fields", None)
    return f"{said}. It has {', '.join(fields)}." if fields else said


def _is_own(file: Path) -> bool:
    installed = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    if file.is_relative_to(Path(__file__).parents[1]) or not file.is_file():
        return False
    return (
        _LIBRARIES.isdisjoint(file.parts)
        if installed
        else not file.is_relative_to(sysconfig.get_path("stdlib"))
    )


def _definition(plugin: Any, message: str) -> list[traceback.FrameSummary]:
    """A wrong answer leaves no traceback. Show the method that the message begins with, or the plugin."""
    whole = plugin if inspect.isroutine(plugin) or isinstance(plugin, type) else type(plugin)
    for culprit in (getattr(whole, message.partition(" ")[0], None), whole):
        with suppress(TypeError, OSError):
            if _is_own(file := Path(inspect.getfile(culprit))):  # type: ignore[arg-type]
                line = inspect.getsourcelines(culprit)[1]  # type: ignore[arg-type]
                return [traceback.FrameSummary(str(file), line, culprit.__name__)]  # type: ignore[union-attr]
    return []
