"""`etude best`: the folder of the run that won."""

import click

from etude_cli import choices, console


@click.command("best", cls=console.Command)
@click.argument("folder", metavar="[DIR]", required=False)
@choices.metric_option
@choices.mode_option
@choices.scope_option
@click.option("--json", "as_json", is_flag=True, help="Print the run, its value, checkpoint and settings.")
@console.results_dir_option
def command(
    folder: str | None, metric: str | None, mode: str, scope: str, as_json: bool, results_dir: str
) -> None:
    """Print the folder of the best run.

    DIR holds runs of Etude or trials of Ray Tune, at any depth. Null, NaN and infinite values are left out.
    """
    from etude.analysis.metrics import default_metric
    from etude.analysis.ranking import open_folder, rank
    from etude.errors import EtudeError
    from etude.text import printable
    from etude_cli import answers

    analysis = open_folder(folder, results_dir)
    if not (runs := analysis.runs):
        raise EtudeError(printable(f"There are no runs in {analysis.path}."))
    metric = metric or default_metric(runs)
    scores = rank(runs, metric, scope, mode)
    best = scores[0]
    console.log.info(
        "Best of %d by %s (%s, %s): %s, with %s.",
        len(scores),
        *(printable(metric), mode, scope, printable(best.run.id), answers.number(best.value)),
    )
    if as_json:
        run = best.run
        answers.show_json(
            {"run": run.path, "value": best.value, "checkpoint": best.checkpoint, "settings": run.settings}
        )
    else:
        answers.show_path(best.run.path)
