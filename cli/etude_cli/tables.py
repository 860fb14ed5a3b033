"""The tables of `etude runs`."""

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from etude.analysis.differences import describe, short_names
from etude.analysis.listing import Entry
from etude_cli import answers
from etude_cli.answers import plain
from etude_cli.numbers import number, span

_SETTINGS_SHOWN = 3  # in a terminal; a pipe gets them all


def run_table(entries: Sequence[Entry], metric: str) -> Table:
    heading = "Reward" if "episode_reward" in metric else "Value"
    table = answers.table("Run", "Status", "Steps", heading, "Settings", numeric=("Steps", heading))
    table.columns[1].no_wrap = True
    for entry, settings in zip(entries, _settings(entries), strict=True):
        steps = "-" if entry["steps"] is None else f"{entry['steps']:,}"
        table.add_row(
            plain(entry["id"]), answers.status(entry["status"]), steps, number(entry["value"]), settings
        )
    return table


def group_table(entries: Sequence[Entry], metric: str) -> Table:
    from etude.analysis.groups import joint_name  # NumPy is slow to import

    heading = "Mean reward" if "episode_reward" in metric else "Mean"
    numeric = ("n", heading, "95% interval")
    table = answers.table("Runs", *numeric, "Settings", numeric=numeric)
    for entry, settings in zip(entries, _settings(entries), strict=True):
        name = plain(joint_name(entry["runs"]))
        interval = span(entry["low"], entry["high"])
        table.add_row(name, str(entry["n"]), number(entry["mean"]), interval, settings)
    return table


def _settings(entries: Sequence[Entry]) -> list[Text]:
    names = short_names(list({key: None for entry in entries for key in entry["settings"]}))
    cells = []
    for entry in entries:
        pairs = describe(entry["settings"], {key: names[key] for key in entry["settings"]})
        shown = pairs[:_SETTINGS_SHOWN] if answers.is_terminal() else pairs
        more = f" +{len(pairs) - len(shown)}" if pairs != shown else ""
        cells.append(Text.assemble(plain(" ".join(shown)), (more, "dim")))
    return cells
