"""`etude runs`: what has been trained, side by side."""

import click

from etude_cli import completion, console, options


@click.command("runs", cls=console.Command)
@click.argument("folder", metavar="[DIR]", required=False, shell_complete=completion.runs)
@click.option("--group", is_flag=True, help="Merge runs that differ only in seed: n, mean and 95% interval.")
@options.chosen_behavior
@options.metric
@options.mode
@options.scope
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each run or group.")
@options.results_dir
def command(
    folder: str | None,
    group: bool,
    behavior: str | None,
    metric: str | None,
    mode: str | None,
    scope: str,
    as_json: bool,
    results_dir: str,
) -> None:
    """List the runs, and the settings in which they differ.

    DIR holds runs of Etude or trials of Ray Tune, at any depth. Each behavior of a run has a row.
    """
    from etude.analysis import behaviors, listing
    from etude.analysis.finding import find_folder, runs_in
    from etude.analysis.likeness import objective_for
    from etude.text.messages import printable
    from etude_cli import answers, tables

    place = find_folder(folder, results_dir)
    if not (runs := runs_in(place)):
        console.log.info("There are no runs in %s.", printable(str(place)))
        return
    behavior, metric = behaviors.named(runs, behavior, metric)
    runs = behaviors.each(runs, behavior)
    metric, mode = objective_for(runs, metric, mode)
    entries_of = listing.list_groups if group else listing.list_runs
    entries = entries_of(runs, metric, scope, mode, folded=not as_json)
    console.log.info("Values are %s (%s, %s).", printable(metric), mode, scope)
    if as_json:
        for entry in entries:
            answers.show_json(entry)
    else:
        table = (tables.group_table if group else tables.run_table)(entries, metric)
        answers.show(table, wrap=answers.is_terminal())
