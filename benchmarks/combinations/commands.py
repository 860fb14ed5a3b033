"""Etude's commands in forks, which spares them the imports. This process must never start JAX."""

import gc
import importlib
import multiprocessing
import os
import signal
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from etude_cli.main import etude

_PRELOADED = (
    "benchmarks.combinations.pure",
    "etude.demonstrations.minari",
    "etude.environments.unity.pool",
    "etude.inference.export",
    "etude.learning.off_policy",
    "etude.learning.on_policy",
    "etude.scoring.playing",
    "etude.training.launch",
    "etude_cli.monitor",
    "minari.dataset._storages.hdf5_storage",
    "tensorboardX",
)
_PATIENCE = 600  # seconds
_kill_at: int | None = None  # set only in a fork


class Done(NamedTuple):
    status: int | None
    answers: str
    messages: str


class Killer:
    """A callback that sends its own process `kill -9`, since a run this short would outrun another's."""

    def on_result_logged(self, result: Mapping[str, Any]) -> None:
        if _kill_at and result["timesteps_total"] >= _kill_at:
            os.kill(os.getpid(), signal.SIGKILL)


def run(folder: Path, *arguments: str, kill_at: int | None = None) -> Done:
    """`etude ARGUMENTS`, in this folder."""
    for module in _PRELOADED:
        importlib.import_module(module)
    gc.freeze()  # or each fork would walk through all that they hold
    outputs = folder / "answers.txt", folder / "messages.txt"

    def command() -> None:
        global _kill_at
        _kill_at = kill_at
        os.chdir(folder)
        for descriptor, path in enumerate(outputs, 1):
            os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), descriptor)
        etude(arguments)

    process = multiprocessing.get_context("fork").Process(target=command)
    process.start()
    process.join(_PATIENCE)
    status = process.exitcode  # None if it hangs
    process.kill()
    process.join()
    return Done(status, *(path.read_text() for path in outputs))
