"""Playing every player of a contest on every combination of a grid."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from etude.errors import SettingsError, TrainingError
from etude.inference.evaluation import Evaluation
from etude.inference.players import Lineup, NamedPlayer
from etude.inference.seating import Versus
from etude.inference.steps import Step
from etude.inference.unity import Editor, evaluation_of
from etude.scoring.contest import Contest
from etude.scoring.grid import Grid, combinations
from etude.scoring.score import Score

log = logging.getLogger(__name__)


class Match(NamedTuple):
    """One player on one combination, ready to play."""

    player: NamedPlayer
    parameters: Mapping[str, Any]
    lineup: Lineup
    evaluation: Evaluation
    contest: Contest
    versus: Versus | None


def prepared(
    contest: Contest, grid: Grid, first_seed: int | None, stochastic: bool, editor: Editor | None = None
) -> list[list[Match]]:
    """For each combination, each player's. What does not fit is refused now, and not after the others."""
    task, warnings, matches = contest.task, [], []
    lineups = [contest.lineup(player, stochastic) for player in contest.players]
    versus = Versus(contest.behavior, contest.opponent, stochastic) if contest.opponent else None
    for values, parameters in combinations(grid):
        own = []
        checked: dict[object, Evaluation] = {}  # a check is slow, and serves all who read the same spaces
        for player, lineup in zip(contest.players, lineups, strict=True):
            form = bool(player.script), *(actor.spaces for actor in lineup.actors.values())
            if form not in checked:
                checked[form] = evaluation_of(task, first_seed, parameters, editor=editor)
                try:
                    warnings += checked[form].check(lineup, versus)
                except SettingsError as error:
                    if len(lineups) == 1:
                        raise
                    raise SettingsError(f"Cannot score {player.name}. {error}") from error
            own.append(Match(player, values, lineup, checked[form], contest, versus))
        matches.append(own)
    if stochastic and any(actor.is_greedy for it in lineups for actor in it.actors.values()):
        warnings.append("--stochastic has no effect on a DQN policy, which always takes its best action.")
    for warning in dict.fromkeys(warnings):
        log.warning("%s", warning)
    return matches


def play(
    match: Match, episodes: int | None, render: bool, trace: Callable[[Match, Step], None] | None
) -> Score:
    evaluation, behavior = match.evaluation, match.contest.behavior

    def on_step(step: Step) -> None:
        if trace and step.behavior == behavior:
            trace(match, step)

    with threadpool_limits(1, "blas"):  # as in training: OpenBLAS's results change with its threads
        games = evaluation.play(
            match.lineup,
            episodes,
            render_mode="human" if render else None,
            on_step=on_step if trace else None,
            versus=match.versus,
            behavior=behavior,
        )
    if not games:
        raise TrainingError(f"No agent of {behavior!r} has played, so there is nothing to score.")
    games = [game.of(behavior) for game in games]
    return Score(
        match.player,
        match.parameters,
        evaluation.first_seed,
        [game.episodes for game in games],
        evaluation.reported,
        [game.teams for game in games],
        match.versus is not None,
        match.contest.named_behavior,
        games[-1].stats,
    )


def progress(matches: Sequence[Sequence[Match]], episodes: int | None) -> str:
    evaluations = [match.evaluation for own in matches for match in own]  # which players may share
    total = sum(episodes or it.episodes for it in evaluations)
    return f"{sum(it.played for it in set(evaluations)):,} of {total:,} episodes played"


def distinct(matches: Iterable[Match]) -> list[Match]:
    """Without those that play an earlier one's games again, to score another of their behaviors."""
    firsts: dict[object, str] = {}  # the behavior, by what decides the games
    kept = []
    for match in matches:
        behavior, player = match.contest.behavior, match.player
        games = player.name, player.checkpoint, repr(match.parameters), match.versus and behavior
        if firsts.setdefault(games, behavior) == behavior:
            kept.append(match)
    return kept


def warn_of_idle_parameters(grid: Grid, scores: Sequence[Sequence[Score]]) -> None:
    """Those that have several values, although the episodes depend only on the other parameters."""
    for name, values in grid.items():
        outcomes: dict[str, set[Any]] = {}
        for own in scores:
            others = repr([value for other, value in own[0].parameters.items() if other != name])
            episodes = (report.episode for score in own for game in score.games for report in game)
            outcomes.setdefault(others, set()).add(tuple((it.reward, it.length) for it in episodes))
        if len(set(map(repr, values))) > 1 and all(len(alike) == 1 for alike in outcomes.values()):
            log.warning(
                "Every value of %s gave identical rewards and lengths. Either the policy copes with all of "
                "them, or it has no effect on the environment.",
                name,
            )
