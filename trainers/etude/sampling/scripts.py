"""Players that users write: a function of one observation, or a class with `act` and perhaps `reset`."""

import inspect
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from etude.core.spaces import Array, Leaf, Observations, Spaces, subscripts
from etude.errors import SettingsError, TrainingError, user_traceback
from etude.host.imports import resolve
from etude.sampling.records import Script

log = logging.getLogger(__name__)


class ScriptFailure(TrainingError):
    """A script raised an exception, or gave an action that cannot be taken."""


def load_script(script: Script) -> Callable[..., Any]:
    """Its function or its class."""
    found: Callable[..., Any] = resolve(script.reference, script.import_paths)
    if not callable(getattr(found, "act", None) if inspect.isclass(found) else found):
        raise SettingsError(
            f"{script.reference} is not a player. Write a function of one observation, "
            "or a class with the method act(observation)."
        )
    return found


class ScriptedActing:
    """An `Acting` that asks a script, lane by lane. It outlasts a sample, as episodes do."""

    def __init__(self, script: Script, spaces: Spaces) -> None:
        self._name = script.reference
        self._code = load_script(script)
        self._spaces = spaces
        self._seats: dict[int, _Seat] = {}  # by lane
        self._has_clipped = False

    def __call__(
        self, observations: Observations, memory: Array, lengths: Array, lanes: Array | None = None
    ) -> tuple[Array, Array]:
        spaces, rows = self._spaces, []
        numbers = range(len(lengths)) if lanes is None else lanes.tolist()
        for row, (lane, seen) in enumerate(zip(numbers, spaces.env_observations(observations), strict=True)):
            mask = observations[-1][row].astype(bool) if spaces.masked else None
            action = self._ask(lane, seen, mask, is_first=not lengths[lane])
            try:
                rows.append(self._row(action, mask))
            except (LookupError, TypeError, ValueError, OverflowError) as error:
                why = f"it has no {error}" if isinstance(error, KeyError) else error
                raise ScriptFailure(
                    f"{self._name} gave the action {action!r:.200}, which cannot be taken: {why}."
                ) from error
        return np.array(rows, spaces.action_dtype), memory

    def _ask(self, lane: int, observation: Any, mask: Array | None, is_first: bool) -> Any:
        try:
            is_first |= lane not in self._seats  # as when a run resumes in the middle of an episode
            seat = self._seats.get(lane) or self._seats.setdefault(lane, _Seat(self._code))
            if is_first and seat.reset:
                seat.reset()
            if seat.takes_mask:
                return seat.act(observation, action_mask=None if mask is None else mask.copy())
            return seat.act(observation)
        except (Exception, SystemExit) as error:  # whose status, even 0, would pass for the command's
            raise ScriptFailure(f"{self._name} raised an exception.\n{user_traceback(error)}") from error

    def _row(self, action: Any, mask: Array | None) -> Array:
        """The row that `Spaces.env_actions` turns back into this action."""
        spaces, span = self._spaces, self._spaces.action_range
        values = np.concatenate([_numbers(leaf, action) for leaf in spaces.actions_by_column])
        clipped = np.clip(values, span.low, span.high)
        if not self._has_clipped and not np.allclose(values, clipped):
            self._has_clipped = True
            log.warning("%s gave %s, which lies outside the action space and is clipped.", self._name, action)
        row = span.rows(clipped)
        choices = zip(spaces.branches, row[spaces.continuous :].astype(int), strict=True)
        # A mask that allows nothing is the environment's fault, and the backend says so.
        if mask is not None and any(mask[branch].any() and not mask[branch][it] for branch, it in choices):
            raise ValueError("the action mask forbids it. To see the mask, take the keyword action_mask")
        return row


class _Seat:
    """A script in one lane, where a class has an instance of its own."""

    def __init__(self, code: Callable[..., Any]) -> None:
        instance: Any = code() if inspect.isclass(code) else None
        self.act = code if instance is None else instance.act
        self.reset = getattr(instance, "reset", None)
        self.takes_mask = False
        with suppress(TypeError, ValueError):  # the latter, of a function written in C
            inspect.signature(self.act).bind("observation", action_mask=None)
            self.takes_mask = True


def _numbers(leaf: Leaf, action: Any) -> Array:
    label = f"its part {subscripts(leaf.path)}" if leaf.path else "it"
    given = np.asarray(leaf.pick(action))
    if given.dtype.kind not in "biuf" or not np.isfinite(given).all():
        raise ValueError(f"{label} must hold finite numbers")
    if given.shape != leaf.shape and not given.size == 1 == leaf.size:
        raise ValueError(f"{label} has the shape {given.shape}, not {leaf.shape}")
    values = given.astype(np.float64).ravel()
    if leaf.kind == "discrete":
        for value, low, high in zip(values.tolist(), leaf.low, leaf.high, strict=True):
            if not (value.is_integer() and low <= value <= high):
                raise ValueError(f"{value:g} is not a whole number from {low:g} to {high:g}")
    return values
