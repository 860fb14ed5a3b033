"""Games for several behaviors and teams, whose right results can be worked out."""

import random

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv


class Scripted(ParallelEnv):
    """It follows a timetable, whatever is done. An observation is the time, the seat, and padding.

    For each agent, `lives` holds the times at which it joins and ends; `pay` is its reward for each step,
    `last` its further reward for its last, and `group` the group reward that it is shown.
    """

    metadata = {"name": "scripted"}  # noqa: RUF012

    def __init__(
        self, lives, pay=None, last=None, group=None, sizes=None, truncates=False, vanish=(), level=0
    ):
        self.lives, self.pay, self.last, self.group = lives, pay or {}, last or {}, group or {}
        self.possible_agents, self.truncates, self.vanish, self.level = list(lives), truncates, vanish, level
        self.seen = {agent: spaces.Box(0, 1000, ((sizes or {}).get(agent, 2),)) for agent in lives}
        self.done = spaces.Discrete(3)

    def observation_space(self, agent):
        return self.seen[agent]

    def action_space(self, agent):
        return self.done

    def observe(self, agent):
        observation = np.zeros(self.seen[agent].shape, np.float32)
        observation[:2] = self.time, self.possible_agents.index(agent)
        return observation

    def reset(self, seed=None, options=None):
        self.time = 0
        self.agents = [agent for agent, (joins, _) in self.lives.items() if joins == 0]
        return {agent: self.observe(agent) for agent in self.agents}, {agent: {} for agent in self.agents}

    def step(self, actions):
        assert actions.keys() == set(self.agents)
        self.time += 1
        told = [agent for agent, (joins, ends) in self.lives.items() if joins <= self.time <= ends]
        ended = {agent: self.time == self.lives[agent][1] for agent in told}
        self.agents = [agent for agent in told if not ended[agent]]
        told = [agent for agent in told if not (ended[agent] and agent in self.vanish)]
        return (
            {agent: self.observe(agent) for agent in told},
            {agent: self.pay.get(agent, 0) + ended[agent] * self.last.get(agent, 0) for agent in told},
            {agent: ended[agent] and not self.truncates for agent in told},
            {agent: ended[agent] and self.truncates for agent in told},
            {agent: {"group_reward": self.group[agent]} if agent in self.group else {} for agent in told},
        )


class Nim(AECEnv):
    """Two players take 1 to 3 sticks in turn, and whoever takes the last one wins. Each sees its seat too."""

    metadata = {"name": "nim"}  # noqa: RUF012

    def __init__(self, names=("left", "right"), most=9, mask_in_info=False, sticks=None):
        self.possible_agents, self.most, self.mask_in_info, self.sticks = (
            list(names),
            most,
            mask_in_info,
            sticks,
        )
        seen, mask = spaces.Box(0, 1, (12,)), spaces.Box(0, 1, (3,), np.int8)
        self.seen = seen if mask_in_info else spaces.Dict({"observation": seen, "action_mask": mask})
        self.done = spaces.Discrete(3)

    def observation_space(self, agent):
        return self.seen

    def action_space(self, agent):
        return self.done

    def mask(self):
        return (np.arange(3) < self.left).astype(np.int8)

    def observe(self, agent):
        seen = np.zeros(12, np.float32)
        seen[self.left], seen[-1] = 1, self.possible_agents.index(agent)
        return seen if self.mask_in_info else {"observation": seen, "action_mask": self.mask()}

    def reset(self, seed=None, options=None):
        self.left = self.sticks or random.Random(seed).randint(5, int(self.most))
        self.agents = list(self.possible_agents)
        self.rewards, self._cumulative_rewards = dict.fromkeys(self.agents, 0), dict.fromkeys(self.agents, 0)
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.give_turn(self.agents[0])

    def give_turn(self, agent):
        self.agent_selection, self.infos = agent, {each: {} for each in self.agents}
        if self.mask_in_info:
            self.infos[agent]["action_mask"] = self.mask()

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            return self._was_dead_step(action)
        assert self.mask()[action]
        (other,) = set(self.agents) - {mover}
        self.left -= action + 1
        self._cumulative_rewards[mover] = 0
        if not self.left:
            self.rewards, self.terminations = {mover: 1, other: -1}, dict.fromkeys(self.agents, True)
        self._accumulate_rewards()
        return self.give_turn(other)


class Relay(Nim):
    """Both are one team, and each is shown a group reward of 1 on each of its turns."""

    def give_turn(self, agent):
        super().give_turn(agent)
        self.infos = {each: {"group_reward": 1} for each in self.agents}


def perfect(observation):
    """At Nim, it leaves a multiple of four whenever it can."""
    return max(0, int(observation["observation"][:-1].argmax()) % 4 - 1)


def takes_one(observation):
    return 0


def gambler(observation, action_mask):
    return random.choice(np.flatnonzero(action_mask).tolist())


class Habit:
    def reset(self):
        self.moves = 0

    def act(self, observation):
        self.moves += 1
        return 0
