"""The entry points. Worker processes import this module again, so it imports next to nothing."""

import importlib
import pkgutil

import click

from etude_cli import commands


class _Commands(click.Group):
    """The modules of `etude_cli.commands`, each imported only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="etude")
def etude() -> None:
    """Train reinforcement-learning agents on Gymnasium environments, and use the results."""


def learn() -> None:
    from etude_cli.commands.learn import command

    command()
