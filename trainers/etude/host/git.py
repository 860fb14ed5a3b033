"""Asking git which commit a folder is at, without letting its repository run anything."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

_SECONDS = 10
# These would point git away from the folder, as they do inside a hook.
_ELSEWHERE = {"GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_CONFIG"}
# A partial clone fetches what it lacks, through a program that its config can choose.
_OFFLINE = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}
_NO_PROGRAMS = ("core.fsmonitor=", f"core.hooksPath={os.devnull}")
_NO_FILTER = ("clean=", "process=", "required=false")
# A submodule has a config of its own, so only its commit is compared.
_STATUS = ("status", "--porcelain", "--untracked-files=no", "--ignore-submodules=dirty", "--no-renames")


class GitState(NamedTuple):
    """None stands for unknown: there is no git, no repository or no commit, or git gave no answer."""

    commit: str | None = None
    dirty: bool | None = None  # whether a tracked file differs from the commit


def git_state(folder: Path) -> GitState:
    folder = Path(os.path.realpath(folder))
    # With no repository git is left alone: on macOS, calling it may offer to install it.
    if not any(os.path.lexists(place / ".git") for place in (folder, *folder.parents)):
        return GitState()
    commit = _git(folder, "rev-parse", "--verify", "HEAD")
    return GitState(commit.strip(), _is_dirty(folder)) if commit else GitState()


def _is_dirty(folder: Path) -> bool | None:
    keys = _git(folder, "config", "--list", "--name-only", "-z")
    filters = {key.rpartition(".")[0] for key in (keys or "").split("\0") if key.startswith("filter.")}
    if keys is None or any("=" in name for name in filters):  # which -c could not turn off
        return None
    off = [word for name in filters for setting in _NO_FILTER for word in ("-c", f"{name}.{setting}")]
    changes = _git(folder, *off, *_STATUS)
    return None if changes is None else bool(changes)


def _git(folder: Path, *arguments: str) -> str | None:
    program = shutil.which("git")
    if program is None or not Path(program).is_absolute():  # Windows looks in the working folder first
        return None
    off = [word for setting in _NO_PROGRAMS for word in ("-c", setting)]
    try:
        done = subprocess.run(
            [program, "-C", folder, "--no-optional-locks", *off, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={name: value for name, value in os.environ.items() if name not in _ELSEWHERE} | _OFFLINE,
            timeout=_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return os.fsdecode(done.stdout)
