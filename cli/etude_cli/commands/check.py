"""`etude check`: show what a config resolves to, in today's format."""

import click

from etude_cli import completion, console, options


@click.command("check", cls=console.Command)
@click.argument("config", shell_complete=completion.files)
@click.option(
    "--curriculum",
    metavar="FILE",
    shell_complete=completion.files,
    help="Merge in an old ML-Agents curriculum file, or a folder of them.",
)
@click.option(
    "--sampler",
    metavar="FILE",
    shell_complete=completion.files,
    help="Merge in an old ML-Agents sampler file.",
)
@options.assignments
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of YAML.")
def command(
    config: str, curriculum: str | None, sampler: str | None, assignments: tuple[str, ...], as_json: bool
) -> None:
    """Check a config and print its settings in today's format.

    CONFIG is a file of any ML-Agents generation, or - for standard input. The output is itself a config, so
    `etude check old.yaml > new.yaml` upgrades one. No code is imported and no environment is made.
    """
    from etude.runs.location import followed_config
    from etude.settings import dump, dump_json, parse_assignments
    from etude.settings.loading import load_with_files

    source = options.config_source(config)
    settings = load_with_files(
        source, parse_assignments(assignments), curriculum=curriculum, sampler=sampler, adjust=followed_config
    ).settings
    text = dump_json(settings) if as_json else dump(settings)
    click.echo(text.encode(), nl=False)  # UTF-8 on any console, since it is read back as that
