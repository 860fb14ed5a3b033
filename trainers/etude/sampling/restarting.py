"""Sampling that outlives its workers."""

import logging
from collections.abc import Callable

from etude.curriculum import ParameterDistribution
from etude.environments.making import EnvConfig
from etude.environments.pool import WorkerLost
from etude.errors import TrainingError
from etude.sampling.exactness import inherits_a_world, rehearse
from etude.sampling.records import Request, Sample, Sampler, SamplerState

log = logging.getLogger(__name__)


class RestartingSampler:
    """A `Sampler` that, when a worker is lost, starts new ones, restores their episodes and samples again."""

    def __init__(self, start: Callable[[], Sampler], env_config: EnvConfig, max_restarts: int) -> None:
        self.exact = True
        self._start = start
        self._env_config = env_config
        self._sampler = start()
        self._suspended = False
        self._restarts = 0
        self._max_restarts = max_restarts  # negative: no limit

    def begin(
        self, distribution: ParameterDistribution, steps: int, after: SamplerState | None = None
    ) -> SamplerState:
        while True:
            try:
                return self._sampler.begin(distribution, steps, after)
            except WorkerLost as loss:
                self._restart(loss)
            if after is not None:
                after = self._recover(after, distribution, steps)

    def restore(
        self, position: SamplerState, distribution: ParameterDistribution, steps: int
    ) -> SamplerState:
        while True:
            try:
                rehearse(self._sampler, position, distribution, steps)
                restored = self._sampler.restore(position, distribution, steps)
            except WorkerLost as loss:
                self._restart(loss)
            else:
                self.exact &= self._sampler.exact and not inherits_a_world(self._env_config, restored)
                return restored

    def sample(self, position: SamplerState, request: Request) -> Sample:
        if self._suspended:
            self._sampler, self._suspended = self._start(), False
            position = self._recover(position, request.distribution, request.steps)
        lost_before = False
        while True:
            try:
                return self._sampler.sample(position, request)
            except WorkerLost as loss:
                self._restart(loss)
            position = self._recover(position, request.distribution, request.steps)
            if lost_before:
                self.exact = False
                log.warning(
                    "The run is no longer exact: a worker was lost twice in the same steps, so the running "
                    "episodes start anew, in case they are the cause."
                )
                position = self.begin(request.distribution, request.steps, position)
            lost_before = True

    def suspend(self) -> None:
        """Close the environments. The next `sample` makes them again, and restores their episodes."""
        self.close()
        self._suspended = True

    def close(self) -> None:
        if not self._suspended:
            self._sampler.close()

    def _recover(
        self, position: SamplerState, distribution: ParameterDistribution, steps: int
    ) -> SamplerState:
        was_exact, position = self.exact, self.restore(position, distribution, steps)
        if was_exact and not self.exact:
            log.warning("The run is no longer exact: the environments could not be put back as they were.")
        return position

    def _restart(self, loss: WorkerLost) -> None:
        self._sampler.close()
        while self._restarts != self._max_restarts:
            self._restarts += 1
            log.warning("%s\nRestarting the workers (restart %d).", loss, self._restarts)
            try:
                self._sampler = self._start()
                return
            except WorkerLost as again:
                loss = again
        raise TrainingError(f"{loss}\nGiving up: max_lifetime_restarts is {self._max_restarts}.") from loss
