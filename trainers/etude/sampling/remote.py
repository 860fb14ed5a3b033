"""Sampling on Ray actors. Each has a share of the environments and a copy of the policy."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import ray

from etude.cluster.shipping import Shipment
from etude.core.trajectory import Trajectory
from etude.curriculum import ParameterDistribution
from etude.environments.pool import WorkerLost, shares
from etude.environments.serial import EnvSpec
from etude.errors import EtudeError, TrainingError
from etude.networks.actor import Actor
from etude.sampling.records import Request, Sample, SamplerState
from etude.sampling.restarting import RestartingSampler
from etude.sampling.rollout_worker import RolloutWorker
from etude.settings import Settings
from etude.settings.trainers import TRAINERS

log = logging.getLogger(__name__)

_INLINE_BYTES = 100_000  # Ray stores a larger argument anew for each call, unless it is stored once first
_ROWS_WORTH_A_TRIP = 64  # with fewer steps of a fast environment, the trip is a large part of the time
_POLL_SECONDS = 0.2
_SECONDS_TO_CLOSE = 2.0


@contextmanager
def sampling_on_ray(
    settings: Settings,
    spec: EnvSpec,
    policy: Actor,
    code: Shipment,
    check_interrupt: Callable[[], None],
) -> Iterator[RestartingSampler]:
    actors = _Actors(settings, spec, policy, code, check_interrupt)
    try:
        restarts = settings.env_settings.max_lifetime_restarts
        yield RestartingSampler(lambda: RemoteSampler(actors), spec.env_config, restarts)
    finally:
        actors.close()


def warn_of_short_trips(settings: Settings, rows: int) -> None:
    if rows < _ROWS_WORTH_A_TRIP and TRAINERS[settings.behavior.trainer_type].learns_from == "replay":
        log.warning(
            "With this train_freq, each round trip to the actors samples only %d steps of each environment. "
            "Unless steps are slow, that may be slower than without Ray. Try hyperparameters.train_freq: %d.",
            rows,
            _ROWS_WORTH_A_TRIP * settings.env_settings.num_envs,
        )


class RemoteSampler:
    """A `Sampler` that splits each position among the actors, and joins what they return."""

    def __init__(self, actors: "_Actors") -> None:
        self.exact = True
        self._actors = actors
        self._shares = actors.shares

    def begin(
        self, distribution: ParameterDistribution, steps: int, after: SamplerState | None = None
    ) -> SamplerState:
        arguments = [(distribution, steps, after and _part(after, share)) for share in self._shares]
        return _joined_position(self._actors.call("begin", arguments))

    def restore(
        self, position: SamplerState, distribution: ParameterDistribution, steps: int
    ) -> SamplerState:
        arguments = [(distribution, steps, _part(position, share)) for share in self._shares]
        positions, exact = zip(*self._actors.call("restore", arguments), strict=True)
        self.exact &= all(exact)
        return _joined_position(positions)

    def sample(self, position: SamplerState, request: Request) -> Sample:
        request = for_actors(request)
        is_large = sum(array.nbytes for array in request.weights.values()) > _INLINE_BYTES
        sent = ray.put(request) if is_large else request
        return _joined(self._actors.call("sample", [(sent,)] * len(self._shares)))

    def close(self) -> None:
        """The actors outlive this sampler, so that a restart replaces only those that were lost."""


def for_actors(request: Request) -> Request:
    """Without the critic, which acting never reads."""
    weights = {name: it for name, it in request.weights.items() if not name.startswith("critic/")}
    return request._replace(weights=weights)


def _joined(samples: Sequence[Sample]) -> Sample:
    rollouts = [sample.rollout for sample in samples]
    *timed, memories = zip(*rollouts, strict=True)
    rollout = Trajectory._make(
        [*(_side_by_side(it, axis=1) for it in timed), _side_by_side(memories, axis=0)]
    )
    # Each actor's outcomes are in order, so it is enough to know whose turn it is.
    queues = [iter(sample.reports) for sample in samples]
    owners = np.repeat(range(len(samples)), [len(memory) for memory in memories])
    reports = [next(queues[owner]) for owner in owners[np.nonzero(rollout.terminated | rollout.truncated)[1]]]
    position = _joined_position([sample.position for sample in samples])
    return Sample(rollout, reports, position, max(sample.stepping_seconds for sample in samples))


def _side_by_side(pieces: Sequence[Any], axis: int) -> Any:
    if isinstance(pieces[0], tuple):
        return tuple(np.concatenate(part, axis) for part in zip(*pieces, strict=True))
    return np.concatenate(pieces, axis)


def _joined_position(positions: Sequence[SamplerState]) -> SamplerState:
    logs, observations, memories = zip(*positions, strict=True)
    flat = tuple(episode_log for own in logs for episode_log in own)
    return SamplerState(flat, _side_by_side(observations, axis=0), _side_by_side(memories, axis=0))


def _part(position: SamplerState, share: range) -> SamplerState:
    rows = slice(share.start, share.stop)
    observations = tuple(part[rows] for part in position.observations)
    return SamplerState(position.logs[rows], observations, position.memory[rows])


class _Actors:
    """One for each share. A call raises WorkerLost if some have died, and the next call replaces them."""

    def __init__(
        self,
        settings: Settings,
        spec: EnvSpec,
        policy: Actor,
        code: Shipment,
        check_interrupt: Callable[[], None],
    ) -> None:
        self.shares = shares(settings.env_settings.num_envs, settings.env_settings.num_workers)
        self._setup = [ray.put(it) for it in (settings, spec, policy, code)]
        self._patience = settings.env_settings.timeout_wait
        self._check_interrupt = check_interrupt
        self._class = ray.remote(RolloutWorker)
        self._handles: dict[int, Any] = {}
        self._started: set[int] = set()

    def call(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
        if missing := [number for number in range(len(self.shares)) if number not in self._started]:
            self._start(missing)
        return self._gather(
            {n: self._handles[n].call.remote(method, *own) for n, own in enumerate(arguments)}
        )

    def close(self) -> None:
        closing = [self._handles[number].call.remote("close") for number in self._started]
        ray.wait(closing, num_returns=len(closing), timeout=_SECONDS_TO_CLOSE)
        for handle in self._handles.values():
            ray.kill(handle)

    def _start(self, numbers: list[int]) -> None:
        pings = {number: self._place(number, cpus=1).call.remote("ping") for number in numbers}
        waiting = self._wait(list(pings.values()), self._patience)
        if unplaced := [number for number in numbers if pings[number] in waiting]:
            log.warning(
                "Ray found no free CPU for %d of the actors in %g s (timeout_wait), so they share busy ones.",
                len(unplaced),
                self._patience,
            )
            for number in unplaced:
                self._place(number, cpus=0)
        self._gather(
            {n: self._handles[n].call.remote("start", *self._setup, self.shares[n]) for n in numbers}
        )
        self._started.update(numbers)

    def _place(self, number: int, cpus: int) -> Any:
        if number in self._handles:
            ray.kill(self._handles[number])
        self._handles[number] = self._class.options(num_cpus=cpus, scheduling_strategy="SPREAD").remote()
        return self._handles[number]

    def _gather(self, calls: Mapping[int, Any]) -> list[Any]:
        self._wait(list(calls.values()))
        replies, losses = [], []
        for number, call in calls.items():
            share = self.shares[number]
            label = f"Actor {number} (environments {share[0]} to {share[-1]})"
            try:
                replies.append(ray.get(call))
            except ray.exceptions.RayTaskError as error:
                raise TrainingError(f"{label} failed.\n{error}") from error
            except (
                ray.exceptions.RayActorError,
                ray.exceptions.ObjectLostError,
                ray.exceptions.OutOfMemoryError,
            ) as error:
                self._started.discard(number)
                log.debug("%s: %s", label, error)
                losses.append(f"{label} was lost: it or its node died, or a step outlasted timeout_wait.")
            except ray.exceptions.RayError as error:
                raise TrainingError(f"{label} gave no answer that can be read.\n{error}") from error
        for reply in replies:
            if isinstance(reply, EtudeError):
                raise reply
        if losses:
            raise WorkerLost("\n".join(losses))
        return replies

    def _wait(self, calls: list[Any], seconds: float = float("inf")) -> list[Any]:
        """Return the calls that are still unanswered after this long."""
        deadline = time.monotonic() + seconds
        while calls and time.monotonic() < deadline:
            try:
                calls = ray.wait(calls, num_returns=len(calls), timeout=_POLL_SECONDS)[1]
            finally:
                self._check_interrupt()  # Ray turns a request to stop into a bare KeyboardInterrupt
        return calls
