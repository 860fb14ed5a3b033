"""`etude compare`: a table of results over seeds, for a report."""

from collections.abc import Sequence

import click

from etude_cli import completion, console, options


@click.command("compare", cls=console.Command)
@click.argument("names", metavar="RUN...", nargs=-1, required=True, shell_complete=completion.runs)
@click.option(
    "--baseline", metavar="LABEL", help="Add each group's probability of improvement over this one."
)
@options.levels("--threshold", "thresholds", "Add the steps and seconds that it took to reach this value.")
@options.labels
@options.chosen_behavior
@options.metric
@options.mode
@options.scope
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv", "markdown", "latex"]),
    help="How to print the table.  [default: table]",
)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each row.")
@options.results_dir
def command(
    names: Sequence[str],
    baseline: str | None,
    thresholds: Sequence[tuple[str, float]],
    labels: Sequence[str],
    behavior: str | None,
    metric: str | None,
    mode: str | None,
    scope: str,
    form: str | None,
    as_json: bool,
    results_dir: str,
) -> None:
    """Compare groups of seeds in a table.

    Each RUN is a run id, a run's folder, or a folder of runs or of Ray Tune's trials. There is a row for each
    environment and group of seeds, with its mean, and its interquartile mean (IQM) with a 95% interval.
    """
    from etude.analysis.comparison import compare
    from etude_cli import answers, comparison

    if as_json and form:
        raise click.UsageError("Give --json or --format, not both.")
    if len(dict(thresholds)) < len(thresholds):
        raise click.UsageError("Give --threshold once, or once for each environment as ENV=X.")
    rows = compare(
        *names,
        labels=labels,
        baseline=baseline,
        threshold=dict(thresholds),
        metric=metric,
        mode=mode,
        scope=scope,
        behavior=behavior,
        results_dir=results_dir,
    )
    if as_json:
        for row in rows:
            answers.show_json(row)
    elif form in (None, "table"):
        answers.show(comparison.table(rows, baseline), wrap=False)
    else:
        click.echo(comparison.document(rows, baseline, form), nl=False)
