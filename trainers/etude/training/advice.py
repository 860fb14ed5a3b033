"""Suggesting worker processes when the timers show that they would pay."""

import logging

from etude.host.cores import usable_cores
from etude.runs.timers import Timers
from etude.settings.schema import EnvSettings

log = logging.getLogger(__name__)

_SLOW_STEP_SECONDS = 200e-6  # a round trip to a worker costs about half of this


class WorkerAdvice:
    def __init__(self, settings: EnvSettings, timers: Timers, is_batched: bool = False) -> None:
        self._timers = timers
        self._envs = settings.num_envs
        self._cores = usable_cores()
        self._wanted = self._cores > 1 and not (settings.num_workers or settings.ray or is_batched)

    def consider(self, steps: int) -> None:
        """Say it at most once."""
        stepping = self._timers.total("sample/environment")
        dominates = stepping > (self._timers.total("sample") + self._timers.total("learn")) / 2
        envs_per_worker = max(1, self._envs / self._cores)
        if self._wanted and dominates and stepping * envs_per_worker > _SLOW_STEP_SECONDS * steps:
            self._wanted = False
            how = f"--num-workers {min(self._cores, self._envs)}"
            if self._envs == 1:
                how = f"A new run with --num-envs {self._cores} --num-workers {self._cores}"
            log.info("Stepping the environments takes most of the time. %s may be faster.", how)
