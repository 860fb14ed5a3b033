"""`etude show`: one run at a glance."""

import click

from etude_cli import completion, console, options


@click.command("show", cls=console.Command)
@click.argument("name", metavar="RUN", shell_complete=completion.run)
@click.option("--metric", metavar="KEY", help="The result key to draw. By default, the run's own.")
@options.results_dir
def command(name: str, metric: str | None, results_dir: str) -> None:
    """Show one run: its curve, lessons, timers and checkpoints.

    RUN is a run id or a folder. The run may still be training.
    """
    from etude.analysis.finding import open_run
    from etude_cli import answers
    from etude_cli.overview import overview

    answers.show(*overview(open_run(name, results_dir), metric))
