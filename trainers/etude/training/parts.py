"""Building the parts of a run from its settings. Nothing here touches the run's folder."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

from threadpoolctl import threadpool_limits

from etude.cluster.shipping import ROOT_VARIABLE, relocated
from etude.core.measure_names import watched_keys
from etude.core.seeding import behavior_seed, reset_seed
from etude.curriculum import Curriculum
from etude.demonstrations.reading import recordings_for
from etude.environments.generators import globals_kept
from etude.environments.goals import Goals, goals_of
from etude.environments.lanes import EnvSpec, EpisodeStart, Scene
from etude.environments.making import EnvConfig
from etude.environments.probing import Reader, probe, spec_of_scene
from etude.host.plugins import before_training
from etude.inference.evaluation import Evaluation
from etude.inference.players import Lineup, fixed_players
from etude.inference.saved import SavedBehavior, SavedPolicy
from etude.inference.seating import Versus
from etude.inference.unity import evaluation_of
from etude.league.league import League
from etude.league.state import LeagueState
from etude.learning.trainer import make_trainer
from etude.networks.actor import Actor
from etude.runs.claim import Claim
from etude.runs.timers import Timers
from etude.sampling.exactness import keeps_one_world
from etude.sampling.records import Player, TrainingPlan
from etude.sampling.restarting import RestartingSampler
from etude.sampling.teammates import missing_mates
from etude.settings import Settings
from etude.settings.unity import with_absent
from etude.training.behavior import BehaviorRun
from etude.training.callbacks import Callbacks, configured_callbacks
from etude.training.evaluator import Evaluator, matches_of
from etude.training.info_keys import measures_of
from etude.training.interrupts import Interrupter
from etude.training.misfits import refuse_misfits
from etude.training.placement import interference, on_cluster, sampler_factory
from etude.training.rehearsal import rehearse
from etude.training.reporting import Reporter
from etude.training.sizes import needed_bytes
from etude.training.state import BehaviorState, RunState
from etude.training.threads import in_case_jax_starts, within_share
from etude.training.unity import UnityGame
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
    behaviors: Mapping[str, BehaviorRun]  # those that are trained
    fixed: Mapping[str, Player]  # for the others
    league: League | None
    sampler: RestartingSampler
    curriculum: Curriculum
    callbacks: Callbacks
    evaluator: Evaluator | None
    writer: RunWriter
    timers: Timers
    interrupter: Interrupter
    claim: Claim
    game: UnityGame | None

    def plan(self, league: LeagueState | None) -> TrainingPlan:
        """For the episodes that start from now on."""
        pairings = self.league.pairings(league) if self.league and league else None
        return TrainingPlan(self.settings.env_settings.seed, self.curriculum.distribution, pairings)

    def progress(self, behaviors: Mapping[str, BehaviorState]) -> dict[str, float]:
        """Each one's steps as a share of its `max_steps`, if there are several."""
        if len(behaviors) == 1 and not self._awaited:
            return {}
        return dict.fromkeys(self._awaited, 0.0) | {
            name: it.counters.steps / self.behaviors[name].settings.max_steps
            for name, it in behaviors.items()
        }

    @cached_property
    def _awaited(self) -> set[str]:
        """The behaviors that lessons watch, and that Unity has yet to show."""
        lessons = [it for own in self.settings.environment_parameters.values() for it in own.curriculum]
        criteria = [it.completion_criteria for it in lessons if it.completion_criteria]
        return {it.behavior for it in criteria if it.behavior and it.behavior not in self.behaviors}

    def check_keys(self, state: RunState, names: Iterable[str]) -> None:
        """Refuse a stop rule or a metric of these behaviors whose key no result can have."""
        known = {name: run.reporter.keys(state.behaviors[name]) for name, run in self.behaviors.items()}
        for name in names:
            self.behaviors[name].reporter.check_keys(known, self.callbacks.defines("on_train_result"))

    def is_at_max_steps(self, state: RunState) -> bool:
        """Whether no behavior has anything left to learn or to report."""
        return all(
            own.is_reported and not self.behaviors[name].learns(own) for name, own in state.behaviors.items()
        )


@contextmanager
def assembled(
    settings: Settings,
    saved: Mapping[str, SavedPolicy],
    kept: Mapping[str, SavedBehavior],
    claim: Claim,
    callbacks: Sequence[object],
    interrupter: Interrupter,
    timers: Timers,
    game: UnityGame | None = None,
) -> Iterator[Parts]:
    """`saved` holds the policy that each behavior resumes or starts from, if it has one.

    `kept` holds the weights that a resumed run has stored for its fixed players.
    """
    seed = settings.env_settings.seed
    here = relocated(settings, os.environ.get(ROOT_VARIABLE))  # other paths only for a sweep's trial on Ray
    hooks = Callbacks([*configured_callbacks(here), *callbacks])
    with in_case_jax_starts(settings):
        fixed, kept = fixed_players(here, str(claim.results_dir), kept)
        matches = matches_of(here, str(claim.results_dir)) if here.evaluation else {}
        spec, warnings = probe_first_episode(here, seed, saved, fixed, game.scene if game else None)
    curriculum = Curriculum(settings.environment_parameters, seed, settings.max_steps, spec.shapes)
    needed_bytes(settings, spec)

    with globals_kept(), on_cluster(settings, claim, fixed.actors.values()) as code, ExitStack() as stack:
        # Only now, so that a mistake in the settings or the environment is reported without waiting for JAX.
        from etude.compiled import backend

        # OpenBLAS's results change with its threads, and batches are small.
        stack.enter_context(threadpool_limits(1, "blas"))
        whole = with_absent(here, game.config) if game else here
        with in_case_jax_starts(settings), before_training():  # as a plugin may start it
            behaviors = {
                name: behavior_run(whole, name, spec, curriculum, timers) for name in settings.trained
            }
        multiplications = max(run.trainer.multiplications for run in behaviors.values())
        threads = settings.threads or within_share(backend.choose_threads(multiplications))
        settings = settings.model_copy(update={"threads": threads})
        evaluation = evaluation_of(here, logs=claim.folder.logs) if here.evaluation else None
        trained = {name: run.trainer.actor for name, run in behaviors.items()}
        lineup = Lineup(dict.fromkeys(trained, Player({})), trained).beside(fixed)
        warnings += _check_evaluation(evaluation, lineup, matches) if evaluation else []

        actors = actors_of(spec, behaviors, fixed)
        start = _first_start(here, seed)
        crowded, takes_turns = interference(settings, spec, actors, start)
        for warning in dict.fromkeys(warnings + [_SHARED_STATE.format(spec.env_config.env)] * crowded):
            log.warning("%s", warning)
        one_world = not game and keeps_one_world(spec.env_config, start.parameters)
        stack.enter_context(backend.running_on(settings.device, threads))
        with before_training():
            for run in behaviors.values():
                rehearse(run, spec)
        make = stack.enter_context(sampler_factory(settings, spec, actors, code, game, interrupter.check))
        sampler = RestartingSampler(make, settings.env_settings.max_lifetime_restarts, one_world)
        stack.enter_context(closing(sampler))
        evaluator = (
            Evaluator(evaluation, fixed, matches, takes_turns, interrupter.check) if evaluation else None
        )
        writer = RunWriter(claim, settings, behaviors, kept, spec.spaces, timers, game and game.config)
        # In training a script may draw at random, and is then given generators that a resume can repeat.
        players = {name: it._replace(deterministic=bool(it.weights)) for name, it in fixed.players.items()}
        yield Parts(
            settings,
            spec,
            behaviors,
            players,
            league_of(settings, spec),
            sampler,
            curriculum,
            hooks,
            evaluator,
            writer,
            timers,
            interrupter,
            claim,
            game,
        )


def probe_first_episode(
    settings: Settings,
    seed: int,
    saved: Mapping[str, SavedPolicy] = {},
    fixed: Lineup | None = None,
    scene: Scene | None = None,
) -> tuple[EnvSpec, list[str]]:
    """The spec of the run's environments, and any warnings about them. `scene` is a Unity game's."""
    fixed = fixed or Lineup({})
    networks: dict[str, Reader] = {
        name: None if it.policy else it.network_settings for name, it in settings.behaviors.items()
    }
    trained = {name: policy.actor.spaces for name, policy in saved.items()} | fixed.spaces
    env_config, readers = EnvConfig.of(settings), networks | fixed.readers
    if scene:
        spec, warnings = spec_of_scene(env_config, scene, readers, trained), list[str]()
    else:
        spec, warnings = probe(env_config, _first_start(settings, seed), readers, trained)
    refuse_misfits(settings, spec, saved, fixed.spaces)
    cooperating = frozenset(name for name, it in settings.trained.items() if "teammates" in it.trainer.needs)
    spec = replace(spec, watched_keys=watched_keys(measures_of(settings)), seed=seed, cooperating=cooperating)
    return spec, [*warnings, *missing_mates(spec)]


def hindsight_goals(settings: Settings, spec: EnvSpec, name: str) -> Goals | None:
    if not getattr(settings.behaviors[name].hyperparameters, "hindsight", None):
        return None
    return goals_of(spec, name, _first_start(settings, spec.seed))


def _first_start(settings: Settings, seed: int) -> EpisodeStart:
    draw = Curriculum(settings.environment_parameters, seed).distribution.draw(0, 0, 0)
    return EpisodeStart(reset_seed(seed, "probe", 0, 0), draw.values)


def actors_of(spec: EnvSpec, behaviors: Mapping[str, BehaviorRun], fixed: Lineup) -> dict[str, Actor]:
    return {
        name: behaviors[name].trainer.actor if name in behaviors else fixed.actor(name, spaces)
        for name, spaces in spec.spaces.items()
    }


def behavior_run(
    settings: Settings, name: str, spec: EnvSpec, curriculum: Curriculum, timers: Timers
) -> BehaviorRun:
    own, lanes = settings.behaviors[name], spec.lane_count(name, settings.env_settings.num_envs)
    goals = hindsight_goals(settings, spec, name)
    recordings = recordings_for(own, spec.spaces[name])
    trainer = make_trainer(
        own, spec.spaces[name], lanes, behavior_seed(spec.seed, name, len(spec.spaces)), goals, recordings
    )
    return BehaviorRun(
        name,
        own,
        trainer,
        Reporter(settings, name, trainer, curriculum, timers, spec.is_game),
        f"{settings.env_settings.title}{f' as {name!r}' * (len(spec.spaces) > 1)}",
        {section: recordings[path].digest for section, path in own.demo_paths.items()},
    )


def league_of(settings: Settings, spec: EnvSpec) -> League | None:
    rules = {name: behavior.self_play for name, behavior in settings.behaviors.items() if behavior.self_play}
    return League(rules, {name: set(spec.teams_of(name)) for name in rules}, spec.seed) if rules else None


def _check_evaluation(evaluation: Evaluation, lineup: Lineup, matches: Mapping[str, Versus]) -> list[str]:
    return [warning for versus in matches.values() or [None] for warning in evaluation.check(lineup, versus)]
