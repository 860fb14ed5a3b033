"""Behaviors that are still to be trained, but that have no agent. The run would wait for them for ever."""

import logging
from collections.abc import Collection

from etude.text.messages import listed, printable
from etude.training.parts import Parts
from etude.training.state import RunState

log = logging.getLogger(__name__)

LONGEST_ABSENCE = 100_000  # ticks, for which a Unity run waits for them


class Absence:
    def __init__(self) -> None:
        self._ticks = 0  # since a behavior that learns has taken a step

    def reason_to_end(self, parts: Parts, learning: Collection[str], ticks: int, steps: int) -> str | None:
        """After an iteration of this many ticks and steps. Only Unity's agents may never come back."""
        self._ticks = 0 if steps else self._ticks + ticks
        if self._ticks > LONGEST_ABSENCE and parts.game and len(learning) < len(parts.behaviors):
            return f"no agent of {printable(listed(learning))} is left"
        return None


def warn_of_waiting(parts: Parts, state: RunState) -> None:
    """When another behavior has finished. One under self-play may just not have had its turn."""
    for name, run in parts.behaviors.items():
        own = state.behaviors[name]
        if not (own.counters.steps or run.settings.self_play):
            log.warning("No agent of %r has taken a step yet, and the run ends only at its max_steps.", name)
        elif parts.game and run.learns(own) and not any(parts.game.environments.agents[name]):
            message = "%r has no agent now. The run ends at its max_steps, or after %s exchanges without it."
            log.warning(message, name, f"{LONGEST_ABSENCE:,}")
