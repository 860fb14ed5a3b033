"""Ratings, as ML-Agents keeps them."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from etude.core.episode import TeamReport
from etude.league.state import Standing


def elo_change(own: float, opponent: float, outcome: int) -> float:
    """What a player gains, and its opponent loses, by a win (1), a draw (0) or a loss (-1). K is 1."""
    expected = 1 / (1 + 10 ** min((opponent - own) / 400, 300))
    return float((outcome + 1) / 2 - expected)


def rated(standings: Mapping[str, Standing], game: TeamReport, rivals: Sequence[str]) -> dict[str, Standing]:
    """After one behavior's game against snapshots of the `rivals`, which share what it gains or loses."""
    assert game.pairing is not None
    after, numbers = dict(standings), {name: game.pairing.opponent(name) for name in rivals}
    ratings = {name: after[name].snapshots[numbers[name]].rating for name in rivals}
    opposing = fmean(after[name].rating if it is None else it for name, it in ratings.items())
    change = elo_change(after[game.behavior].rating, opposing, game.outcome)
    gains = {game.behavior: change}
    for name, rating in ratings.items():
        if rating is None:
            gains[name] = gains.get(name, 0.0) - change / len(rivals)
        else:
            own, number = after[name], numbers[name]
            snapshot = own.snapshots[number]._replace(rating=rating - change / len(rivals))
            after[name] = own._replace(snapshots={**own.snapshots, number: snapshot})
    return after | {name: after[name]._replace(rating=after[name].rating + it) for name, it in gains.items()}
