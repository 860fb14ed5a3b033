"""`etude best`: the folder of the run that won."""

import click

from etude_cli import completion, console, options


@click.command("best", cls=console.Command)
@click.argument("folder", metavar="[DIR]", required=False, shell_complete=completion.runs)
@options.chosen_behavior
@options.metric
@options.mode
@options.scope
@click.option("--json", "as_json", is_flag=True, help="Print the run, its value, checkpoint and settings.")
@options.results_dir
def command(
    folder: str | None,
    behavior: str | None,
    metric: str | None,
    mode: str | None,
    scope: str,
    as_json: bool,
    results_dir: str,
) -> None:
    """Print the folder of the best run.

    DIR holds runs of Etude or trials of Ray Tune, at any depth. Null, NaN and infinite values are left out.
    """
    from etude.analysis.finding import find_folder, runs_in
    from etude.analysis.ranking import contenders, rank
    from etude.analysis.run import titled
    from etude.errors import EtudeError
    from etude.runs.folder import is_sweep
    from etude.text.messages import printable
    from etude_cli import answers
    from etude_cli.numbers import number

    place = find_folder(folder, results_dir)
    if not (runs := runs_in(place)):
        raise EtudeError(printable(f"There are no runs in {place}."))
    runs, (metric, mode) = contenders(runs, behavior, metric, mode)
    scores = rank(runs, metric, scope, mode)
    best, run = scores[0], scores[0].run
    winner = f"{titled(run.id, run.behavior)}, with {number(best.value)}"
    console.log.info("%s", printable(f"Best of {len(scores)} by {metric} ({mode}, {scope}): {winner}."))
    if is_sweep(run.path.parent):
        console.log.info("This is one trial. Its sweep ranks by the mean over seeds, and writes best.yaml.")
    if as_json:
        named = {"run": run.path} | ({"behavior": run.behavior} if run.behavior else {})
        answers.show_json(
            {**named, "value": best.value, "checkpoint": best.checkpoint, "settings": run.settings}
        )
    else:
        answers.show_path(run.path)
