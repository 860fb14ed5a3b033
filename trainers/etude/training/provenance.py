"""Recording what made a run: the command, the commit, the versions and machine, and a copy of its files."""

import json
import logging
import os
import platform
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from etude.cluster.shipping import ROOT_VARIABLE, on_driver
from etude.host.cores import usable_cores
from etude.host.git import GitState, git_state
from etude.host.imports import own_files
from etude.host.ram import memory_bytes
from etude.runs.code_copy import copied_configs, keep_copy
from etude.runs.files import patiently, unused, write_whole
from etude.runs.folder import RunFolder
from etude.settings import Settings
from etude.settings.typed_file import TypedFile
from etude.training.platforms import hardware, library_versions

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Invocation:
    """What the user asked for. A sweep hands its own to each trial, which may run on another machine."""

    configs: tuple[TypedFile, ...] | None = ()  # None for a resume on the saved settings
    command: str = field(default_factory=lambda: shlex.join(sys.orig_argv))
    working_folder: Path = field(default_factory=Path.cwd)
    git: GitState | None = None  # None to ask when the run starts

    def of(self, owner: Path) -> Self:
        """For this run or sweep. Its own files are rewritten, so they are not watched for changes."""
        if self.configs is None:
            return replace(self, configs=copied_configs(owner))
        configs = [
            it._replace(path=None) if it.path and it.path.resolve().is_relative_to(owner) else it
            for it in self.configs
        ]
        return replace(self, configs=tuple(configs))

    def git_state(self) -> GitState:
        config = self.configs[-1].path if self.configs else None
        return self.git or git_state(config.parent if config else self.working_folder)


def copy_files(owner: Path, invocation: Invocation) -> Path | None:
    """Keep the config and the code that has been imported so far, and return the copy's folder."""
    root = os.environ.get(ROOT_VARIABLE)
    code = {on_driver(path, root): path for path in own_files()}
    with _at_no_cost_to_the_run("copy the config and the code"):
        return keep_copy(owner, invocation.configs or (), code, invocation.working_folder)
    return None


def record_start(folder: RunFolder, invocation: Invocation, settings: Settings, steps: int | None) -> None:
    """Add an entry for a start or, at these `steps`, a resume."""
    invocation = invocation.of(folder.path)
    copy, git = copy_files(folder.path, invocation), invocation.git_state()
    entry = {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "resumed": steps is not None,
        "from_step": steps or 0,
        "command": invocation.command,
        "working_folder": str(invocation.working_folder),
        "git_commit": git.commit,
        "git_dirty": git.dirty,
        "code": copy and copy.name,
        "initialized_from": next(iter(settings.initial_policies.values()), None),
        "versions": library_versions(),
        "machine": {
            "host": platform.node(),
            "system": f"{platform.system()} {platform.release()} {platform.machine()}",
            **hardware(),
            "cores": usable_cores(),
            "memory_bytes": memory_bytes(),
        },
    }
    with _at_no_cost_to_the_run(f"write {folder.provenance}"):
        entries = [*_earlier_entries(folder.provenance), entry]
        write_whole(folder.provenance, f"{json.dumps(entries, indent=2)}\n".encode())


def _earlier_entries(file: Path) -> list[Any]:
    try:
        entries = json.loads(file.read_bytes())
    except FileNotFoundError:
        return []
    except (ValueError, RecursionError):
        entries = None
    if isinstance(entries, list):
        return entries
    aside = patiently(file.rename, unused(file.with_name(f"{file.name}.damaged")))
    log.warning("%s was damaged, so it starts anew. What was left of it is in %s.", file, aside.name)
    return []


@contextmanager
def _at_no_cost_to_the_run(purpose: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        log.warning("Cannot %s: %s. Training goes on without.", purpose, error)
