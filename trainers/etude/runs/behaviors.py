"""Choosing among a run's behaviors."""

from collections.abc import Sequence

from etude.errors import SettingsError
from etude.text.messages import did_you_mean, printable


def chosen_behavior(asked: str | None, names: Sequence[str]) -> str:
    """The one that is asked for, or the only one."""
    if asked in names or (asked is None and len(names) == 1):
        return asked or names[0]
    if asked is None:
        how = "Choose one with --behavior, or behavior= in Python."
        message = f"The run has several behaviors: {', '.join(names)}. {how}"
    else:
        message = f"The run has no behavior {asked!r} among {', '.join(names)}.{did_you_mean(asked, names)}"
    raise SettingsError(printable(message))
