"""Scores side by side: a row for each player, and one for each group of training seeds."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from etude.analysis.estimates import Estimate, estimate, estimate_difference
from etude.scoring.contest import Contest
from etude.scoring.entries import Seeds
from etude.scoring.score import REWARD, TEAM_KEYS, Score


class Row(NamedTuple):
    name: str
    parameters: Mapping[str, Any]
    results: Mapping[str, Any]
    reward: Estimate | None
    value: Estimate | None  # of the metric
    difference: Estimate | None  # of the metric, from the first player or its group
    is_baseline: bool  # whether it is that player or that group
    runs: int = 1  # with more, it holds means over training seeds
    behavior: str | None = None  # where there are several
    of_teams: Mapping[str, Estimate | None] = {}  # the group reward and the rates of outcomes


def compared(contest: Contest, scores: Sequence[Score], zeros: Sequence[str]) -> list[Row]:
    """The rows of one combination, given each player's score: the players', and then the groups'."""
    metric = contest.objective.metric
    rows = [
        Row(
            score.player.name,
            score.parameters,
            score.results(zeros),
            score.estimate(REWARD),
            score.estimate(metric, zeros),
            score.difference(scores[0], metric, zeros),
            is_baseline=score is scores[0],
            behavior=score.behavior,
            of_teams={key: score.estimate(key) for key in TEAM_KEYS},
        )
        for score in scores
    ]
    first = next((group.members for group in contest.groups if 0 in group.members), [0])
    return rows + [_over_seeds(group, first, rows, metric) for group in contest.groups]


def _over_seeds(group: Seeds, first: Sequence[int], rows: Sequence[Row], metric: str) -> Row:
    """Each run counts once, by its mean, so the intervals cover chance in training."""

    def means(key: str, places: Sequence[int] = group.members) -> list[float]:
        found: list[Any] = [rows[place].results.get(key) for place in places]
        return [] if None in found else found

    leader, rewards = rows[group.members[0]], means(REWARD)
    values, baseline, difference = means(metric), means(metric, first), None
    if values and leader.is_baseline:
        difference = Estimate(len(values), 0.0, 0.0, 0.0)
    elif values and baseline:
        difference = estimate_difference(values, baseline)
    return leader._replace(
        name=group.name,
        results={key: fmean(each) for key in leader.results if (each := means(key))},
        reward=estimate(rewards) if rewards else None,
        value=estimate(values) if values else None,
        difference=difference,
        runs=len(group.members),
        of_teams={key: estimate(each) for key in TEAM_KEYS if (each := means(key))},
    )


def json_lines(contest: Contest, scores: Sequence[Score], zeros: Sequence[str]) -> list[dict[str, Any]]:
    """One for each player of one combination. Those of a group all hold its row."""
    rows = compared(contest, scores, zeros)
    groups = {
        place: {"name": row.name, "runs": row.runs, **_estimates(row)}
        for group, row in zip(contest.groups, rows[len(scores) :], strict=True)
        for place in group.members
    }
    lines = []
    for place, (score, row) in enumerate(zip(scores, rows, strict=False)):
        results, saved = dict(row.results), score.player.saved
        lines.append(
            {
                "run": row.name,
                **({"behavior": row.behavior} if row.behavior else {}),
                **({"opponent": contest.opponent.name} if contest.opponent else {}),
                "parameters": row.parameters,
                "episodes": results.pop("episodes_this_iter"),
                "seed": score.first_seed,
                "episode_reward_interval": _interval(row.reward),
                **results,
                "metric": contest.objective.metric,
                **_estimates(row),
                "group": groups.get(place),
                "checkpoint": score.player.checkpoint,
                "timesteps_total": score.player.saved_for(contest.behavior).steps if saved else None,
            }
        )
    return lines


def _estimates(row: Row) -> dict[str, Any]:
    return {
        "value": row.value.mean if row.value else None,
        "interval": _interval(row.value),
        "difference": row.difference.mean if row.difference else None,
        "difference_interval": _interval(row.difference),
    }


def _interval(of: Estimate | None) -> list[float | None] | None:
    return None if of is None or of.low is None else [of.low, of.high]
