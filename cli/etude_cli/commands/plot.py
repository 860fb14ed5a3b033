"""`etude plot`: learning curves, in the terminal or in a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from etude_cli import completion, console, options

if TYPE_CHECKING:
    from etude.analysis import Run
    from etude.analysis.groups import SeedGroup


@click.command("plot", cls=console.Command)
@click.argument("names", metavar="RUN...", nargs=-1, required=True, shell_complete=completion.runs)
@options.chosen_behavior
@options.metric
@click.option("--label", "labels", multiple=True, help="A name for the legend. Give one for each RUN.")
@click.option(
    "--smooth",
    type=click.IntRange(min=1),
    default=1,
    metavar="N",
    help="Draw the mean of the latest N results.",
)
@click.option("--no-group", is_flag=True, help="Draw each run, even those that differ only in seed.")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write a .png, .svg, .pdf or .csv.",
)
@options.results_dir
def command(
    names: Sequence[str],
    behavior: str | None,
    metric: str | None,
    labels: Sequence[str],
    smooth: int,
    no_group: bool,
    output: Path | None,
    results_dir: str,
) -> None:
    """Draw learning curves.

    Each RUN is a run id, a run's folder, or a folder of runs. Runs that differ only in seed become one mean
    with its 95% interval. Each behavior has a curve of its own.
    """
    from etude.analysis import behaviors, curves, figure
    from etude.analysis.finding import open_runs
    from etude.analysis.likeness import objective_for
    from etude.text.messages import printable
    from etude_cli import answers

    if output:
        figure.check_format(output)
    runs_by_name = [open_runs(name, results_dir) for name in names]
    behavior, metric = behaviors.named([run for runs in runs_by_name for run in runs], behavior, metric)
    runs_by_name = [behaviors.each(runs, behavior) for runs in runs_by_name]
    groups, labels = _labelled_groups(runs_by_name, labels, no_group)
    runs = [run for group in groups for run in group.runs]
    metric, x = objective_for(runs, metric).metric, curves.step_key(runs)
    lines = curves.group_curves(groups, labels, metric, smooth, x)
    if output:
        figure.save_curves(output, lines, metric, x)
        console.log.info("Plotted %s by %s.", printable(metric), x)
        answers.show_path(output)
    else:
        from etude_cli.chart import chart

        answers.show(chart(lines, metric, x))


def _labelled_groups(
    runs_by_name: Sequence[Sequence["Run"]], labels: Sequence[str], no_group: bool
) -> tuple[list["SeedGroup"], Sequence[str]]:
    """Labels name the RUN arguments, which then stay apart; failing that, they name the curves."""
    from etude.analysis.curves import group_labels
    from etude.analysis.groups import SeedGroup, group_by_seed
    from etude.analysis.run import titled
    from etude.errors import SettingsError

    def grouped(runs: Sequence["Run"]) -> list[SeedGroup]:
        return [SeedGroup([run], {}) for run in runs] if no_group else group_by_seed(runs)

    if len(labels) == len(runs_by_name):
        groups, titles = [], []
        for label, runs in zip(labels, runs_by_name, strict=True):
            found = grouped(runs)
            groups += found
            if len({group.behavior for group in found}) < len(found):
                titles += [f"{label}: {title}" for title in group_labels(found)]
            else:
                titles += [titled(label, group.behavior if found[1:] else None) for group in found]
        return groups, titles
    groups = grouped(list(dict.fromkeys(run for runs in runs_by_name for run in runs)))
    if labels and len(labels) != len(groups):
        raise SettingsError(
            f"Give one --label for each RUN ({len(runs_by_name)}) or for each curve ({len(groups)}), "
            f"not {len(labels)}."
        )
    return groups, labels or group_labels(groups)
