"""What `learn` shows while it trains."""

import json
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TextIO

from etude.analysis.run import Run
from etude.runs.rows import row_owner
from etude.training.launch import Monitor
from etude.training.loop import Loop
from etude_cli.console import answer, log
from etude_cli.heartbeat import Heartbeat
from etude_cli.lines import result_line
from etude_cli.numbers import duration
from etude_cli.signals import closed_pipe

if TYPE_CHECKING:
    from rich.live import Live

    from etude_cli.panel import LivePanel


class TerminalMonitor(Monitor):
    """A live panel on a terminal, plain lines otherwise, and each row to `json_output` if there is one."""

    def __init__(self, quiet: bool, json_output: TextIO | None) -> None:
        self.loop: Loop | None = None
        self._quiet = quiet
        self._json_output = json_output
        self._live: Live | None = None
        self._panel: LivePanel | None = None
        self._heartbeat: Heartbeat | None = None

    def started(self, loop: Loop) -> None:
        self.loop = loop
        if not self._quiet and sys.stderr.isatty():
            self._show_panel(loop)
        if not self._panel:
            self._heartbeat = Heartbeat(
                lambda: f"step {loop.state.steps:,} after {duration(loop.parts.timers.elapsed)}"
            )

    def result(self, row: Mapping[str, Any]) -> None:
        assert self.loop is not None
        if self._panel:
            self._panel.add(row)
        if self._heartbeat:
            self._heartbeat.postpone()
            parts = self.loop.parts
            name = row_owner(row, list(parts.behaviors))
            max_steps = parts.settings.behaviors[name].max_steps
            shown = name if len(parts.behaviors) > 1 else None
            log.info("%s", result_line(row, max_steps, parts.curriculum.lessons(), shown))
        if self._json_output and not answer(self._json_output, json.dumps(row)):
            raise closed_pipe()

    def close(self) -> None:
        """Leave the panel as it stands, and say where the time went and how each behavior ended."""
        if self._heartbeat:
            self._heartbeat.close()
        if self._live:
            self._live.stop()
        if self.loop and self.loop.state.finished and not self._quiet:
            from etude_cli import answers
            from etude_cli.headlines import summary_table
            from etude_cli.timers import timer_table

            parts, folder = self.loop.parts, self.loop.parts.writer.folder
            answers.show(timer_table(parts.timers.tree()), stderr=True)
            if parts.spec.is_game and folder.is_run() and (summary := summary_table(Run(folder.path))):
                answers.show("", summary, stderr=True)

    def _show_panel(self, loop: Loop) -> None:
        from rich.live import Live

        from etude.analysis.results import read_results
        from etude_cli import answers
        from etude_cli.panel import LivePanel

        console = answers.screen(stderr=True)
        if console.is_dumb_terminal:
            return
        self._panel = LivePanel(loop)
        for row in read_results(loop.parts.writer.folder.path):
            self._panel.add(row)
        self._live = Live(self._panel, console=console, refresh_per_second=4)
        self._live.start()
