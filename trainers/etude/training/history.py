"""What a run remembers of its resumes."""

import logging
from dataclasses import dataclass, field
from typing import Any

from etude.training.platforms import Platform, platform_changes

log = logging.getLogger(__name__)


@dataclass
class History:
    """Each checkpoint holds it. Unlike a `RunState`, it is changed in place, and never goes back."""

    exact: bool = True  # whether this is still the run that an unbroken one would have been
    platforms: list[Platform] = field(default_factory=list)  # each with the step from which it applied
    earlier_bests: list[dict[str, Any]] = field(default_factory=list)  # in case their task comes back

    def not_exact(self, reason: str) -> None:
        self.exact = False
        log.warning("This resume is not exact: %s.", reason)

    def note_platform(self, now: Platform, steps: int) -> None:
        before = self.platforms[-1] if self.platforms else {}
        if changes := platform_changes(before, now):
            self.not_exact("; ".join(changes))
        if changes or now.keys() - before.keys():
            self.platforms.append({"from_step": steps, **now})
