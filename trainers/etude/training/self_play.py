"""The league's part in an iteration."""

from collections.abc import Mapping

import numpy as np

from etude.core.episode import Pairing, TeamReport
from etude.core.measure_names import ELO
from etude.core.spaces import Array
from etude.league.league import League, WeightsOf
from etude.league.state import LeagueState
from etude.sampling.records import Opponents, Request, Sample, SamplerState
from etude.training.behavior import BehaviorRun
from etude.training.state import BehaviorState, RunState

Runs = Mapping[str, BehaviorRun]


def with_opponents(request: Request, league: League, state: RunState) -> Request:
    """With the snapshots that play, and no more steps than are left until the league must move."""
    assert state.league is not None
    wanted, opponents, running = dict(request.steps_wanted), {}, _running(state.sampler)
    for name, steps_left in league.opponent_steps_left(state.league).items():
        own = state.league.standings[name]
        numbers = {own.opponent, *(pairing.opponent(name) for pairing in running)}
        opponents[name] = Opponents({it: own.snapshots[it].weights for it in numbers}, steps_left)
        if name in wanted:
            steps = state.behaviors[name].counters.steps
            wanted[name] = min(wanted[name], league.steps_left(state.league, name, steps))
    return request._replace(steps_wanted=wanted, opponents=opponents)


def advanced(
    league: League, state: LeagueState, sample: Sample, runs: Runs, behaviors: Mapping[str, BehaviorState]
) -> tuple[LeagueState, list[TeamReport], bool]:
    """The league once the behaviors have learned, its games with their ratings, and `League.is_overdue`."""
    state, games = league.rate(state, sample.teams)
    steps = {name: own.counters.steps for name, own in behaviors.items()}
    learning = [name for name, own in behaviors.items() if runs[name].learns(own)]
    running, weights = _running(sample.state), latest_weights(runs, behaviors)
    state = league.advance(state, steps, sample.opponent_steps, learning, running, weights)
    return state, games, league.is_overdue(state, steps, learning, running)


def latest_weights(runs: Runs, behaviors: Mapping[str, BehaviorState]) -> WeightsOf:
    def copied(name: str) -> dict[str, Array]:
        """A view would hold on to the critic's weights too."""
        player = runs[name].trainer.acting(behaviors[name].trainer, behaviors[name].counters.steps)
        return {key: np.array(weight) for key, weight in player.acting_weights.items()}

    return copied


def league_results(state: LeagueState | None, behavior: str) -> dict[str, float]:
    return {ELO: state.standings[behavior].rating} if state and behavior in state.standings else {}


def _running(state: SamplerState) -> list[Pairing]:
    return [*(log.pairing for log in state.logs if log.pairing), *state.pairings]
