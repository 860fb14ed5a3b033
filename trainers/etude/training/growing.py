"""Making room in a run for what a Unity game has newly shown: behaviors, agents, teams or larger groups."""

import logging
from dataclasses import replace

from etude.inference.players import fixed_players
from etude.inference.saved import SavedBehavior
from etude.sampling.restarting import RestartingSampler
from etude.settings.unity import with_absent, with_behaviors
from etude.text.messages import printable
from etude.training.evaluator import matches_of
from etude.training.parts import Parts, actors_of, behavior_run, league_of, probe_first_episode
from etude.training.placement import unity_sampler
from etude.training.rehearsal import rehearse
from etude.training.self_play import latest_weights
from etude.training.sizes import needed_bytes
from etude.training.starting import Fresh
from etude.training.state import RunState

log = logging.getLogger(__name__)


def grown(parts: Parts, state: RunState) -> tuple[Parts, RunState]:
    """No step is lost: the game waits meanwhile, and its running episodes go on."""
    game, scene, claim = parts.game, state.sampler.outgrown, parts.claim
    assert game and scene
    results_dir = str(claim.results_dir)
    newcomers = Fresh(with_behaviors(game.config, (it for it in scene if it not in parts.behaviors)), claim)
    new = newcomers.settings().behaviors
    settings = parts.settings.model_copy(update={"behaviors": parts.settings.trained | new})
    fixed, _ = fixed_players(settings, results_dir, parts.writer.fixed)
    spec, _ = probe_first_episode(settings, parts.spec.seed, newcomers.saved, fixed, scene)
    needed_bytes(settings, spec)

    runs, behaviors = dict(parts.behaviors), dict(state.behaviors)
    for name, run in parts.behaviors.items():
        if scene[name] != parts.spec.scene[name]:
            wider = run.trainer.widened(behaviors[name].trainer, scene[name].lanes, spec.most_mates(name))
            behaviors[name] = behaviors[name]._replace(trainer=wider)
    untrained: dict[str, SavedBehavior] = {}
    for name in (name for name in settings.trained if name not in runs):
        log.info("The behavior %s has appeared, and is trained too.", printable(repr(name)))
        runs[name] = behavior_run(
            with_absent(settings, game.config), name, spec, parts.curriculum, parts.timers
        )
        rehearse(runs[name], spec)
        behaviors[name] = newcomers.behavior_state(runs[name])
        untrained[name] = runs[name].saved(behaviors[name])
    for name, own in behaviors.items():
        if own.best:  # it holds every behavior as it was at that moment
            best = own.best._replace(behaviors={**own.best.behaviors, **untrained})
            behaviors[name] = own._replace(best=best)

    parts.writer.history.exact &= parts.sampler.exact
    make = unity_sampler(game, spec, actors_of(spec, runs, fixed), parts.interrupter.check)
    parts = replace(
        parts,
        settings=settings,
        spec=spec,
        behaviors=runs,
        league=league_of(settings, spec),
        sampler=RestartingSampler(make, 0, False),
        evaluator=parts.evaluator and replace(parts.evaluator, matches=matches_of(settings, results_dir)),
    )
    league = parts.league.including(state.league, latest_weights(runs, behaviors)) if parts.league else None
    state = state._replace(behaviors=behaviors, league=league)
    parts.check_keys(state, list(untrained))
    parts.curriculum.end_at(settings.max_steps)
    sampler = parts.sampler.restore(state.sampler, parts.plan(league), state.steps)
    return parts, state._replace(sampler=sampler)
