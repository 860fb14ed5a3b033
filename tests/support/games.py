"""Environments that keep their own record of every step, and small games to train on."""

import json
import random
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

AGENTS = ["a", "b", "c"]


class Ledger:
    """An observation is (seed, seat, decisions so far, time). Each finished step is a line in a file."""

    def __init__(self, folder):
        self.folder = folder and Path(folder)

    def open(self, seed):
        self.seed, self.time, self.rng = seed % 2**23, 0, random.Random(seed)
        self.counts, self.pending, self.seen = dict.fromkeys(AGENTS, 0), {}, {}

    def observe(self, agent):
        return np.array([self.seed, AGENTS.index(agent), self.counts[agent], self.time], np.float32)

    def decide(self, agent, action):
        assert type(action) is int and agent not in self.pending
        self.pending[agent] = {"observation": self.seen.pop(agent), "action": action, "reward": 0}
        self.counts[agent] += 1

    def pay(self, agent):
        reward = self.rng.randint(1, 1000)
        if agent in self.pending:
            self.pending[agent]["reward"] += reward
        return reward

    def show(self, agent, terminated=False, truncated=False):
        """The agent is to decide, or has ended."""
        self.seen[agent] = self.observe(agent).tolist()
        if (step := self.pending.pop(agent, None)) and self.folder:
            step |= {"next": self.seen[agent], "terminated": terminated, "truncated": truncated}
            with (self.folder / f"{self.seed}.jsonl").open("a") as file:
                print(json.dumps(step), file=file)
        return self.observe(agent)


class Spaced:
    possible_agents = AGENTS
    metadata = {"name": "counting"}  # noqa: RUF012

    def __init__(self, folder=None):
        self.ledger = Ledger(folder)
        self.spaces = spaces.Box(0, 2**23, (4,)), spaces.Discrete(5)

    def observation_space(self, agent):
        return self.spaces[0]

    def action_space(self, agent):
        return self.spaces[1]


class Alone(gym.Env):
    observation_space, action_space = Spaced().spaces

    def __init__(self, folder=None):
        self.ledger = Ledger(folder)

    def reset(self, *, seed=None, options=None):
        self.ledger.open(seed)
        return self.ledger.show("a"), {}

    def step(self, action):
        ledger = self.ledger
        ledger.decide("a", action)
        ledger.time += 1
        reward, flags = ledger.pay("a"), (ledger.rng.random() < 0.1, ledger.time == 12)
        return ledger.show("a", *flags), reward, *flags, {}


class Together(Spaced, ParallelEnv):
    """Agents join late, leave early, and sit out steps in which they are still paid."""

    def reset(self, seed=None, options=None):
        self.ledger.open(seed)
        self.agents, self.absent = ["a"], ["b", "c"]
        return {"a": self.ledger.show("a")}, {"a": {}}

    def step(self, actions):
        ledger, rng = self.ledger, self.ledger.rng
        for agent, action in actions.items():
            ledger.decide(agent, action)
        ledger.time += 1
        if self.absent and rng.random() < 0.3:
            self.agents.append(self.absent.pop())
        rewards = {agent: ledger.pay(agent) for agent in self.agents}
        terminated = {agent: rng.random() < 0.1 for agent in self.agents}
        truncated = dict.fromkeys(self.agents, ledger.time == 12)
        shown = [it for it in self.agents if terminated[it] or truncated[it] or rng.random() < 0.6]
        observations = {agent: ledger.show(agent, terminated[agent], truncated[agent]) for agent in shown}
        self.agents = [agent for agent in self.agents if not (terminated[agent] or truncated[agent])]
        return (
            observations,
            rewards,
            terminated,
            truncated,
            {agent: {"seat": AGENTS.index(agent)} for agent in shown},
        )


class InTurns(Spaced, AECEnv):
    """The same, with one mover at a time, chosen by chance. Each move pays everyone."""

    def reset(self, seed=None, options=None):
        self.ledger.open(seed)
        self.agents, self.absent = [], ["c", "b", "a"]
        self.rewards, self._cumulative_rewards, self.terminations, self.truncations = {}, {}, {}, {}
        self.infos = {}
        self.join()
        self.select()

    def join(self):
        self.agents.append(agent := self.absent.pop())
        self.rewards[agent] = self._cumulative_rewards[agent] = 0
        self.terminations[agent] = self.truncations[agent] = False
        self.infos[agent] = {"seat": AGENTS.index(agent)}

    def select(self):
        ended = [agent for agent in self.agents if self.terminations[agent] or self.truncations[agent]]
        self.agent_selection = agent = self.ledger.rng.choice(ended or self.agents)
        self.ledger.show(agent, self.terminations[agent], self.truncations[agent])

    def observe(self, agent):
        return self.ledger.observe(agent)

    def step(self, action):
        ledger, agent = self.ledger, self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
        else:
            ledger.decide(agent, action)
            ledger.time += 1
            self._cumulative_rewards[agent] = 0
            if self.absent and ledger.rng.random() < 0.3:
                self.join()
            for other in self.agents:
                self.rewards[other] = ledger.pay(other)
                self.terminations[other], self.truncations[other] = (
                    ledger.rng.random() < 0.06,
                    ledger.time == 16,
                )
            self._accumulate_rewards()
        if self.agents:
            self.select()


class Idle(Together):
    """Nobody decides after the first step, and it never ends."""

    def step(self, actions):
        return {}, {}, {}, {}, {}


class Cues(AECEnv):
    """A mover that names its cue is paid during the next one's move. Seat 1 must name the opposite."""

    metadata = {"name": "cues"}  # noqa: RUF012

    def __init__(self, players=2, wide=False, moves=7):
        self.possible_agents, self.wide, self.moves, self.prize = list(range(players)), wide, moves, 1.0

    def observation_space(self, agent):
        seen = spaces.Box(0, 1, (2 + (self.wide and agent),))
        return spaces.Dict(observation=seen, action_mask=spaces.Box(0, 1, (3,), np.int8))

    def action_space(self, agent):
        return spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        self.rng, self.agents, self.time = random.Random(seed), self.possible_agents[:], 0
        self.rewards, self._cumulative_rewards = dict.fromkeys(self.agents, 0), dict.fromkeys(self.agents, 0)
        self.terminations, self.truncations = (
            dict.fromkeys(self.agents, False),
            dict.fromkeys(self.agents, False),
        )
        self.infos = {agent: {} for agent in self.agents}
        self.agent_selection, self.cue, self.owed = 0, self.rng.randint(0, 1), {}

    def observe(self, agent):
        mask = np.array([1, 1, 0], np.int8) * (agent == self.agent_selection and self.time != self.moves)
        return {"observation": np.array([self.cue, agent % 2], np.float32), "action_mask": mask}

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent]:
            return self._was_dead_step(action)
        assert action != 2
        self._cumulative_rewards[agent], self.time = 0, self.time + 1
        paid, self.owed = self.owed, {agent: self.prize * (action == self.cue ^ agent % 2)}
        self.rewards = dict.fromkeys(self.agents, 0) | paid
        self._accumulate_rewards()
        self.terminations = dict.fromkeys(self.agents, self.time == self.moves)
        self.agent_selection, self.cue = (agent + 1) % len(self.agents), self.rng.randint(0, 1)
        return None


class SpacesAsAttributes(Cues):
    observation_space = action_space = spaces.Discrete(2)


class FourDicts(Together):
    def step(self, actions):
        return super().step(actions)[:4]


class KeepsTheDead(Cues):
    def _was_dead_step(self, action):
        pass


class Abrupt(Cues):
    """It gives no last turns, and pays each agent 10 at the end."""

    def step(self, action):
        super().step(action)
        if self.time == self.moves:
            self._cumulative_rewards, self.agents = dict.fromkeys(self.agents, 10), []


class Swapping(Cues):
    """Both seats always see the same. Which of them moves third depends on a switch outside the game."""

    again = False

    def observe(self, agent):
        return {"observation": np.zeros(2, np.float32), "action_mask": np.array([1, 1, 0], np.int8)}

    def step(self, action):
        self.prize = 0
        super().step(action)
        if self.again and self.time == 2:
            self.agent_selection = 1


class Adapter(gym.Env):
    """It has no time limit, and keeps its simulator in `env`, as a wrapper would."""

    observation_space, action_space = spaces.Box(-1, 1, (4,)), spaces.Discrete(2)

    def __init__(self):
        self.env = SimpleNamespace(wage=1.0)

    def reset(self, *, seed=None, options=None):
        return np.zeros(4, np.float32), {}

    def step(self, action):
        return np.zeros(4, np.float32), self.env.wage, True, False, {}
