"""Environments spread over worker processes."""

import multiprocessing
import signal
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from multiprocessing import resource_tracker
from typing import Any

from etude.environments.checks import Fault
from etude.environments.lanes import EnvSpec, EpisodeStart, FinalInfo, TeamResult, Tick
from etude.environments.worker import serve, shared_buffers
from etude.errors import EtudeError, TrainingError
from etude.host.processes import cause_of_death
from etude.host.signals import holding_signals

SECONDS_TO_START = 60.0  # on top of the timeout, since imports on a cluster's file system can be slow
_SECONDS_TO_ANSWER_LAST_REQUESTS = 1.0
_SECONDS_TO_CLOSE = 10.0  # for a worker that is known to be listening


class WorkerLost(TrainingError):
    """A worker died or fell silent. The episodes that it was running are gone."""


def shares(count: int, workers: int) -> list[range]:
    """Split environments as evenly as possible, leaving no worker idle."""
    workers = min(workers, count)
    return [range(*ends) for ends in pairwise(count * n // workers for n in range(workers + 1))]


@contextmanager
def _blocking_ctrl_c() -> Iterator[None]:
    """A new process inherits this, and so prints no traceback for a Ctrl-C that comes while it imports."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # which lets Ctrl-C through again when it first starts
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class _Worker:
    def __init__(self, number: int, share: range, spec: EnvSpec, count: int, blocks: list[Any]) -> None:
        context = multiprocessing.get_context("spawn")
        self.share = share
        self._first_lanes = {name: spec.lanes(name, share).start for name in spec.spaces}
        self._label = f"Worker {number} (environments {share[0]} to {share[-1]})"
        self._commands, commands = context.Pipe()
        self._stacks, stacks = context.Pipe()
        arguments = (spec, count, blocks, share, commands, stacks)
        self._process = context.Process(target=serve, args=arguments, name=f"etude-worker-{number}")
        with _blocking_ctrl_c():
            self._process.start()
        commands.close()
        stacks.close()
        self._busy = True

    def send(self, command: tuple[str, Any] | None) -> None:
        self._busy |= command is not None
        with suppress(OSError):  # `receive` reports the death
            self._commands.send(command)

    def receive(self, timeout: float) -> Any:
        try:
            if not self._commands.poll(timeout):
                raise WorkerLost(f"{self._label} was silent for {timeout:g} s (timeout_wait).{self._stack()}")
            reply = self._commands.recv()
        except (EOFError, OSError):
            raise WorkerLost(f"{self._label} {self._cause_of_death()}.") from None
        self._busy = False
        if isinstance(reply, Fault):
            raise Fault(self.share[reply.index], reply.what, reply.details)
        if isinstance(reply, EtudeError):
            raise reply
        return reply

    def in_the_pool(self, final: FinalInfo) -> FinalInfo:
        """A worker numbers its own environments and lanes from 0."""
        lane = self._first_lanes[final.behavior] + final.lane
        return final._replace(environment=self.share[final.environment], lane=lane)

    def end(self, asked_at: float) -> None:
        patience = _SECONDS_TO_ANSWER_LAST_REQUESTS if self._busy else _SECONDS_TO_CLOSE
        self._process.join(max(0, asked_at + patience - time.monotonic()))
        self._process.kill()
        self._process.join()
        self._commands.close()
        self._stacks.close()

    def _stack(self) -> str:
        self._stacks.send(None)
        if self._stacks.poll(_SECONDS_TO_ANSWER_LAST_REQUESTS):
            return f" It was at:\n{self._stacks.recv()}"
        return " It is stopped, or stuck in compiled code."

    def _cause_of_death(self) -> str:
        self._process.join(_SECONDS_TO_ANSWER_LAST_REQUESTS)
        return cause_of_death(self._process.exitcode or 0)


class WorkerPool:
    """`Environments` whose arrays lie in shared memory; only commands and endings go through pipes."""

    def __init__(self, spec: EnvSpec, count: int, workers: int, timeout: float) -> None:
        blocks: list[Any] = []
        self.buffers = shared_buffers(spec, count, blocks)
        self._timeout = timeout
        self._workers: list[_Worker] = []
        try:
            for number, share in enumerate(shares(count, workers)):
                with holding_signals():  # or a worker is started that `close` does not know
                    self._workers.append(_Worker(number, share, spec, count, blocks))
            for worker in self._workers:
                worker.receive(timeout + SECONDS_TO_START)
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise TrainingError(f"Cannot start {workers} workers: {error}. Try fewer.") from error
            if isinstance(error, WorkerLost):
                raise WorkerLost(
                    f"{error} It had not yet made its environments. A script that calls etude.learn with "
                    'workers must do so under `if __name__ == "__main__":`.'
                ) from None
            raise

    def reset(self, starts: Mapping[int, EpisodeStart]) -> dict[int, Any]:
        busy = []
        for worker in self._workers:
            if own := {n: starts[index] for n, index in enumerate(worker.share) if index in starts}:
                worker.send(("reset", own))
                busy.append(worker)
        return {it.share[index]: state for it in busy for index, state in it.receive(self._timeout).items()}

    def step(self, only: Sequence[int] | None = None) -> Tick:
        busy = []
        for worker in self._workers:
            own = only and [index - worker.share.start for index in only if index in worker.share]
            if own != []:
                worker.send(("step", own))
                busy.append(worker)
        ended: list[FinalInfo] = []
        over: list[int] = []
        teams: list[TeamResult] = []
        for worker in busy:
            if tick := worker.receive(self._timeout):
                ended += map(worker.in_the_pool, tick.ended)
                over += [worker.share[index] for index in tick.over]
                teams += [it._replace(environment=worker.share[it.environment]) for it in tick.teams]
        return Tick(ended, over, teams)

    def close(self) -> None:
        for worker in self._workers:
            worker.send(None)
        asked_at = time.monotonic()
        while self._workers:
            self._workers.pop().end(asked_at)
