"""Sampling that outlives its workers."""

import logging
from collections.abc import Callable

from etude.curriculum import Distribution
from etude.environments.workers import WorkerLost
from etude.errors import TrainingError
from etude.sampling.records import Position, Request, Sample, Sampler

log = logging.getLogger(__name__)


class RestartingSampler:
    """A `Sampler` that, when a worker is lost, starts new ones, restores their episodes and samples again."""

    def __init__(self, start: Callable[[], Sampler], max_restarts: int) -> None:
        self.exact = True
        self._start = start
        self._sampler = start()
        self._restarts = 0
        self._max_restarts = max_restarts  # negative: no limit

    def begin(self, distribution: Distribution, steps: int, after: Position | None = None) -> Position:
        while True:
            try:
                return self._sampler.begin(distribution, steps, after)
            except WorkerLost as loss:
                self._restart(loss)
                if after is not None:
                    after = self.restore(after, distribution, steps)

    def restore(self, position: Position, distribution: Distribution, steps: int) -> Position:
        while True:
            try:
                position = self._sampler.restore(position, distribution, steps)
            except WorkerLost as loss:
                self._restart(loss)
            else:
                self.exact &= self._sampler.exact
                return position

    def sample(self, position: Position, request: Request) -> Sample:
        losses = 0
        while True:
            try:
                return self._sampler.sample(position, request)
            except WorkerLost as loss:
                self._restart(loss)
            losses += 1
            position = self.restore(position, request.distribution, request.steps)
            if losses > 1:  # these very episodes may be what kills it
                self.exact = False
                position = self.begin(request.distribution, request.steps, position)

    def close(self) -> None:
        self._sampler.close()

    def _restart(self, loss: WorkerLost) -> None:
        if self._restarts == self._max_restarts:
            raise TrainingError(
                f"{loss}\nGiving up: max_lifetime_restarts is {self._max_restarts}."
            ) from loss
        self._restarts += 1
        log.warning("%s\nRestarting the workers (restart %d).", loss, self._restarts)
        self._sampler.close()
        self._sampler = self._start()
