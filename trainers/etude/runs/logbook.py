"""`learn.log`: what the library logs during a run, whether or not the program around it shows that."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from etude.text.messages import printable


class Logbook(logging.Handler):
    """Lines wait in memory until the run has a folder that may be written to."""

    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        self._waiting: list[str] = []
        self._file: BinaryIO | None = None

    def open(self, path: Path) -> None:
        """The file stays open, so that no line goes to another run that later has this path."""
        with suppress(OSError):  # a save will report it
            self._file = path.open("ab", buffering=0)

    def emit(self, record: logging.LogRecord) -> None:
        self._waiting.append(printable(self.format(record), keep="\n") + "\n")
        if self._file:
            lines, self._waiting = self._waiting, []
            with suppress(OSError):
                self._file.write("".join(lines).encode())

    def close(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.close()
        super().close()


class _ToRoot(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        logging.root.handle(record)


@contextmanager
def keeping_a_log() -> Iterator[Logbook]:
    """Hear the library from INFO up, while the root logger gets only what it would have got anyway."""
    library, logbook = logging.getLogger("etude"), Logbook()
    level, propagate, shown = library.level, library.propagate, library.getEffectiveLevel()
    reached_root = propagate and (logging.root.handlers or not library.handlers)
    handlers = [logbook, _ToRoot(shown)] if reached_root else [logbook]
    library.setLevel(min(shown or logging.DEBUG, logging.INFO))
    library.propagate = False
    for handler in handlers:
        library.addHandler(handler)
    try:
        yield logbook
    except BaseException as error:
        level_name = "INFO" if isinstance(error, KeyboardInterrupt) else "ERROR"
        text = f"Stopped: {str(error) or type(error).__name__}"
        logbook.handle(logging.makeLogRecord({"levelname": level_name, "msg": text}))
        raise
    finally:
        for handler in handlers:
            library.removeHandler(handler)
            handler.close()
        library.setLevel(level)
        library.propagate = propagate
