"""The entry points. Worker processes import this module again, so commands import the library late."""

import click

from etude_cli.commands import (
    best,
    check,
    compare,
    eval,
    export,
    init,
    plot,
    prune,
    runs,
    schema,
    show,
    sweep,
)
from etude_cli.commands.learn import command as learn
from etude_cli.console import Program

__all__ = ["etude", "learn"]


class _Commands(Program, click.Group):
    pass


@click.group(
    cls=_Commands,
    commands=[
        learn,
        *(it.command for it in (best, check, compare, eval, export, init)),
        *(it.command for it in (plot, prune, runs, schema, show, sweep)),
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="etude")
def etude() -> None:
    """Train reinforcement-learning agents on Gymnasium environments, and use the results."""
