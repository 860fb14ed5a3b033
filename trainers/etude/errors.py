"""The errors that Etude raises on purpose."""

import traceback
from pathlib import Path


class EtudeError(Exception):
    """A failure whose message says what was wrong and what to do."""

    exit_status = 1


class SettingsError(EtudeError):
    """Bad settings or usage. Nothing was created or changed."""

    exit_status = 2


class RunStateError(EtudeError):
    """The run exists, is in use, or has nothing to load. Nothing was changed."""

    exit_status = 3


class TrainingError(EtudeError):
    """The work failed part-way: a fault in an environment or callback, a non-finite value, a full disk."""


def missing_extra(extra: str, purpose: str) -> SettingsError:
    """The error for an optional dependency that is not installed."""
    return SettingsError(
        f"{purpose} needs the '{extra}' extra. In Etude's source folder, run: pip install \".[{extra}]\""
    )


def user_traceback(error: BaseException) -> str:
    """The traceback of an exception from a user's code, without Etude's own frames."""
    package = Path(__file__).parent
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [
        frame
        for frame in report.stack
        if package not in Path(frame.filename).parents and not frame.filename.startswith("<frozen importlib")
    ]
    return "".join(report.format()).rstrip()
