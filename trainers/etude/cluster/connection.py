"""Connecting to Ray. This module can be imported without it."""

import logging
import os
import re
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from etude.errors import SettingsError, missing_extra
from etude.host.cores import usable_cores

_SECONDS_TO_ANSWER = 10  # Ray itself would try a wrong address for minutes
_FORMS = "Give the HOST:PORT of the head node, `auto` for a cluster that runs here, or `local` to start one."
_TOKEN = (
    "Etude must have the cluster's token. Print it with `ray get-auth-token` on the head node, and put it in "
    "~/.ray/auth_token here. RAY_AUTH_TOKEN and RAY_AUTH_TOKEN_PATH, if set, are used instead of that file."
)


@contextmanager
def connected(address: str, cpus: int = 0) -> Iterator[None]:
    """`local` starts a cluster with at least `cpus` CPUs. A program that is connected already stays so."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address not in ("local", "auto"):
        _refuse_unreachable(address)
    try:
        import ray
    except ImportError:
        raise missing_extra("ray", "--ray") from None
    if ray.is_initialized():
        yield
        return

    try:
        with _keeping_sigterm(), _on_loopback() if address == "local" else nullcontext():
            size = max(cpus, usable_cores()) if address == "local" else None
            try:
                ray.init(address, num_cpus=size, include_dashboard=False, logging_level=logging.ERROR)
            except ray.exceptions.AuthenticationError as error:
                raise SettingsError(
                    f"Cannot join the Ray cluster at {address}: the token is missing or wrong. {_TOKEN}\n"
                    f"Ray says: {error.message}"
                ) from error
            except (ConnectionError, RuntimeError, ValueError) as error:
                raise SettingsError(
                    f"Cannot join the Ray cluster at {address}: {error}\n"
                    f"Etude must run on one of its nodes, with the same versions of Python and Ray. {_FORMS}"
                ) from error
        yield
    finally:
        with _keeping_sigterm():
            ray.shutdown()


def _refuse_unreachable(address: str) -> None:
    parts = re.fullmatch(r"\[?([^/\[\]]+)\]?:(\d{1,5})", address)
    if not parts or int(parts[2]) >= 2**16:
        raise SettingsError(f"{address!r} is not a Ray address that Etude can use. {_FORMS}")
    try:
        socket.create_connection((parts[1], int(parts[2])), _SECONDS_TO_ANSWER).close()
    except (OSError, UnicodeError) as error:
        raise SettingsError(f"No Ray cluster answers at {address}: {error}. {_FORMS}") from error


@contextmanager
def _on_loopback() -> Iterator[None]:
    """Told to use 127.0.0.1, Ray takes the machine's public address instead, unless clusters are off."""
    from ray._private import ray_constants

    before, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    try:
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = before


@contextmanager
def _keeping_sigterm() -> Iterator[None]:
    """Ray installs a handler that exits, where the program's own would save first."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
