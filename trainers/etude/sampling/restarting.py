"""Sampling that outlives its workers."""

import logging
from collections.abc import Callable

from etude.environments.pool import WorkerLost
from etude.errors import TrainingError
from etude.sampling.exactness import rehearse
from etude.sampling.records import EpisodePlan, Request, Sample, Sampler, SamplerState

log = logging.getLogger(__name__)


class RestartingSampler:
    """A `Sampler` that, when a worker is lost, starts new ones, restores their episodes and samples again."""

    def __init__(self, start: Callable[[], Sampler], max_restarts: int, keeps_one_world: bool) -> None:
        self.exact = True
        self._start = start
        self._keeps_one_world = keeps_one_world
        self._sampler = start()
        self._suspended = False
        self._restarts = 0
        self._max_restarts = max_restarts  # negative: no limit

    def begin(self, plan: EpisodePlan, steps: int, after: SamplerState | None = None) -> SamplerState:
        while True:
            try:
                return self._sampler.begin(plan, steps, after)
            except WorkerLost as loss:
                self._restart(loss)
            if after is not None:
                after = self._recover(after, plan, steps)

    def restore(self, state: SamplerState, plan: EpisodePlan, steps: int) -> SamplerState:
        while True:
            try:
                rehearse(self._sampler, state, plan, steps)
                restored = self._sampler.restore(state, plan, steps)
            except WorkerLost as loss:
                self._restart(loss)
            else:
                inherits = self._keeps_one_world and any(log.number for log in restored.logs)
                self.exact &= self._sampler.exact and not inherits
                return restored

    def sample(self, state: SamplerState, request: Request) -> Sample:
        if self._suspended:
            self._sampler, self._suspended = self._start(), False
            state = self._recover(state, request.plan, request.steps)
        lost_before = False
        while True:
            try:
                sample = self._sampler.sample(state, request)
                self.exact &= self._sampler.exact
                return sample
            except WorkerLost as loss:
                self._restart(loss)
            state = self._recover(state, request.plan, request.steps)
            if lost_before:
                self.exact = False
                log.warning(
                    "The run is no longer exact: a worker was lost twice in the same steps, so the running "
                    "episodes start anew, in case they are the cause."
                )
                state = self.begin(request.plan, request.steps, state)
            lost_before = True

    def suspend(self) -> None:
        """Close the environments. The next `sample` makes them again, and restores their episodes."""
        self.close()
        self._suspended = True

    def close(self) -> None:
        if not self._suspended:
            self._sampler.close()

    def _recover(self, state: SamplerState, plan: EpisodePlan, steps: int) -> SamplerState:
        was_exact, state = self.exact, self.restore(state, plan, steps)
        if was_exact and not self.exact:
            log.warning("The run is no longer exact: the environments could not be put back as they were.")
        return state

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
