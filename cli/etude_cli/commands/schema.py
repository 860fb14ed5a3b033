"""`etude schema`: the JSON Schema of a settings file."""

import json

import click

from etude_cli import console


@click.command("schema", cls=console.Command)
def command() -> None:
    """Print the JSON Schema of a config, for completion and checks in an editor."""
    from etude.settings.json_schema import json_schema

    click.echo(json.dumps(json_schema(), indent=2))
