"""The options that say how runs are compared. Spelt out here, so that --help need not load the library."""

import click

metric_option = click.option(
    "--metric",
    metavar="KEY",
    help="Any result key. By default, the first of evaluation/episode_reward_mean, episode_reward_last100 "
    "and episode_reward_mean that every run reports.",
)
mode_option = click.option(
    "--mode",
    type=click.Choice(["max", "min"]),
    default="max",
    show_default=True,
    help="Whether high or low is good.",
)
scope_option = click.option(
    "--scope",
    type=click.Choice(["last", "all", "avg", "last-5-avg", "last-10-avg"]),
    default="last",
    show_default=True,
    help="Which of a run's finite values count: the last, the best of all, or a mean.",
)
