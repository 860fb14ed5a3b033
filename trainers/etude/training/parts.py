"""Building the parts of a run from its settings. Nothing here touches the run's folder."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise

from threadpoolctl import threadpool_limits

from etude.cluster.shipping import ROOT_VARIABLE, relocated
from etude.core.measure_names import watched_keys
from etude.core.seeding import behavior_seed, reset_seed
from etude.curriculum import Curriculum, info_measures
from etude.environments.generators import globals_kept
from etude.environments.lanes import EnvSpec, EpisodeStart
from etude.environments.making import EnvConfig
from etude.environments.probing import probe
from etude.errors import SettingsError, user_traceback
from etude.host import xla
from etude.host.imports import resolve
from etude.inference.evaluation import Evaluation
from etude.inference.saved import SavedPolicy
from etude.learning.trainer import make_trainer
from etude.runs.claim import Claim
from etude.runs.timers import Timers
from etude.sampling.exactness import keeps_one_world
from etude.sampling.records import TrainingPlan
from etude.sampling.restarting import RestartingSampler
from etude.settings import Settings
from etude.training.behavior import BehaviorRun
from etude.training.callbacks import Callbacks
from etude.training.evaluator import Evaluator
from etude.training.interrupts import Interrupter
from etude.training.placement import interference, on_cluster, refuse_workers, sampler_factory
from etude.training.reporting import Reporter
from etude.training.sizes import needed_bytes
from etude.training.state import RunState
from etude.training.writer import RunWriter

log = logging.getLogger(__name__)

_SHARED_STATE = (
    "Copies of {} in one process share state, so each disturbs the others' episodes. Give each a process of "
    "its own, by setting env_settings.num_workers to num_envs, or set num_envs to 1."
)


@dataclass(frozen=True)
class Parts:
    settings: Settings
    spec: EnvSpec
    behaviors: Mapping[str, BehaviorRun]
    sampler: RestartingSampler
    curriculum: Curriculum
    callbacks: Callbacks
    evaluator: Evaluator | None
    writer: RunWriter
    timers: Timers
    interrupter: Interrupter

    def plan(self) -> TrainingPlan:
        """For the episodes that start from now on."""
        return TrainingPlan(self.settings.env_settings.seed, self.curriculum.distribution)

    def is_at_max_steps(self, state: RunState) -> bool:
        """Whether no behavior has anything left to learn or to report."""
        return all(
            own.is_reported and not self.behaviors[name].learns(own) for name, own in state.behaviors.items()
        )


@contextmanager
def assembled(
    settings: Settings,
    saved: Mapping[str, SavedPolicy],
    claim: Claim,
    callbacks: Sequence[object],
    interrupter: Interrupter,
    timers: Timers,
) -> Iterator[Parts]:
    """`saved` holds the policy that each behavior resumes or starts from, if it has one."""
    seed = settings.env_settings.seed
    here = relocated(settings, os.environ.get(ROOT_VARIABLE))  # other paths only for a sweep's trial on Ray
    hooks = Callbacks([*_configured_callbacks(here), *callbacks])
    guess = settings.threads or _within_share(xla.threads_for(_hidden_multiplications(settings)))
    with xla.in_case_jax_starts(settings.device, guess):
        spec, warnings = probe_first_episode(here, seed, saved)
    curriculum = Curriculum(settings.environment_parameters, seed, settings.max_steps, spec.shapes)
    needed_bytes(settings, spec)

    with globals_kept(), on_cluster(settings, claim) as code, ExitStack() as stack:
        # Only now, so that a mistake in the settings or the environment is reported without waiting for JAX.
        from etude.compiled import backend

        # OpenBLAS's results change with its threads, and batches are small.
        stack.enter_context(threadpool_limits(1, "blas"))
        behaviors = {name: _behavior(here, name, spec, curriculum, timers) for name in settings.behaviors}
        multiplications = max(run.trainer.multiplications for run in behaviors.values())
        threads = settings.threads or _within_share(backend.choose_threads(multiplications))
        settings = settings.model_copy(update={"threads": threads})
        evaluation = Evaluation(here) if here.evaluation else None
        warnings += evaluation.check(spec.spaces) if evaluation else []

        actors, start = {name: run.trainer.actor for name, run in behaviors.items()}, _first_start(here, seed)
        crowded, takes_turns = interference(settings, spec, actors, start)
        for warning in dict.fromkeys(warnings + [_SHARED_STATE.format(spec.env_config.env)] * crowded):
            log.warning("%s", warning)
        one_world = keeps_one_world(spec.env_config, start.parameters)
        stack.enter_context(backend.running_on(settings.device, threads))
        make = stack.enter_context(sampler_factory(settings, spec, actors, code, interrupter.check))
        sampler = RestartingSampler(make, settings.env_settings.max_lifetime_restarts, one_world)
        stack.enter_context(closing(sampler))
        evaluator = Evaluator(evaluation, takes_turns, interrupter.check) if evaluation else None
        writer = RunWriter(claim, settings, behaviors, timers)
        yield Parts(
            settings, spec, behaviors, sampler, curriculum, hooks, evaluator, writer, timers, interrupter
        )


def probe_first_episode(
    settings: Settings, seed: int, saved: Mapping[str, SavedPolicy] = {}
) -> tuple[EnvSpec, list[str]]:
    """The spec of the run's environments, and any warnings about them."""
    networks = {name: behavior.network_settings for name, behavior in settings.behaviors.items()}
    trained = {name: policy.actor.spaces for name, policy in saved.items()}
    spec, warnings = probe(EnvConfig.of(settings), _first_start(settings, seed), networks, trained)
    refuse_workers(settings, spec)
    for name, policy in saved.items():
        if spec.spaces[name].with_parameters(None) != trained[name].with_parameters(None):
            raise SettingsError(
                f"The saved policy was trained on {policy.settings.env_settings.env} with other observations "
                "or actions. Check env_settings: env, env_kwargs, wrappers and action_mask_key."
            )
    measures = [*info_measures(settings.environment_parameters), *settings.reported]
    return replace(spec, watched_keys=watched_keys(measures), seed=seed), warnings


def _first_start(settings: Settings, seed: int) -> EpisodeStart:
    draw = Curriculum(settings.environment_parameters, seed).distribution.draw(0, 0, 0)
    return EpisodeStart(reset_seed(seed, "probe", 0, 0), draw.values)


def _behavior(
    settings: Settings, name: str, spec: EnvSpec, curriculum: Curriculum, timers: Timers
) -> BehaviorRun:
    own, lanes = settings.behaviors[name], settings.env_settings.num_envs * spec.seats(name)
    trainer = make_trainer(own, spec.spaces[name], lanes, behavior_seed(spec.seed, name, len(spec.spaces)))
    return BehaviorRun(
        name,
        own,
        trainer,
        Reporter(settings, name, trainer, curriculum, timers),
        str(settings.env_settings.env),
    )


def _hidden_multiplications(settings: Settings) -> int:
    """As many of a gradient step's as are known without the environment's spaces."""
    return max(
        it.hyperparameters.batch_size
        * it.hyperparameters.torsos
        * sum(before * after for before, after in pairwise(it.network_settings.widths))
        for it in settings.behaviors.values()
    )


def _within_share(threads: int) -> int:
    """A sweep tells each trial its share of the cores."""
    return min(threads, int(os.environ.get("ETUDE_MAX_THREADS", threads)))


def _configured_callbacks(settings: Settings) -> Iterator[object]:
    for reference in settings.callbacks:
        make = resolve(reference.name, settings.import_paths)
        try:
            yield make(**reference.kwargs)
        except SettingsError:  # which says what to do, as a tracker's does of its missing package
            raise
        except Exception as error:
            raise SettingsError(
                f"Making the callback {reference.name} failed:\n{user_traceback(error)}"
            ) from error
