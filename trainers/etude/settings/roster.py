"""Which behavior each of a game's agents has, and which team it is on."""

import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from etude.errors import SettingsError
from etude.settings.schema import Settings
from etude.text.messages import listed, printable

Agent = Hashable


@dataclass(frozen=True)
class Roster:
    """What the settings say of a game's agents."""

    agents: Mapping[str, str] = field(default_factory=dict)  # behaviors, by pattern
    teams: tuple[tuple[str, ...], ...] = ()
    self_playing: tuple[str, ...] = ()  # behaviors

    @classmethod
    def of(cls, settings: Settings) -> "Roster":
        self_playing = tuple(name for name, it in settings.behaviors.items() if it.self_play)
        return cls(settings.env_settings.agents, settings.env_settings.teams, self_playing)

    def behavior_of(self, agent: Agent, behaviors: Collection[str]) -> str | None:
        for pattern, behavior in self.agents.items():
            if _matches(pattern, agent):
                return behavior
        if len(behaviors) == 1 and not self.agents:
            return next(iter(behaviors))
        return next((name for name in (str(agent), stem(agent)) if name in behaviors), None)

    def seated(self, agents: Sequence[Agent], behaviors: Collection[str]) -> dict[str, tuple[Agent, ...]]:
        """Each behavior's agents, in the game's order."""
        found = {agent: self.behavior_of(agent, behaviors) for agent in agents}
        if strays := [agent for agent, behavior in found.items() if behavior is None]:
            raise SettingsError(
                printable(
                    f"These agents have no behavior: {listed(strays)}. The behaviors are "
                    f"{listed(behaviors)}. Name one for them in env_settings.agents, or add default_settings."
                )
            )
        seated = {name: tuple(agent for agent in agents if found[agent] == name) for name in behaviors}
        for name in (name for name in behaviors if not seated[name]):
            raise SettingsError(
                printable(
                    f"The behavior {name!r} has no agent. The game's are {listed(agents)}. Check "
                    "env_settings.agents, where the first name that matches an agent decides."
                )
            )
        return seated

    def teamed(self, seated: Mapping[str, Sequence[Agent]]) -> dict[Agent, int]:
        """The number of each agent's team."""
        agents = [agent for own in seated.values() for agent in own]
        if self.teams:
            teams = self._listed_teams(agents)
        elif self.self_playing and len(seated) == 1:
            teams = {agent: number for number, agent in enumerate(agents)}
        else:
            teams = {agent: number for number, own in enumerate(seated.values()) for agent in own}
        rivals = [agent for name in self.self_playing for agent in seated[name]]
        if len({teams[agent] for agent in rivals}) == 1:
            raise SettingsError(
                printable(
                    f"self_play needs two teams, but all its agents are on one: {listed(rivals)}. Split them "
                    "in env_settings.teams, or give the other team's behavior self_play too."
                )
            )
        return teams

    def refuse_without_agents(self, env: str, behaviors: Collection[str]) -> None:
        used = {
            "self_play": self.self_playing,
            "env_settings.agents": self.agents,
            "env_settings.teams": self.teams,
            "A run with several behaviors": len(behaviors) > 1,
        }
        for setting in filter(used.get, used):
            raise SettingsError(f"{setting} needs a PettingZoo game, and {env} has only one agent.")

    def _listed_teams(self, agents: Sequence[Agent]) -> dict[Agent, int]:
        teams: dict[Agent, int] = {}
        for number, patterns in enumerate(self.teams):
            for pattern in patterns:
                members = [it for it in agents if _matches(pattern, it) and teams.get(it, number) == number]
                if not members:
                    problem = f"{pattern!r} names no agent, or only those of earlier teams"
                    raise SettingsError(
                        printable(f"env_settings.teams: {problem}. The game has {listed(agents)}.")
                    )
                teams |= dict.fromkeys(members, number)
        if strays := [agent for agent in agents if agent not in teams]:
            raise SettingsError(
                printable(f"env_settings.teams: these agents are on no team: {listed(strays)}.")
            )
        return teams


def stem(agent: Agent) -> str:
    """Its name without a final `_N`."""
    return re.sub(r"(?<=.)_[0-9]+$", "", str(agent))


def _matches(pattern: str, agent: Agent) -> bool:
    """Only `*` is special."""
    return fnmatchcase(str(agent), re.sub(r"[?[]", r"[\g<0>]", pattern))
