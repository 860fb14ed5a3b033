"""A run's Unity players: starting them, hearing from all of them, and replacing those that are lost."""

import itertools
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial

from etude.core.spaces import Array
from etude.core.statistics import Stat
from etude.environments.lanes import EpisodeStart
from etude.environments.unity.agents import Team
from etude.environments.unity.errors import Lost, Malformed, Quit
from etude.environments.unity.launch import Launch
from etude.environments.unity.session import Report, Session
from etude.errors import SettingsError, TrainingError

log = logging.getLogger(__name__)


class PlayerPool:
    """No player runs until the first `reset`."""

    def __init__(self, launches: Sequence[Launch], max_restarts: int, limit: int | None) -> None:
        """`limit` is the most steps of a game."""
        self.sessions: dict[int, Session] = {}  # by number, of the players that run
        self.count = len(launches)
        self.restarts = 0
        self.has_played = False  # until then, a failure is a mistake in how the run was set up
        self.stats: list[Stat] = []  # for the caller to empty
        self._launches = launches
        self._max_restarts = max_restarts  # negative: no limit
        self._new_team = partial(Team, numbers=itertools.count(), limit=limit)

    @property
    def missing(self) -> list[int]:
        return [number for number in range(self.count) if number not in self.sessions]

    def reset(self, starts: Mapping[int, EpisodeStart]) -> None:
        """Begin all episodes of these players anew. One that is missing is started, with its seed."""
        while starts:
            for number, start in starts.items():
                if number not in self.sessions:
                    seed = (start.seed + self.restarts * self.count) % 2**31  # the old one may crash again
                    self.sessions[number] = Session(self._launches[number], number, seed, self._new_team)
                self.sessions[number].set_parameters(start.parameters)
            self._ask(starts, Session.reset)
            self._ask([number for number in starts if number in self.sessions], Session.receive)
            starts = {number: starts[number] for number in self.missing if number in starts}

    def step(self, actions: Callable[[Report], Array]) -> None:
        """All players work at once. One that is lost meanwhile is `missing` afterwards."""
        self._ask(self.sessions, lambda session: session.step(actions))
        self._ask(sorted(self.sessions), Session.receive)

    def close(self) -> None:
        with ExitStack() as closing:
            while self.sessions:
                player = self.sessions.popitem()[1].player
                closing.callback(player.close)
                player.dismiss()

    def _ask(self, numbers: Iterable[int], action: Callable[[Session], list[Stat] | None]) -> None:
        for number in numbers:
            session = self.sessions[number]
            try:
                self.stats += action(session) or ()
            except Malformed as error:
                raise session.blamed(error) from None
            except Quit as ending:
                if self.has_played:
                    raise
                raise SettingsError(f"{ending}, before any agent had taken a step.") from None
            except Lost as loss:
                kept = "" if self.has_played else session.player.keep_log()
                self.sessions.pop(number).player.close(is_lost=True)
                self._allow_restart(number, f"{loss}{kept}")

    def _allow_restart(self, number: int, loss: str) -> None:
        if not self.has_played:
            raise SettingsError(loss) from None
        if not self._launches[number].build:
            raise TrainingError(loss) from None
        if self.restarts == self._max_restarts:
            raise TrainingError(
                f"{loss}\nGiving up: max_lifetime_restarts is {self._max_restarts}."
            ) from None
        self.restarts += 1
        log.warning("%s\nRestarting it (restart %d). Its running episodes are dropped.", loss, self.restarts)
