"""Where self-play stands, and how that is stored. It is replaced whole and never changed."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from etude.core.spaces import Array


class Snapshot(NamedTuple):
    weights: Mapping[str, Array]  # the actor's, and its normalizer
    rating: float | None  # None for a copy of the latest weights, which share the behavior's


class Standing(NamedTuple):
    """One behavior's. Its snapshots are numbered in the order in which they were taken."""

    rating: float
    snapshots: Mapping[int, Snapshot]  # those of the window, the opponent, and any that a running game uses
    window: tuple[int, ...]  # those that can be drawn
    opponent: int  # it plays the behavior's agents in the games that start now, unless their team learns
    taken: int  # how many snapshots there have been
    draws: int = 0
    saved_at: int = 0  # the behavior's steps at its newest snapshot in the window
    turn_began_at: int = 0  # and when its side last began to learn
    opponent_steps: int = 0  # that snapshots have played since the last draw


class LeagueState(NamedTuple):
    standings: Mapping[str, Standing]  # by behavior
    side: int = 0  # whose turn it is to learn

    def to_data(self) -> dict[str, Any]:
        return {"side": self.side, "behaviors": {name: _to_data(it) for name, it in self.standings.items()}}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "LeagueState":
        return cls({name: _from_data(it) for name, it in data["behaviors"].items()}, data["side"])


def _to_data(standing: Standing) -> dict[str, Any]:
    return {
        "rating": standing.rating,
        "snapshots": [
            {"number": number, "rating": it.rating, "weights": it.weights}
            for number, it in standing.snapshots.items()
        ],
        "window": list(standing.window),
        "opponent": standing.opponent,
        "taken": standing.taken,
        "draws": standing.draws,
        "saved_at": standing.saved_at,
        "turn_began_at": standing.turn_began_at,
        "opponent_steps": standing.opponent_steps,
    }


def _from_data(data: Mapping[str, Any]) -> Standing:
    return Standing(
        rating=data["rating"],
        snapshots={it["number"]: Snapshot(it["weights"], it["rating"]) for it in data["snapshots"]},
        window=tuple(data["window"]),
        opponent=data["opponent"],
        taken=data["taken"],
        draws=data["draws"],
        saved_at=data["saved_at"],
        turn_began_at=data["turn_began_at"],
        opponent_steps=data["opponent_steps"],
    )
