"""The options that several commands share. Spelt out here, so that --help need not load the library."""

import shlex
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import click

from etude.host.results_dir import USUAL, default_results_dir
from etude_cli import completion

_RESULTS_HELP = "The folder that holds the runs.  [default: $ETUDE_RESULTS_DIR, or results]"

results_dir = click.option("--results-dir", default=default_results_dir, metavar="DIR", help=_RESULTS_HELP)
checkpoint = click.option(
    "--checkpoint", default="last", show_default=True, metavar="last|best|STEPS", help="Which checkpoint."
)

# Of the commands that read a config. Left out, `--results-dir` is the config's.
results_dir_setting = click.option("--results-dir", metavar="DIR", help=_RESULTS_HELP)
assignments = click.option(
    "--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Change a setting by dotted path."
)
backend = click.option(
    "--backend",
    metavar="KIND",
    shell_complete=completion.backends,
    help="The kind of environment, such as vector, gymnax or unity.  [default: auto]",
)
behavior = click.option("--behavior", metavar="NAME", help="Which of several behaviors to train.")
quiet = click.option("--quiet", is_flag=True, help="Show only warnings and errors.")
debug = click.option("--debug", is_flag=True, help="Show full tracebacks.")

# Of the commands that read runs.
chosen_behavior = click.option(
    "--behavior",
    metavar="NAME",
    shell_complete=completion.behaviors,
    help="Only this one of several behaviors.",
)

# Of the commands that compare runs.
metric = click.option(
    "--metric",
    metavar="KEY",
    help="Any result key. By default, the metric of the runs' sweep or evaluation, or else the reward.",
)
mode = click.option(
    "--mode",
    type=click.Choice(["max", "min"]),
    help="Whether high or low is good.  [default: as the runs' sweep or evaluation has it, or max]",
)
scope = click.option(
    "--scope",
    type=click.Choice(["last", "all", "avg", "last-5-avg", "last-10-avg"]),
    default="last",
    show_default=True,
    help="Which of a run's finite values count: the last, the best of all, or a mean.",
)
labels = click.option(
    "--label",
    "labels",
    multiple=True,
    metavar="TEXT",
    help="A name to show. Give one for each RUN, or one for each name that is shown without it.",
)


def levels(flag: str, name: str, meaning: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """An option for a value of the metric, in every environment or in one."""

    def level(text: str) -> tuple[str, float]:
        environment, _, number = text.rpartition("=")
        try:
            return environment or "*", float(number)
        except ValueError:
            raise click.BadParameter(f"{text!r} is neither a number nor ENV=NUMBER.") from None

    text = f"{meaning} Repeat it as ENV=X to give each environment its own."
    return click.option(flag, name, multiple=True, type=level, metavar="[ENV=]X", help=text)


def is_given(value: object) -> bool:
    """Of an option's value. 0 is one."""
    return value is not None and value is not False


def as_settings(given: Mapping[str, object], sections: Mapping[str, Iterable[str]]) -> dict[str, object]:
    """By dotted path, the options that were given and that have the names of these sections' keys."""
    paths = {f"{section}.{key}": given[key] for section, keys in sections.items() for key in keys}
    return {path: value for path, value in paths.items() if is_given(value)}


def command_line() -> str:
    return shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])


def results_dir_to_repeat(folder: str) -> str | None:
    """For a printed command, which must work whether or not its shell has ETUDE_RESULTS_DIR."""
    return None if folder == default_results_dir() == USUAL else folder


def config_source(config: str) -> str | bytes:
    """What `etude.settings.load` takes for a CONFIG argument: its path, or for `-` the text."""
    from etude.settings.tree import MAX_BYTES

    return sys.stdin.buffer.read(MAX_BYTES + 1) if config == "-" else config
