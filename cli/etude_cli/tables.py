"""The tables of `etude runs`."""

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from etude.analysis.differences import describe, short_names
from etude.analysis.groups import joint_name
from etude.analysis.listing import Entry
from etude_cli import answers
from etude_cli.answers import plain
from etude_cli.numbers import number, span

_SETTINGS_SHOWN = 3  # in a terminal; a pipe gets them all


def run_table(entries: Sequence[Entry], metric: str) -> Table:
    heading = "Reward" if "episode_reward" in metric else "Value"
    named = _behavior_heading(entries)
    table = answers.table("Run", *named, "Status", "Steps", heading, "Settings", numeric=("Steps", heading))
    table.columns[1 + len(named)].no_wrap = True
    for entry, settings in zip(entries, _settings(entries), strict=True):
        steps = "-" if entry["steps"] is None else f"{entry['steps']:,}"
        names = [plain(entry["id"]), *(plain(entry.get("behavior", "")) for _ in named)]
        table.add_row(*names, answers.status(entry["status"]), steps, number(entry["value"]), settings)
    return table


def group_table(entries: Sequence[Entry], metric: str) -> Table:
    heading = "Mean reward" if "episode_reward" in metric else "Mean"
    numeric = ("n", heading, "95% t interval")
    named = _behavior_heading(entries)
    table = answers.table("Runs", *named, *numeric, "Settings", numeric=numeric)
    for entry, settings in zip(entries, _settings(entries), strict=True):
        names = [plain(joint_name(entry["runs"])), *(plain(entry.get("behavior", "")) for _ in named)]
        interval = span(entry["low"], entry["high"])
        table.add_row(*names, str(entry["n"]), number(entry["mean"]), interval, settings)
    return table


def _behavior_heading(entries: Sequence[Entry]) -> list[str]:
    """There is such a column only if some run has several behaviors."""
    return ["Behavior"] if any("behavior" in entry for entry in entries) else []


def _settings(entries: Sequence[Entry]) -> list[Text]:
    names = short_names(list({key: None for entry in entries for key in entry["settings"]}))
    cells = []
    for entry in entries:
        pairs = describe(entry["settings"], {key: names[key] for key in entry["settings"]})
        shown = pairs[:_SETTINGS_SHOWN] if answers.is_terminal() else pairs
        more = f" +{len(pairs) - len(shown)}" if pairs != shown else ""
        cells.append(Text.assemble(plain(" ".join(shown)), (more, "dim")))
    return cells
