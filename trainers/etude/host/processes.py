"""Other programs' processes."""

import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any


class Child:
    """A program that no Ctrl-C reaches, and that cannot outlive this process."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str], output: IO[bytes]) -> None:
        self._process = _apart(command, subprocess.DEVNULL, output, environment)
        watchdog = [sys.executable, "-I", "-S", str(Path(__file__).with_name("watchdog.py"))]
        try:
            self._watchdog = _apart([*watchdog, str(self._process.pid)], subprocess.PIPE, subprocess.DEVNULL)
        except BaseException:
            self._process.kill()
            raise

    @property
    def status(self) -> int | None:
        """None while it runs."""
        return self._process.poll()

    def end(self, patience: float) -> None:
        """Give it these seconds to exit, and then kill it and whatever it has started."""
        try:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(patience)
        finally:
            self._watchdog.communicate(b"!")
            self._process.kill()
            self._process.wait()


def cause_of_death(status: int) -> str:
    names = {number.value: number.name for number in signal.Signals}
    return f"was killed by {names.get(-status, -status)}" if status < 0 else f"exited with status {status}"


def _apart(
    command: Sequence[str], source: int, output: Any, environment: Mapping[str, str] | None = None
) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        command,
        stdin=source,
        stdout=output,
        stderr=output,
        env=environment,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )
