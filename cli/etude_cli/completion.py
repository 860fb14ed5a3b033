"""What the shell offers for an argument. Each function is a `shell_complete` callback of click's."""

import os
import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from etude.host.results_dir import default_results_dir

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# Bash puts an offer on the command line unquoted, so a name that it would split or obey is not offered.
_PLAIN_WORD = re.compile(r"\w[\w@%+=:,./-]*")


def files(context: click.Context, parameter: click.Parameter, typed: str) -> list["CompletionItem"]:
    return click.Path().shell_complete(context, parameter, typed)


def folders(context: click.Context, parameter: click.Parameter, typed: str) -> list["CompletionItem"]:
    return click.Path(file_okay=False).shell_complete(context, parameter, typed)


def trainers(context: click.Context, parameter: click.Parameter, typed: str) -> list["CompletionItem"]:
    from etude.settings.trainers import TRAINERS

    return _offers(list(TRAINERS), typed)


def backends(context: click.Context, parameter: click.Parameter, typed: str) -> list["CompletionItem"]:
    from etude.settings.schema import BACKENDS

    return _offers(list(BACKENDS), typed)


def run_ids(context: click.Context, parameter: click.Parameter, typed: str) -> list["CompletionItem"]:
    """For an option that takes only a run id."""
    return _offers(_runs(context), typed)


def sweep_ids(context: click.Context, parameter: click.Parameter, typed: str) -> list["CompletionItem"]:
    from etude.runs.folder import RunFolder, is_sweep

    found = _ids(context, lambda path: is_sweep(path) or RunFolder(path).is_run())
    return _offers([name for name in found if is_sweep(_results_dir(context) / name)], typed)


def run(context: click.Context, parameter: click.Parameter, typed: str) -> list["CompletionItem"]:
    """For a RUN that is one run: its id or, if no id fits, a path."""
    return _offers(_runs(context), typed) or files(context, parameter, typed)


def runs(context: click.Context, parameter: click.Parameter, typed: str) -> list["CompletionItem"]:
    """For a RUN or DIR that may also be a folder of runs, such as a sweep."""
    ids = _runs(context)
    holders = [parent.as_posix() for name in ids for parent in PurePosixPath(name).parents]
    return _offers([*ids, *holders], typed) or files(context, parameter, typed)


def players(context: click.Context, parameter: click.Parameter, typed: str) -> list["CompletionItem"]:
    """For a PLAYER that is no folder of runs."""
    return _offers(["random", *_runs(context)], typed) or files(context, parameter, typed)


def behaviors(context: click.Context, parameter: click.Parameter, typed: str) -> list["CompletionItem"]:
    """Those of the runs in the results folder that have several."""
    from etude.runs.folder import RunFolder
    from etude.runs.status import Status

    found = (Status.read(RunFolder(_results_dir(context) / name)) for name in _runs(context))
    return _offers([name for it in found if it and len(it.behaviors) > 1 for name in it.behaviors], typed)


def _runs(context: click.Context) -> list[str]:
    from etude.runs.folder import RunFolder

    return _ids(context, lambda path: RunFolder(path).is_run())


def _ids(context: click.Context, is_wanted: Callable[[Path], bool]) -> list[str]:
    from etude.runs.search import walk_runs

    root = _results_dir(context)
    return [path.relative_to(root).as_posix() for path in walk_runs(root, is_wanted)]


def _results_dir(context: click.Context) -> Path:
    if context.get_parameter_source("results_dir") is ParameterSource.COMMANDLINE:
        typed = context.params["results_dir"]  # which the shell has not expanded yet
        return Path(os.path.expanduser(os.path.expandvars(typed)))  # noqa: PTH111  Path's raises on ~nobody
    return Path(default_results_dir())


def _offers(names: list[str], typed: str) -> list["CompletionItem"]:
    from click.shell_completion import CompletionItem

    fitting = {name for name in names if name.startswith(typed) and _PLAIN_WORD.fullmatch(name)}
    return [CompletionItem(name) for name in sorted(fitting)]
