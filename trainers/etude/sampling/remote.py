"""Sampling on Ray actors. Each has a share of the environments and a copy of the policy."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import ray

from etude.cluster.shipping import Shipment
from etude.environments.lanes import EnvSpec
from etude.environments.pool import WorkerLost, shares
from etude.errors import EtudeError, TrainingError
from etude.networks.actor import Actor
from etude.sampling.records import EpisodePlan, Request, Sample, Sampler, SamplerState
from etude.sampling.rollout_worker import RolloutWorker
from etude.sampling.shares import joined_samples, joined_states, share_of
from etude.settings import Settings
from etude.settings.behavior import BehaviorSettings
from etude.settings.hyperparameters import OffPolicyHyperparameters

log = logging.getLogger(__name__)

_INLINE_BYTES = 100_000  # Ray stores a larger argument anew for each call, unless it is stored once first
_ROWS_WORTH_A_TRIP = 64  # with fewer steps of a fast environment, the trip is a large part of the time
_POLL_SECONDS = 0.2
_SECONDS_TO_CLOSE = 2.0


@contextmanager
def sampling_on_ray(
    settings: Settings,
    spec: EnvSpec,
    policies: Mapping[str, Actor],
    code: Shipment,
    check_interrupt: Callable[[], None],
) -> Iterator[Callable[[], Sampler]]:
    """Give what makes a sampler over the actors, which outlive it."""
    for behavior in settings.trained.values():
        warn_of_short_trips(behavior, settings.env_settings.num_envs)
    actors = _Actors(settings, spec, policies, code, check_interrupt)
    try:
        yield lambda: RemoteSampler(actors, spec)
    finally:
        actors.close()


def warn_of_short_trips(behavior: BehaviorSettings, num_envs: int) -> None:
    hyper = behavior.hyperparameters
    if not isinstance(hyper, OffPolicyHyperparameters):
        return
    if (rows := math.ceil((hyper.train_freq or hyper.steps_per_update) / num_envs)) < _ROWS_WORTH_A_TRIP:
        log.warning(
            "With this train_freq, each round trip to the actors samples only %d steps of each environment. "
            "Unless steps are slow, that may be slower than without Ray. Try hyperparameters.train_freq: %d.",
            rows,
            _ROWS_WORTH_A_TRIP * num_envs,
        )


class RemoteSampler:
    """A `Sampler` that splits each state among the actors, and joins what they return."""

    def __init__(self, actors: "_Actors", spec: EnvSpec) -> None:
        self.exact = True
        self._actors = actors
        self._spec = spec
        self._shares = actors.shares

    def begin(self, plan: EpisodePlan, steps: int, after: SamplerState | None = None) -> SamplerState:
        arguments = [(plan, steps, after and share_of(after, self._spec, share)) for share in self._shares]
        return joined_states(self._actors.call("begin", arguments))

    def restore(self, state: SamplerState, plan: EpisodePlan, steps: int) -> SamplerState:
        arguments = [(plan, steps, share_of(state, self._spec, share)) for share in self._shares]
        states, exact = zip(*self._actors.call("restore", arguments), strict=True)
        self.exact &= all(exact)
        return joined_states(states)

    def sample(self, state: SamplerState, request: Request) -> Sample:
        request = for_actors(request)
        every = [player.weights for player in request.players.values()]
        every += [weights for own in request.opponents.values() for weights in own.snapshots.values()]
        size = sum(array.nbytes for weights in every for array in weights.values())
        sent = ray.put(request) if size > _INLINE_BYTES else request
        return joined_samples(self._actors.call("sample", [(sent, state.ticks)] * len(self._shares)))

    def close(self) -> None:
        """The actors outlive this sampler, so that a restart replaces only those that were lost."""


def for_actors(request: Request) -> Request:
    players = {name: it._replace(weights=it.acting_weights) for name, it in request.players.items()}
    return request._replace(players=players)


class _Actors:
    """One for each share. A call raises WorkerLost if some have died, and the next call replaces them."""

    def __init__(
        self,
        settings: Settings,
        spec: EnvSpec,
        policies: Mapping[str, Actor],
        code: Shipment,
        check_interrupt: Callable[[], None],
    ) -> None:
        self.shares = shares(settings.env_settings.num_envs, settings.env_settings.num_workers)
        self._setup = [ray.put(it) for it in (settings, spec, policies, code)]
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
