"""A sign of life from work that is slow to give its next result."""

import threading
from collections.abc import Callable

from etude_cli.console import log

_FIRST_SILENCE = 15.0  # seconds; it doubles each time, so that the log of a slow run stays short
_LONGEST_SILENCE = 600.0


class Heartbeat:
    """Until it is closed, logs `progress()` whenever nothing has been said for a while."""

    def __init__(self, progress: Callable[[], str]) -> None:
        self._progress = progress
        self._spoken = threading.Event()
        self._closed = False
        threading.Thread(target=self._beat, daemon=True).start()

    def postpone(self) -> None:
        """Something else has just been said."""
        self._spoken.set()

    def close(self) -> None:
        self._closed = True
        self._spoken.set()

    def _beat(self) -> None:
        silence = _FIRST_SILENCE
        while not self._closed:
            if self._spoken.wait(silence):
                self._spoken.clear()
            else:
                log.info("Still at work: %s.", self._progress())
                silence = min(2 * silence, _LONGEST_SILENCE)
