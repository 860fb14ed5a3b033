"""`etude show`: one run at a glance."""

import click

from etude_cli import completion, console, options


@click.command("show", cls=console.Command)
@click.argument("name", metavar="RUN", shell_complete=completion.run)
@options.chosen_behavior
@click.option("--metric", metavar="KEY", help="The result key to draw. By default, the run's own.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON instead.")
@options.results_dir
def command(name: str, behavior: str | None, metric: str | None, as_json: bool, results_dir: str) -> None:
    """Show one run: its curve, lessons, timers and checkpoints.

    RUN is a run id or a folder. The run may still be training.
    """
    from etude.analysis.finding import open_run
    from etude_cli import answers

    run = open_run(name, results_dir)
    if as_json:
        from etude.analysis.record import record_of

        answers.show_json(record_of(run, metric, behavior))
    else:
        from etude_cli.overview import overview

        answers.show(*overview(run, metric, behavior))
