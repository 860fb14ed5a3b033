"""The rules of self-play. No trainer knows of them.

Teams with the same self-playing behaviors form a side. Sides take turns to learn, and each game draws one
team of the learning side. Snapshots play the self-playing agents of all other teams.
"""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from etude.core.episode import Pairing, TeamReport
from etude.core.seeding import uniform
from etude.core.spaces import Array
from etude.league.elo import rated
from etude.league.state import LeagueState, Snapshot, Standing
from etude.settings.behavior import SelfPlay

log = logging.getLogger(__name__)

WeightsOf = Callable[[str], Mapping[str, Array]]  # a behavior's latest, to act by


class Pairings(NamedTuple):
    """For the games that start now."""

    seed: int
    teams: tuple[int, ...]  # of the learning side
    opponents: Mapping[str, int]

    def at(self, environment: int, number: int) -> Pairing:
        place = int(uniform(self.seed, "learning team", environment, number) * len(self.teams))
        return Pairing(self.teams[place], self.opponents)


class League:
    def __init__(
        self, settings: Mapping[str, SelfPlay], teams: Mapping[str, Collection[int]], seed: int
    ) -> None:
        """Both are by self-playing behavior. `teams` holds those on which it has agents."""
        self._settings = settings
        self._teams = teams
        self._seed = seed
        sides: dict[tuple[str, ...], list[int]] = {}
        for team in sorted({team for own in teams.values() for team in own}):
            sides.setdefault(tuple(name for name in settings if team in teams[name]), []).append(team)
        self._sides = list(sides.items())

    def start(self, weights_of: WeightsOf) -> LeagueState:
        """The first snapshot, and so the first opponent, is the initial policy."""
        return LeagueState(
            {
                name: Standing(it.initial_elo, {0: Snapshot(weights_of(name), it.initial_elo)}, (0,), 0, 1)
                for name, it in self._settings.items()
            }
        )

    def including(self, state: LeagueState | None, weights_of: WeightsOf) -> LeagueState:
        """The state of a league that had fewer behaviors or teams."""
        standings = {**self.start(weights_of).standings, **(state.standings if state else {})}
        return LeagueState(standings, state.side % len(self._sides) if state else 0)

    def pairings(self, state: LeagueState) -> Pairings:
        opponents = {name: standing.opponent for name, standing in state.standings.items()}
        return Pairings(self._seed, tuple(self._sides[state.side][1]), opponents)

    def steps_left(self, state: LeagueState, name: str, steps: int) -> int:
        """Until the behavior, which has taken `steps`, is due a snapshot or the end of its turn."""
        own, settings = state.standings[name], self._settings[name]
        due = [own.saved_at + settings.save_steps]
        if len(self._sides) > 1 and name in self._sides[state.side][0]:
            due.append(own.turn_began_at + _turn(settings))
        return max(1, min(due) - steps)

    def opponent_steps_left(self, state: LeagueState) -> dict[str, int]:
        """Until each behavior's next draw."""
        return {
            name: max(1, self._settings[name].swap_steps - own.opponent_steps)
            for name, own in state.standings.items()
        }

    def rate(self, state: LeagueState, games: Iterable[TeamReport]) -> tuple[LeagueState, list[TeamReport]]:
        """The state after these games, and their reports with ratings. A game cut short moves none."""
        standings, reports = state.standings, []
        for game in games:
            if game.behavior in standings:
                rivals = [name for name, own in self._teams.items() if set(own) - {game.team}]
                if game.terminated and rivals:
                    standings = rated(standings, game, rivals)
                game = game._replace(elo=standings[game.behavior].rating)
            reports.append(game)
        return state._replace(standings=standings), reports

    def advance(
        self,
        state: LeagueState,
        steps: Mapping[str, int],
        opponent_steps: Mapping[str, int],
        learning: Collection[str],
        running: Sequence[Pairing],
        weights_of: WeightsOf,
    ) -> LeagueState:
        """Take the snapshots, turns and draws that are due, and drop the snapshots that nothing needs.

        `steps` are lifetime totals, and `opponent_steps` an iteration's. The behaviors in `learning` are
        short of their `max_steps`.
        """
        side, standings = self._next_side(state, steps, learning), {}
        for name, own in state.standings.items():
            settings = self._settings[name]
            own = own._replace(opponent_steps=own.opponent_steps + opponent_steps.get(name, 0))
            if steps[name] - own.saved_at >= max(1, settings.save_steps):
                window = (*own.window, own.taken)[-max(1, settings.window) :]
                own = _with(own, Snapshot(weights_of(name), own.rating))
                own = own._replace(window=window, saved_at=steps[name])
            if side is not None:
                own = own._replace(turn_began_at=steps[name])
            if side is not None or own.opponent_steps >= max(1, settings.swap_steps):
                own = self._drawn(name, own, weights_of)
            needed = {*own.window, own.opponent, *(pairing.opponent(name) for pairing in running)}
            standings[name] = own._replace(
                snapshots={n: it for n, it in own.snapshots.items() if n in needed}
            )
        return LeagueState(standings, state.side if side is None else side)

    def is_overdue(
        self,
        state: LeagueState,
        steps: Mapping[str, int],
        learning: Collection[str],
        running: Sequence[Pairing],
    ) -> bool:
        """Whether games of an earlier turn hold up this one, as they would for ever if they had no end."""
        teams = {pairing.team for pairing in running} - set(self._sides[state.side][1])
        sides = [names for names, own in self._sides if teams.intersection(own)]
        return any(self._has_had_its_turn(state, names, steps, learning) for names in sides)

    def _has_had_its_turn(
        self, state: LeagueState, side: Sequence[str], steps: Mapping[str, int], learning: Collection[str]
    ) -> bool:
        """Since the last change of turn. A side with nothing left to learn needs none."""
        taken = {name: steps[name] - state.standings[name].turn_began_at for name in side if name in learning}
        return not taken or any(count >= _turn(self._settings[name]) for name, count in taken.items())

    def _next_side(
        self, state: LeagueState, steps: Mapping[str, int], learning: Collection[str]
    ) -> int | None:
        """The side that begins a turn now, if one does. A side with nothing left to learn has no turns."""
        count = len(self._sides)
        if count == 1 or not self._has_had_its_turn(state, self._sides[state.side][0], steps, learning):
            return None
        for side in (number % count for number in range(state.side + 1, state.side + count + 1)):
            if names := [name for name in self._sides[side][0] if name in learning]:
                log.debug("It is the turn of %s to learn.", " and ".join(names))
                return side
        return None

    def _drawn(self, name: str, own: Standing, weights_of: WeightsOf) -> Standing:
        latest, place = (uniform(self._seed, f"opponent/{name}", index, own.draws) for index in range(2))
        own = own._replace(draws=own.draws + 1, opponent_steps=0)
        if latest < self._settings[name].play_against_latest_model_ratio or not self._settings[name].window:
            return _with(own, Snapshot(weights_of(name), None))._replace(opponent=own.taken)
        return own._replace(opponent=own.window[int(place * len(own.window))])


def _with(own: Standing, snapshot: Snapshot) -> Standing:
    return own._replace(snapshots={**own.snapshots, own.taken: snapshot}, taken=own.taken + 1)


def _turn(settings: SelfPlay) -> int:
    return max(1, 5 * settings.save_steps if settings.team_change is None else settings.team_change)
