"""Users' hooks into a run."""

import copy
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from etude.core.episode import Episode
from etude.errors import SettingsError, TrainingError, user_traceback
from etude.host.imports import resolve
from etude.runs.archive import check_storable
from etude.text.dotted import flatten
from etude.text.messages import did_you_mean

if TYPE_CHECKING:
    from etude.analysis import Run
    from etude.settings import Settings


class Callback:
    """Override any of these. Define `get_state()` and `set_state(state)` to keep state across a resume."""

    def on_train_start(self, run: "Run") -> None:
        """Before the first iteration, and again each time the run resumes."""

    def on_episode_end(self, episode: Episode) -> None:
        """For each finished episode, after the iteration in which it ended."""

    def on_train_result(self, result: dict[str, Any]) -> None:
        """Edit the result in place, before stop rules and writers see it. `done = True` ends the run."""

    def on_result_logged(self, result: Mapping[str, Any]) -> None:
        """The row as it was written, read-only."""

    def on_checkpoint(self, path: Path) -> None:
        """When a checkpoint is complete."""

    def on_train_end(self, run: "Run") -> None:
        """After the last save, however training ended: see `run.status`."""


_HOOKS = [name for name in vars(Callback) if name.startswith("on_")]


class Callbacks:
    """Calls the hooks that each callback defines, and reports their faults as the user's."""

    def __init__(self, callbacks: Sequence[object]) -> None:
        for callback in callbacks:
            _check(callback)
        self._hooks = {hook: [it for it in callbacks if _defines(it, hook)] for hook in _HOOKS}
        self._stateful: dict[str, Any] = {}
        self._dormant: dict[str, Any] = {}  # the states of those that only an earlier invocation was given
        for callback in callbacks:
            if hasattr(callback, "get_state"):
                name = type(callback).__name__
                namesakes = sum(key.startswith(f"{name}/") for key in self._stateful)
                self._stateful[f"{name}/{namesakes}"] = callback

    @property
    def absent(self) -> list[str]:
        """The names of the callbacks that have a saved state, and are not among these."""
        return [key.partition("/")[0] for key in self._dormant]

    def defines(self, hook: str) -> bool:
        return bool(self._hooks[hook])

    def call(self, hook: str, argument: object, steps: int) -> None:
        for callback in self._hooks[hook]:
            with _blaming(callback, hook, steps):
                getattr(callback, hook)(argument)

    def episodes_ended(self, episodes: Iterable[Episode], steps: int) -> None:
        for episode in episodes:
            try:
                self.call("on_episode_end", episode, steps)
            except TrainingError as error:
                where = f"environment {episode.env_index}, with parameters {episode.parameters}"
                raise TrainingError(f"{error}\nThe episode was in {where}.") from error.__cause__

    def edit(self, result: dict[str, Any], steps: int) -> dict[str, Any]:
        """The row after every `on_train_result`: flat, and holding only what strict JSON can."""
        result = _as_row(result)
        for callback in self._hooks["on_train_result"]:
            with _blaming(callback, "on_train_result", steps):
                callback.on_train_result(result)  # type: ignore[attr-defined]
                result = _as_row(result)
        return result

    def get_state(self, steps: int) -> dict[str, Any]:
        states = dict(self._dormant)
        for key, callback in self._stateful.items():
            with _blaming(callback, "get_state", steps):
                states[key] = copy.deepcopy(callback.get_state())
                check_storable(states[key])
        return states

    def set_state(self, states: Mapping[str, Any], steps: int) -> None:
        self._dormant = {key: state for key, state in states.items() if key not in self._stateful}
        for key, callback in self._stateful.items():
            if key in states:
                with _blaming(callback, "set_state", steps):
                    callback.set_state(copy.deepcopy(states[key]))


def configured_callbacks(settings: "Settings") -> Iterator[object]:
    for reference in settings.callbacks:
        make = resolve(reference.name, settings.import_paths)
        try:
            yield make(**reference.kwargs)
        except SettingsError:  # which says what to do, as a tracker's does of its missing package
            raise
        except Exception as error:
            raise SettingsError(
                f"Making the callback {reference.name} failed:\n{user_traceback(error)}"
            ) from error


def _defines(callback: object, hook: str) -> bool:
    method = getattr(callback, hook, None)
    return method is not None and getattr(method, "__func__", None) is not getattr(Callback, hook)


def _check(callback: object) -> None:
    if isinstance(callback, type):
        raise SettingsError(f"callbacks takes objects, not classes: pass {callback.__name__}().")
    name = type(callback).__name__
    for method in dir(callback):
        if method.startswith("on_") and method not in _HOOKS and callable(getattr(callback, method)):
            raise SettingsError(
                f"{name}.{method} is not a hook, so it would never run.{did_you_mean(method, _HOOKS)}"
            )
    if not any(hasattr(callback, hook) for hook in _HOOKS):
        raise SettingsError(f"The callback {name} defines none of {', '.join(_HOOKS)}.")
    if hasattr(callback, "get_state") != hasattr(callback, "set_state"):
        raise SettingsError(f"The callback {name} must define both get_state and set_state, or neither.")


@contextmanager
def _blaming(callback: object, method: str, steps: int) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        name = type(callback).__name__
        raise TrainingError(
            f"The callback {name}.{method} failed at step {steps}.\n{user_traceback(error)}"
        ) from error


def _as_row(result: dict[str, Any]) -> dict[str, Any]:
    return {key: _plain(key, value) for key, value in flatten(result, "/").items()}


def _plain(key: str, value: Any) -> Any:
    if hasattr(value, "__array__"):
        value = np.asarray(value).tolist()
    if isinstance(value, list | tuple):
        return [_plain(key, item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int | str):
        return value
    raise TypeError(f"result[{key!r}] is a {type(value).__name__}. Use numbers, text, lists or dicts.")
