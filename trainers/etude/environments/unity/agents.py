"""The agents of one Unity player: whose episode begins, goes on or ends with each message."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from etude.environments.lanes import Conditions
from etude.environments.unity.errors import Malformed
from etude.environments.unity.protocol import Proto


@dataclass(eq=False, slots=True)
class Game:
    """A group's, until its founders have all ended. An agent with no group has its own.

    A founder has joined before any member ended. Later members outlast the game, and go on in the next.
    """

    number: int  # in the order in which games begin
    team: int
    group: int  # 0 is none
    band: int  # shared with the games that its members go on in; 0 with no group
    members: set["Agent"] = field(default_factory=set)
    founders: set["Agent"] = field(default_factory=set)  # that are left
    has_endings: bool = False
    steps: int = 0
    group_reward: float = 0.0  # so far


@dataclass(eq=False, slots=True)
class Agent:
    """One episode of an agent."""

    id: int
    game: Game
    steps: int = 0  # of its game, as far as this agent has heard
    group_reward: float = 0.0  # likewise
    lane: int = -1
    conditions: Conditions | None = None  # set when it is given its lane


class Ending(NamedTuple):
    agent: Agent
    info: Proto
    is_truncated: bool


class News(NamedTuple):
    """What one message says of a team's agents. An agent whose episode ends may begin the next in it."""

    endings: list[Ending]
    going_on: list[tuple[Agent, Proto]]
    beginning: list[tuple[Agent, Proto]]
    deciding: list[Agent]  # in the order in which their actions are expected


def behavior_and_team(brain: str) -> tuple[str, int]:
    named = re.fullmatch(r"(.*)\?team=(-?\d{1,10})", brain, re.DOTALL)
    return (named[1], int(named[2])) if named else (brain, 0)


class Team:
    """The living agents that one player has under one behavior's name and team."""

    def __init__(self, team: int, numbers: Iterator[int], limit: int | None) -> None:
        """`numbers` are for games. One that reaches `limit` steps is cut, and goes on as a new one."""
        self._team = team
        self._numbers = numbers
        self._limit = limit or math.inf
        self._agents: dict[int, Agent] = {}  # by id
        self._games: dict[int, Game] = {}  # by group

    def hear(self, infos: Sequence[Proto]) -> News:
        news, agents = News([], [], [], []), self._agents
        deciding = {info.id: info for info in infos if not info.done}
        if len(deciding) < len(infos):  # whatever their order, an ending comes before a decision
            done = [info for info in infos if info.done]
            if len(deciding) + len(done) < len(infos):
                raise Malformed("two decisions of one agent in one message")
            for info in done:
                if agent := agents.get(info.id):  # or else it never decided
                    _advance(agent, info)
                    news.endings.append(self._end(agent, info, info.timed_out))
        for number, info in deciding.items():
            if agent := agents.get(number):
                _advance(agent, info)
                if agent.steps >= self._limit:
                    news.endings.append(self._end(agent, info, True))
                    continue
                news.going_on.append((agent, info))
                if info.group != agent.game.group:
                    self._leave(agent)
                    _join(agent, self._game(info.group))
        for ending in news.endings:
            self._replace_if_over(ending.agent.game)
        for number, info in deciding.items() if len(news.going_on) < len(deciding) else ():
            if number not in agents:
                agent = agents[number] = Agent(number, self._game(info.group))
                _join(agent, agent.game)
                news.beginning.append((agent, info))
        news.deciding.extend(map(agents.__getitem__, deciding))
        return news

    def _end(self, agent: Agent, info: Proto, is_truncated: bool) -> Ending:
        del self._agents[agent.id]
        self._leave(agent)
        agent.game.has_endings = True
        return Ending(agent, info, is_truncated)

    def _game(self, group: int) -> Game:
        """The one that an agent of this group joins."""
        game = self._games.get(group)
        return game if game and game.steps < self._limit else self._begin(group, None)

    def _begin(self, group: int, band: int | None) -> Game:
        number = next(self._numbers)
        game = Game(number, self._team, group, band or (group and number + 1))
        if group:
            self._games[group] = game
        return game

    def _leave(self, agent: Agent) -> None:
        game = agent.game
        game.members.remove(agent)
        game.founders.discard(agent)
        if not game.members and self._games.get(game.group) is game:
            del self._games[game.group]

    def _replace_if_over(self, game: Game) -> None:
        if game.members and not game.founders:
            successor = self._begin(game.group, game.band)
            while game.members:
                _join(game.members.pop(), successor)


def _join(agent: Agent, game: Game) -> None:
    agent.game, agent.steps, agent.group_reward = game, game.steps, game.group_reward
    game.members.add(agent)
    if not game.has_endings:
        game.founders.add(agent)


def _advance(agent: Agent, info: Proto) -> None:
    """Each member is told of a group reward at its own time, and the latest knows the most."""
    agent.steps += 1
    if (game := agent.game).group:
        agent.group_reward += info.group_reward
        game.steps, game.group_reward = max(game.steps, agent.steps), agent.group_reward
