"""Games played with plain PettingZoo, so that no score rests on Etude's own evaluation."""

import random
from collections import Counter
from collections.abc import Callable, Mapping
from statistics import fmean
from typing import Any

from pettingzoo import AECEnv, ParallelEnv

EPISODES = 1000
FIRST_SEED = 10_000
GROUP = "group_reward"

Player = Callable[[Any], Any]  # from an observation to an action


def any_legal_move(observation: Mapping[str, Any]) -> int:
    return random.choice([move for move, is_legal in enumerate(observation["action_mask"]) if is_legal])


def duel(game: AECEnv, player: Player, opponent: Player) -> dict[str, float]:
    """The shares of games that the player wins and loses, taking each seat in turn."""
    results = []
    for number in range(EPISODES):
        random.seed(FIRST_SEED + number)
        game.reset(seed=FIRST_SEED + number)
        seat = game.possible_agents[number % 2]
        for agent in game.agent_iter():
            observation, reward, terminated, truncated, _ = game.last()
            is_over = terminated or truncated
            if is_over and agent == seat:
                results.append(reward)
            game.step(None if is_over else int((player if agent == seat else opponent)(observation)))
    return {"wins": results.count(1) / EPISODES, "losses": results.count(-1) / EPISODES}


def returns(game: ParallelEnv, players: Mapping[str, Player]) -> dict[str, float]:
    """The mean return of each agent, and under `GROUP` the team's. Agents with no player act at random."""
    totals: Counter[str] = Counter()
    for number in range(EPISODES):
        random.seed(FIRST_SEED + number)
        observations, _ = game.reset(seed=FIRST_SEED + number)
        while game.agents:
            actions = {
                agent: int(players[agent](observations[agent]))
                if agent in players
                else random.randrange(game.action_space(agent).n)
                for agent in game.agents
            }
            observations, rewards, _, _, infos = game.step(actions)
            totals.update({**rewards, GROUP: fmean(info.get(GROUP, 0) for info in infos.values())})
    return {key: float(total) / EPISODES for key, total in totals.items()}
