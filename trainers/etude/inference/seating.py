"""Seating a lineup for an evaluation: as it trained, or on one team at a time against an opponent."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from etude.environments.lanes import EnvSpec
from etude.errors import SettingsError
from etude.inference.players import Lineup, NamedPlayer
from etude.text.messages import listed, printable


class Versus(NamedTuple):
    """A behavior takes each of its teams in turn, and the opponent plays all the agents of the others."""

    behavior: str
    opponent: NamedPlayer
    stochastic: bool = False


class Seating(NamedTuple):
    """In its spec the opponent's agents have behaviors of their own, since it may read other spaces."""

    spec: EnvSpec
    opponent: Lineup


def require_a_game(spec: EnvSpec) -> None:
    if not spec.is_game:
        raise SettingsError(
            f"An opponent needs a PettingZoo game, and {spec.env_config.env} has only one agent."
        )


def seatings(spec: EnvSpec, versus: Versus, spec_of: Callable[[Lineup], EnvSpec]) -> list[Seating]:
    """One for each team of the behavior. `spec_of` gives the spaces in which a lineup plays."""
    require_a_game(spec)
    if len(spec.agents) == 1 and not spec.env_config.roster.teams:
        spec = replace(spec, teams={agent: number for number, agent in enumerate(spec.teams)})
    if len(set(spec.teams.values())) == 1:
        raise SettingsError(
            printable(f"An opponent needs two teams, but all agents are on one: {listed(spec.teams)}.")
        )
    teams = sorted(set(spec.teams_of(versus.behavior)))
    opposed = [name for name in spec.agents if any(set(spec.teams_of(name)) - {team} for team in teams)]
    opponent = versus.opponent.lineup(opposed, versus.stochastic)
    try:
        opposing = spec_of(opponent)
    except SettingsError as error:
        raise SettingsError(f"{versus.opponent.name} cannot be the opponent. {error}") from error
    return [Seating(_split(spec, opposing, team), as_opponents(opponent)) for team in teams]


def _split(spec: EnvSpec, opposing: EnvSpec, team: int) -> EnvSpec:
    agents, spaces = {}, {}
    for name, every in spec.agents.items():
        if own := tuple(agent for agent in every if spec.teams[agent] == team):
            agents[name], spaces[name] = own, spec.spaces[name]
        if others := tuple(agent for agent in every if spec.teams[agent] != team):
            agents[opposing_name(name)], spaces[opposing_name(name)] = others, opposing.spaces[name]
    return replace(spec, agents=agents, spaces=spaces)


def as_opponents(lineup: Lineup) -> Lineup:
    """The same players, for the lanes that the other teams have."""
    players = {opposing_name(name): it for name, it in lineup.players.items()}
    return Lineup(players, {opposing_name(name): it for name, it in lineup.actors.items()})


def opposing_name(behavior: str) -> str:
    return f"{behavior} (opponent)"
