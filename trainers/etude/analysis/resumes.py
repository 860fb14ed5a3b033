"""Where a resume changed the task that a run is scored on. Only the run's log keeps the step."""

import re
from contextlib import suppress

from etude.analysis.run import Run
from etude.runs.folder import RunFolder

_CHANGE = re.compile(r"\S+ \S+ WARNING The task (has changed|is an earlier one again), ")
_RESUME = re.compile(r"\S+ \S+ INFO Resuming .*, from ([\d,]+) to [\d,]+ steps\.$")


def task_changes(run: Run) -> str | None:
    """Words such as `changed at step 2,048`, or None if it never did. The steps count all behaviors."""
    if not run.resumed:
        return None
    steps: set[int] = set()
    has_changed = False
    with suppress(OSError), RunFolder(run.path).log.open(encoding="utf-8", errors="replace") as file:
        for line in file:
            if _CHANGE.match(line):
                has_changed = True
            elif resume := _RESUME.match(line):
                start = int(resume[1].replace(",", ""))
                steps = {step for step in steps if step <= start} | ({start} if has_changed else set())
                has_changed = False
    places = " and ".join(f"at step {step:,}" for step in sorted(steps))
    return f"changed {places}, so the results before and after may not be comparable" if steps else None
