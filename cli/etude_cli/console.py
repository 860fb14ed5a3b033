"""What every command shares: answers on standard output, talk on standard error, and exit statuses."""

import errno
import io
import logging
import os
import re
import signal
import sys
import traceback
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from typing import Any, TextIO

import click

from etude.errors import EtudeError, TrainingError
from etude.host.exiting import exiting_promptly
from etude.text.messages import printable

log = logging.getLogger("etude")

CLOSED_PIPE = 141


class _Messages(logging.Handler):
    """Prints the library's log as plain text."""

    def emit(self, record: logging.LogRecord) -> None:
        text = printable(record.getMessage(), keep="\n")
        if record.levelno >= logging.WARNING:
            text = f"{record.levelname.capitalize()}: {text}"
        with suppress(OSError):  # a reader or a terminal that has gone must not stop a save
            sys.stderr.write(f"{text}\n")  # looked up now, since a live panel replaces it


class Program(click.Command):
    """A command that can be a process's entry point."""

    def __call__(self, args: Sequence[str] | None = None, *more: Any, **options: Any) -> Any:
        # Given its own arguments, it is part of another program, whose end is that program's affair.
        with exiting_promptly() if args is None else nullcontext():
            return super().__call__(args, *more, **options)


class Command(Program):
    """A command that shows the library's log, and turns its errors into a message and an exit status."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.BadParameter as error:  # click's "integer range" sounds like several numbers
            said = re.fullmatch(r"(.* is not) a valid (integer|float)( range)?\.", error.message)
            if not (said and error.param):
                raise
            wanted = "a number." if said[2] == "float" else "a whole number."
            if said[2] == "integer" and getattr(error.param.type, "min", None) == 1:
                wanted = "a count. Give one whole number."
            raise click.BadParameter(f"{said[1]} {wanted}", ctx, error.param) from None

    def invoke(self, ctx: click.Context) -> Any:
        debug = ctx.params.get("debug", False)
        messages = _Messages(logging.WARNING if ctx.params.get("quiet") else logging.NOTSET)
        log.setLevel(logging.DEBUG if debug else logging.INFO)
        log.propagate = False
        log.addHandler(messages)
        try:
            return super().invoke(ctx)
        except EtudeError as error:
            if ctx.params.get("debug"):  # which a config may have set meanwhile
                traceback.print_exc()
            log.error("%s", error)
            ctx.exit(error.exit_status)
        except BrokenPipeError:
            _abandon(1)
            ctx.exit(CLOSED_PIPE)
        except KeyboardInterrupt:  # click would exit with 1, which means a failure
            ctx.exit(128 + signal.SIGINT)
        finally:
            log.removeHandler(messages)
            log.propagate = True
            log.setLevel(logging.NOTSET)


class _Talk(io.FileIO):
    """Work that takes days must not fail, nor change its exit status, because nobody is listening."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def _abandon(descriptor: int) -> None:
    """Give up on an output that has failed, or the flush at exit fails again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def reserve_stdout() -> TextIO:
    """Send whatever users' code prints, from Python or from C, to standard error; return the real output."""
    sys.stdout.flush()
    encoding = sys.stdout.encoding
    answers = os.fdopen(os.dup(1), "w", buffering=1, encoding=encoding, errors="surrogateescape")
    os.dup2(2, 1)
    if sys.stderr is sys.__stderr__:
        talk = io.BufferedWriter(_Talk(2, "w", closefd=False))
        sys.stderr = io.TextIOWrapper(talk, encoding, "backslashreplace", line_buffering=True)
    sys.stdout = sys.stderr
    return answers


def answer(output: TextIO, line: str) -> bool:
    """Write a line to the output that was reserved, and return whether anyone is still there to read it."""
    try:
        output.write(f"{line}\n")
    except OSError as error:
        _abandon(output.fileno())
        if error.errno in (errno.EPIPE, errno.EIO):  # a pipe's reader, or a terminal, has gone
            return False
        raise TrainingError(f"Cannot write to standard output: {error.strerror}.") from error
    return True
