"""What the teams of one game earn together, and how it ends for them."""

from collections.abc import Iterator, Mapping

import numpy as np

from etude.core.measure_names import GROUP_REWARD
from etude.environments.checks import REWARD, Fault, checked
from etude.environments.games import Agent, Views
from etude.environments.lanes import EnvSpec, TeamResult


class Scoreboard:
    """It lasts from a reset until the game is over. A Fault from here names the agent."""

    def __init__(self, index: int, spec: EnvSpec, is_turn_based: bool, first: Views) -> None:
        self._index = index
        self._spec = spec
        self._teams = spec.teams
        self._is_turn_based = is_turn_based
        self._playing = set(first)  # an agent's first `info` follows no step of its own
        self._totals: dict[int, float] = {}
        self._told: dict[int, set[Agent]] = {}  # of the team's latest group reward, in a turn-based game
        self._endings: dict[int, tuple[float, bool]] = {}  # the last reward, and whether it terminated

    def credit(self, views: Views) -> dict[Agent, float]:
        """The group rewards of this tick. Call it once for each."""
        given = {
            agent: self._number(agent, view.info[GROUP_REWARD])
            for agent, view in views.items()
            if agent in self._playing
            and isinstance(view.info, Mapping)
            and view.info.get(GROUP_REWARD) is not None
        }
        self._playing.update(views)
        self._playing.difference_update(agent for agent, view in views.items() if view.has_ended)
        if not given:
            return given
        return self._in_turns(given) if self._is_turn_based else self._at_once(given)

    def note_endings(self, views: Views, credit: Mapping[Agent, float]) -> None:
        """A team's result is that of its last members to end. Their rewards have been checked by now."""
        endings: dict[int, tuple[float, bool]] = {}
        for agent, view in views.items():
            if view.has_ended:
                reward, terminated = endings.get(team := self._teams[agent], (credit.get(agent, 0.0), False))
                endings[team] = reward + np.asarray(view.reward, float).item(), terminated or view.terminated
        self._endings |= endings

    def results(self) -> Iterator[TeamResult]:
        """A team that never got to act has the opposite of the others' result."""
        endings = self._endings.values()
        unplayed = -sum(reward for reward, _ in endings), any(terminated for _, terminated in endings)
        for team in sorted(set(self._teams.values())):
            reward, terminated = self._endings.get(team, unplayed)
            behaviors = [name for name in self._spec.agents if team in self._spec.teams_of(name)]
            yield TeamResult(
                self._index, behaviors, team, int(np.sign(reward)), terminated, self._totals.get(team)
            )

    def _at_once(self, given: Mapping[Agent, float]) -> dict[Agent, float]:
        """The whole team gets it, those who wait included."""
        firsts: dict[int, Agent] = {}
        for agent, reward in given.items():
            if given[first := firsts.setdefault(self._teams[agent], agent)] != reward:
                raise Fault(
                    self._index,
                    f"gave one team two group rewards: {given[first]:g} (agent {first!r}) and {reward:g} "
                    f"(agent {agent!r}). If they are rivals, say so in env_settings.teams.",
                )
        for team, first in firsts.items():
            self._totals[team] = self._totals.get(team, 0.0) + given[first]
        return {agent: given[firsts[team]] for agent, team in self._teams.items() if team in firsts}

    def _in_turns(self, given: Mapping[Agent, float]) -> dict[Agent, float]:
        """Each member learns of it on its own turn. It is a new one when a member is told again."""
        for agent, reward in given.items():
            if (team := self._teams[agent]) not in self._told or agent in self._told[team]:
                self._told[team] = set()
                self._totals[team] = self._totals.get(team, 0.0) + reward
            self._told[team].add(agent)
        return dict(given)

    def _number(self, agent: Agent, value: object) -> float:
        try:
            return float(checked(REWARD, [self._index], [value], f"info[{GROUP_REWARD!r}]")[0])
        except Fault as fault:
            raise Fault(self._index, f"{fault.what} (agent {agent!r})") from fault
