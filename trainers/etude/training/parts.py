"""Building the parts of a run from its settings. Nothing here touches the run's folder."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any

from threadpoolctl import threadpool_limits

from etude.cluster.connection import connected
from etude.cluster.shipping import ROOT_VARIABLE, Shipment, pack, relocated
from etude.core.seeding import reset_seed
from etude.core.spaces import Spaces
from etude.curriculum import Curriculum, info_max_keys
from etude.environments.generators import globals_kept
from etude.environments.making import EnvConfig
from etude.environments.pool import WorkerPool
from etude.environments.serial import (
    Environments,
    EnvSpec,
    EpisodeStart,
    LaneBuffers,
    SerialEnvironments,
    probe,
)
from etude.errors import SettingsError, user_traceback
from etude.host.imports import resolve
from etude.inference.saved import SavedPolicy
from etude.learning.trainer import Trainer, make_trainer
from etude.runs.claim import Claim
from etude.runs.timers import Timers
from etude.sampling.interference import copies_interfere
from etude.sampling.local import LocalSampler
from etude.sampling.records import Sampler
from etude.sampling.restarting import RestartingSampler
from etude.settings import Settings
from etude.settings.behavior import NetworkSettings
from etude.training.callbacks import Callbacks
from etude.training.interrupts import Interrupter
from etude.training.reporting import Reporter
from etude.training.sizes import needed_bytes
from etude.training.writer import RunWriter

log = logging.getLogger(__name__)

_SHARED_STATE = (
    "Copies of {} in one process share state, so each disturbs the others' episodes. Give each a process of "
    "its own, by setting env_settings.num_workers to num_envs, or set num_envs to 1."
)


@dataclass(frozen=True)
class Parts:
    settings: Settings
    trainer: Trainer[Any]
    sampler: RestartingSampler
    curriculum: Curriculum
    callbacks: Callbacks
    reporter: Reporter
    writer: RunWriter
    timers: Timers
    interrupter: Interrupter


@contextmanager
def assembled(
    settings: Settings,
    saved: SavedPolicy | None,
    claim: Claim,
    callbacks: Sequence[object],
    interrupter: Interrupter,
    timers: Timers,
) -> Iterator[Parts]:
    """`saved` is the policy that the run resumes or starts from."""
    seed, parameters = settings.env_settings.seed, settings.environment_parameters
    here = relocated(settings, os.environ.get(ROOT_VARIABLE))  # other paths only for a sweep's trial on Ray
    hooks = Callbacks([*_configured_callbacks(here), *callbacks])
    curriculum, env_config = Curriculum(parameters, seed), EnvConfig.of(here)
    network, trained = settings.behavior.network_settings, saved.actor.spaces if saved else None
    spaces, warnings = probe_first_episode(env_config, curriculum, seed, network, trained)
    if saved:
        _refuse_other_spaces(spaces, saved)
    needed_bytes(settings, spaces)

    with globals_kept(), _cluster(settings, claim) as code, ExitStack() as stack:
        # Only now, so that a mistake in the settings or the environment is reported without waiting for JAX.
        from etude.compiled import backend

        # OpenBLAS's results change with its threads, and batches are small.
        stack.enter_context(threadpool_limits(1, "blas"))
        behavior = settings.behavior
        trainer = make_trainer(behavior, spaces, settings.env_settings.num_envs, seed)
        threads = settings.threads or _within_share(backend.choose_threads(trainer.multiplications))
        settings = settings.model_copy(update={"threads": threads})
        reporter = Reporter(here, trainer, curriculum, timers, interrupter.check)
        warnings += reporter.evaluation.check(spaces) if reporter.evaluation else []
        spec = EnvSpec(env_config, spaces, info_max_keys(parameters), seed)
        own = settings.env_settings
        crowded = own.num_envs > max(1, own.num_workers)
        beside_evaluation = bool(reporter.evaluation) and not own.num_workers
        if (crowded or beside_evaluation) and copies_interfere(
            spec, trainer.actor, _first_start(curriculum, seed)
        ):
            reporter.evaluates_alone = beside_evaluation
            warnings += [_SHARED_STATE.format(env_config.env)] * crowded
        for warning in dict.fromkeys(warnings):
            log.warning("%s", warning)
        stack.enter_context(backend.running_on(settings.device, threads))
        sampler = stack.enter_context(_sampler(settings, spec, trainer, code, interrupter.check))
        writer = RunWriter(claim, settings, trainer, timers)
        yield Parts(settings, trainer, sampler, curriculum, hooks, reporter, writer, timers, interrupter)


def probe_first_episode(
    env_config: EnvConfig,
    curriculum: Curriculum,
    seed: int,
    network: NetworkSettings | None = None,
    trained: Spaces | None = None,
) -> tuple[Spaces, list[str]]:
    return probe(env_config, _first_start(curriculum, seed), network, trained)


def _first_start(curriculum: Curriculum, seed: int) -> EpisodeStart:
    return EpisodeStart(reset_seed(seed, "probe", 0, 0), curriculum.distribution.draw(0, 0, 0).values)


def _refuse_other_spaces(spaces: Spaces, saved: SavedPolicy) -> None:
    if spaces != saved.actor.spaces:
        raise SettingsError(
            f"The saved policy was trained on {saved.settings.env_settings.env} with other observations or "
            "actions. Check env_settings: env, env_kwargs, wrappers and action_mask_key."
        )


def _within_share(threads: int) -> int:
    """A sweep tells each trial its share of the cores."""
    return min(threads, int(os.environ.get("ETUDE_MAX_THREADS", threads)))


@contextmanager
def _cluster(settings: Settings, claim: Claim) -> Iterator[Shipment | None]:
    """If the run samples on Ray, connect, and give the code that the actors need."""
    own = settings.env_settings
    if own.ray is None:
        yield None
        return
    if not 1 <= own.num_workers <= own.num_envs:
        raise SettingsError(
            f"On Ray, --num-workers is the number of actors, and each needs an environment. It is "
            f"{own.num_workers}, and must be from 1 to --num-envs, which is {own.num_envs}."
        )
    code = pack([settings], claim.results_dir)
    with connected(own.ray, own.num_workers):
        yield code


def _sampler(
    settings: Settings,
    spec: EnvSpec,
    trainer: Trainer[Any],
    code: Shipment | None,
    check_interrupt: Callable[[], None],
) -> AbstractContextManager[RestartingSampler]:
    own, actor = settings.env_settings, trainer.actor
    if code is not None:
        from etude.sampling.remote import sampling_on_ray, warn_of_short_trips

        warn_of_short_trips(settings, trainer.rows)
        return sampling_on_ray(settings, spec, actor, code, check_interrupt)

    def local() -> Sampler:
        environments: Environments
        if own.num_workers:
            environments = WorkerPool(spec, own.num_envs, own.num_workers, own.timeout_wait)
        else:
            environments = SerialEnvironments(spec, LaneBuffers.allocate(spec.spaces, own.num_envs))
        return LocalSampler(
            environments, spec, actor, own.seed, range(own.num_envs), own.num_envs, check_interrupt
        )

    return closing(RestartingSampler(local, spec.env_config, own.max_lifetime_restarts))


def _configured_callbacks(settings: Settings) -> Iterator[object]:
    for reference in settings.callbacks:
        make = resolve(reference.name, settings.import_paths)
        try:
            yield make(**reference.kwargs)
        except Exception as error:
            raise SettingsError(
                f"Making the callback {reference.name} failed:\n{user_traceback(error)}"
            ) from error
