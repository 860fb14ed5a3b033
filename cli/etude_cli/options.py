"""The options that several commands share. Spelt out here, so that --help need not load the library."""

import sys

import click

results_dir = click.option(
    "--results-dir",
    default="results",
    show_default=True,
    metavar="DIR",
    help="The folder that holds the runs.",
)
checkpoint = click.option(
    "--checkpoint", default="last", show_default=True, metavar="last|best|STEPS", help="Which checkpoint."
)

# Of the commands that read a config. Left out, `--results-dir` is the config's.
results_dir_setting = click.option(
    "--results-dir", metavar="DIR", help="The folder that holds the runs.  [default: results]"
)
assignments = click.option(
    "--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Change a setting by dotted path."
)
behavior = click.option("--behavior", metavar="NAME", help="Which of several behaviors to train.")
quiet = click.option("--quiet", is_flag=True, help="Show only warnings and errors.")
debug = click.option("--debug", is_flag=True, help="Show full tracebacks.")

# Of the commands that compare runs.
metric = click.option(
    "--metric",
    metavar="KEY",
    help="Any result key. By default, the metric of the runs' sweep or evaluation, or else the reward.",
)
mode = click.option(
    "--mode",
    type=click.Choice(["max", "min"]),
    help="Whether high or low is good.  [default: as the runs' sweep or evaluation has it, or max]",
)
scope = click.option(
    "--scope",
    type=click.Choice(["last", "all", "avg", "last-5-avg", "last-10-avg"]),
    default="last",
    show_default=True,
    help="Which of a run's finite values count: the last, the best of all, or a mean.",
)


def config_source(config: str) -> str | bytes:
    """What `etude.settings.load` takes for a CONFIG argument: its path, or for `-` the text."""
    from etude.settings.reading import MAX_BYTES

    return sys.stdin.buffer.read(MAX_BYTES + 1) if config == "-" else config
