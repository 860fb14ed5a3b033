"""What `learn` shows while it trains."""

import errno
import json
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TextIO

from etude.errors import TrainingError
from etude.training.launch import Monitor
from etude.training.loop import Loop
from etude_cli.console import abandon, log
from etude_cli.lines import result_line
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

    def started(self, loop: Loop) -> None:
        self.loop = loop
        if not self._quiet and sys.stderr.isatty():
            self._show_panel(loop)

    def result(self, row: Mapping[str, Any]) -> None:
        assert self.loop is not None
        if self._panel:
            self._panel.add(row)
        else:
            parts = self.loop.parts
            log.info("%s", result_line(row, parts.settings.behavior.max_steps, parts.curriculum.lessons()))
        if self._json_output and not answer(self._json_output, json.dumps(row)):
            raise closed_pipe()

    def close(self) -> None:
        """Leave the panel as it stands, and say where the time went."""
        if self._live:
            self._live.stop()
        if self.loop and self.loop.state.finished and not self._quiet:
            from rich.console import Console

            from etude_cli.timers import timer_table

            Console(stderr=True).print(timer_table(self.loop.parts.timers.tree()))

    def _show_panel(self, loop: Loop) -> None:
        from rich.console import Console
        from rich.live import Live

        from etude.analysis import Run
        from etude_cli.panel import LivePanel

        console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        if console.is_dumb_terminal:
            return
        self._panel = LivePanel(loop)
        for row in Run(loop.parts.storage.folder.path).rows():
            self._panel.add(row)
        self._live = Live(self._panel, console=console, refresh_per_second=4)
        self._live.start()


def answer(output: TextIO, line: str) -> bool:
    """Write a line, and return whether anyone is still there to read it."""
    try:
        output.write(f"{line}\n")
    except OSError as error:
        abandon(output.fileno())
        if error.errno in (errno.EPIPE, errno.EIO):  # a pipe's reader, or a terminal, has gone
            return False
        raise TrainingError(f"Cannot write to standard output: {error.strerror}.") from error
    return True
