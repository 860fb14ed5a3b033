"""The table of `etude sweep`: live on a terminal, and whole at the end."""

import time
from contextlib import suppress

from rich.live import Live
from rich.table import Table
from rich.text import Text

from etude.analysis.differences import describe, short_names
from etude.sweeps.runner import SweepRunner
from etude.sweeps.standings import interval, ranked
from etude.sweeps.state import Combination
from etude_cli import answers
from etude_cli.answers import plain
from etude_cli.heartbeat import Heartbeat
from etude_cli.numbers import number, span

_REFRESH_SECONDS = 0.5
_OTHER_LINES = 4  # the title, the heading, and room for the prompt


class SweepMonitor:
    """A live table on a terminal, and otherwise a sign of life between the trials' lines."""

    def __init__(self, quiet: bool) -> None:
        self.runner: SweepRunner | None = None
        self._quiet = quiet
        self._console = answers.screen(stderr=True)
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._shown_at = 0.0
        self._running: set[str] = set()
        self._heartbeat = None if quiet or self._console.is_interactive else Heartbeat(self._progress)

    def watch(self, runner: SweepRunner) -> None:
        self.runner = runner
        if self._heartbeat and self._running - runner.running.keys():  # a job that ends gets a line
            self._heartbeat.postpone()
        self._running = set(runner.running)
        due = time.monotonic() > self._shown_at + _REFRESH_SECONDS
        if due and self._console.is_interactive and not self._quiet:
            self._shown_at = time.monotonic()
            with suppress(OSError):  # the terminal may be gone
                self._live.start()
                self._live.update(standings(runner, self._console.height - _OTHER_LINES), refresh=True)

    def _progress(self) -> str:
        if not self.runner:
            return "preparing the sweep"
        steps = sum(trial.steps for it in self.runner.state.combinations for trial in it.trials)
        return f"{_ended(self.runner)}, after {steps:,} steps in all"

    def close(self) -> None:
        if self._heartbeat:
            self._heartbeat.close()
        with suppress(OSError):
            self._live.stop()
            if self.runner and not self._quiet:
                answers.show(standings(self.runner), wrap=self._console.is_terminal, stderr=True)


def standings(runner: SweepRunner, most: int | None = None) -> Table:
    """With `most` rows, those that are running come before the others."""
    plan, every = runner.state.plan, runner.state.combinations
    order = list(enumerate(ranked(every, plan.objective.mode), 1))
    shown = sorted(order, key=lambda entry: not _is_running(entry[1], runner))[:most]
    names = short_names(list(plan.axes))
    numeric = ("Rank", "Number", "Steps", "n", "Mean", "95% t interval")
    table = answers.table(*numeric[:2], "Status", *numeric[2:], "Settings", numeric=numeric)
    table.title = plain(f"{plan.objective}: {_ended(runner)}")
    table.title_justify = "left"
    table.columns[2].no_wrap = True
    for rank, combination in sorted(shown, key=lambda entry: entry[0]):
        n, mean, low, high = interval(combination) or (0, None, None, None)
        table.add_row(
            str(rank),
            str(combination.number),
            _status(combination, runner),
            f"{sum(trial.steps for trial in combination.trials):,}",
            str(n),
            number(mean),
            span(low, high),
            plain(" ".join(describe(_rounded(combination), names))),
        )
    return table


def _ended(runner: SweepRunner) -> str:
    ended = sum(it.outcome is not None for it in runner.state.combinations)
    return f"{ended} of {runner.state.plan.count} combinations ended"


def _is_running(combination: Combination, runner: SweepRunner) -> bool:
    return any(trial.name in runner.running for trial in combination.trials)


def _status(combination: Combination, runner: SweepRunner) -> Text:
    return answers.status(
        combination.outcome or ("running" if _is_running(combination, runner) else "waiting")
    )


def _rounded(combination: Combination) -> dict[str, object]:
    values = combination.values
    return {key: float(f"{it:.6g}") if isinstance(it, float) else it for key, it in values.items()}
