"""`etude plot`: learning curves, in the terminal or in a file."""

from collections.abc import Sequence
from pathlib import Path

import click

from etude_cli import completion, console, options


@click.command("plot", cls=console.Command)
@click.argument("names", metavar="RUN...", nargs=-1, required=True, shell_complete=completion.runs)
@options.chosen_behavior
@click.option(
    "--metric",
    "keys",
    multiple=True,
    metavar="KEY",
    help="Any result key. Repeat it, or use *, for a panel each. By default, as in `etude best`.",
)
@click.option(
    "--x",
    "axis",
    type=click.Choice(["steps", "time"]),
    default="steps",
    show_default=True,
    help="What the curves are drawn by.",
)
@options.labels
@click.option("--title", metavar="TEXT", help="A title above the panels.")
@options.levels("--line", "lines", "Draw a reference line at this value of the first metric.")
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
    keys: Sequence[str],
    axis: str,
    labels: Sequence[str],
    title: str | None,
    lines: Sequence[tuple[str, float]],
    smooth: int,
    no_group: bool,
    output: Path | None,
    results_dir: str,
) -> None:
    """Draw learning curves.

    Each RUN is a run id, a run's folder, or a folder of runs. Runs that differ only in seed become one mean
    with its 95% interval. Each metric, environment and behavior has a panel of its own.
    """
    from etude.analysis import figure
    from etude.analysis.finding import open_runs
    from etude.analysis.panels import plot
    from etude.text.messages import printable
    from etude_cli import answers

    if output:
        figure.check_format(output)
    panels = plot(
        [open_runs(name, results_dir) for name in names],
        keys,
        behavior=behavior,
        labels=labels,
        no_group=no_group,
        by_time=axis == "time",
        smooth=smooth,
        lines=lines,
    )
    if output:
        figure.save_panels(output, panels, title)
        plotted = ", ".join(dict.fromkeys(panel.metric for panel in panels))
        console.log.info("Plotted %s by %s.", printable(plotted), panels[0].x)
        answers.show_path(output)
    else:
        from etude_cli.chart import charts

        answers.show(*charts(panels, title))
