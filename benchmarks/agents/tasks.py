"""What is trained, how it is scored, and what it should reach."""

from collections.abc import Callable, Mapping
from statistics import fmean
from typing import NamedTuple

import numpy as np
from mpe2 import simple_speaker_listener_v4, simple_spread_v4, simple_tag_v4
from pettingzoo import ParallelEnv
from pettingzoo.classic.connect_four import connect_four
from pettingzoo.classic.tictactoe import tictactoe

from benchmarks.agents.referee import GROUP, Player, any_legal_move, duel, returns
from configs.agents import opponents, teamwork

Team = Mapping[str, Player]  # by behavior; one that is left out acts at random
Scores = dict[str, float]
Scorer = Callable[[Team], Scores]


class Measure(NamedTuple):
    name: str
    target: float
    goal: float | None = None
    is_ceiling: bool = False
    digits: int = 3

    def is_met(self, value: float) -> bool:
        return value <= self.target if self.is_ceiling else value >= self.target


class Task(NamedTuple):
    name: str  # of the config
    score: Scorer
    measures: tuple[Measure, ...]
    seeds: range = range(11, 14)
    trainer: str | None = None  # in place of the config's
    scripted: Team | None = None  # a baseline

    @property
    def run_id(self) -> str:
        return f"{self.name}-{self.trainer}" if self.trainer else self.name


def _tictactoe(team: Team) -> Scores:
    game, player = tictactoe.raw_env(), team.get("Player", any_legal_move)
    weak, strong = (duel(game, player, it) for it in (any_legal_move, opponents.tictactoe_perfect))
    return {
        "Wins against random": weak["wins"],
        "Losses against random": weak["losses"],
        "Losses against perfect": strong["losses"],
    }


def _connect_four(team: Team) -> Scores:
    game, player = connect_four.raw_env(), team.get("Player", any_legal_move)
    weak, strong = (duel(game, player, it) for it in (any_legal_move, opponents.connect_four_one_ply))
    return {"Wins against random": weak["wins"], "Wins against one-ply": strong["wins"]}


def _returns(game: ParallelEnv, team: Team, seats: Mapping[str, str]) -> dict[str, float]:
    """`seats` gives a behavior the agents whose names start so."""
    players = {
        agent: team[behavior]
        for behavior, start in seats.items()
        for agent in game.possible_agents
        if behavior in team and agent.startswith(start)
    }
    return returns(game, players)


def _per_agent(game: ParallelEnv, team: Team, seats: Mapping[str, str]) -> Scores:
    earned = _returns(game, team, seats)
    return {"Return per agent": fmean(earned[agent] for agent in game.possible_agents)}


def _spread(team: Team) -> Scores:
    return _per_agent(simple_spread_v4.parallel_env(), team, {"Agent": "agent"})


def _speaker_listener(team: Team) -> Scores:
    seats = {"speaker": "speaker", "listener": "listener"}
    return _per_agent(simple_speaker_listener_v4.parallel_env(), team, seats)


def _tag(team: Team) -> Scores:
    game = simple_tag_v4.parallel_env()
    chasing = _returns(game, team, {"Chaser": "adversary"})
    running = _returns(game, team, {"Runner": "agent"}) if team else chasing
    return {
        "Chasers, against a random runner": fmean(chasing[f"adversary_{n}"] for n in range(3)),
        "Runner, against random chasers": running["agent_0"],
    }


def _commons(team: Team) -> Scores:
    return _per_agent(teamwork.Commons(), team, {"Team": ""})


def _courier(team: Team) -> Scores:
    return {"Group reward": _returns(teamwork.Courier(), team, {"Team": ""})[GROUP]}


def _give(observation: np.ndarray) -> int:
    return 1


def _tell(observation: np.ndarray) -> int:
    return int(observation[2])


def _with_control(name: str, score: Scorer, measure: str, ceiling: float, script: Player) -> list[Task]:
    """The config's POCA, which should solve the game, and PPO, which should stay under the ceiling."""
    poca = Task(name, score, (Measure(measure, 0.95, digits=2),), range(11, 16), scripted={"Team": script})
    return [
        poca,
        poca._replace(trainer="ppo", measures=(Measure(measure, ceiling, is_ceiling=True, digits=2),)),
    ]


TASKS = [
    Task(
        "TicTacToe",
        _tictactoe,
        (
            Measure("Wins against random", 0.8),
            Measure("Losses against random", 0.05, is_ceiling=True),
            Measure("Losses against perfect", 0.15, is_ceiling=True),
        ),
        scripted={"Player": opponents.tictactoe_one_ply},
    ),
    Task(
        "ConnectFour",
        _connect_four,
        (Measure("Wins against random", 0.93), Measure("Wins against one-ply", 0.3, goal=0.5)),
        scripted={"Player": opponents.connect_four_one_ply},
    ),
    Task("SimpleSpread", _spread, (Measure("Return per agent", -21, goal=-16.6, digits=1),)),
    Task("SimpleSpeakerListener", _speaker_listener, (Measure("Return per agent", -17, goal=-13, digits=1),)),
    Task(
        "SimpleTag",
        _tag,
        (
            Measure("Chasers, against a random runner", 20, digits=1),
            Measure("Runner, against random chasers", -8, digits=1),
        ),
    ),
    *_with_control("Commons", _commons, "Return per agent", 0.6, _give),
    *_with_control("Courier", _courier, "Group reward", 0.7, _tell),
]
