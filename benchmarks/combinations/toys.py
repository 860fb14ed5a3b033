"""One toy task in the form of each backend on the host. `pure.py` and `unity.py` hold the others.

A walker steps along a line towards a goal. A forbidden action pays NaN, which ends the run.
"""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from pettingzoo import AECEnv, ParallelEnv

LIMIT = 7  # steps, which no interval of the configs is a multiple of
AGENTS = ("red_0", "red_1", "blue_0", "blue_1")
Array = Any  # NumPy's or JAX's; a state is [place, goal, time]


@dataclass
class Rules:
    """Pure functions, for NumPy or JAX as `xp`."""

    continuous: bool = False
    images: bool = False
    masks: bool = False
    xp: Any = np

    @property
    def observation_space(self) -> spaces.Dict:
        keys = ("achieved_goal", "desired_goal", "time", "secret")
        parts: dict[str, spaces.Space[Any]] = {key: spaces.Box(-50, 50, (1,)) for key in keys}
        if self.images:
            parts["camera"] = spaces.Box(0, 255, (20, 20, 1), np.uint8)
        if self.masks:
            parts["action_mask"] = spaces.Box(0, 1, (3,), np.int8)
        return spaces.Dict(parts)

    @property
    def action_space(self) -> spaces.Space[Any]:
        push, pick = spaces.Box(-1, 1, (1,)), spaces.Discrete(3)
        if self.continuous:
            return spaces.Dict(pick=pick, push=push) if self.masks else push
        return pick

    def start(self, goal: Array) -> Array:
        return self.xp.asarray([0, goal, 0], np.float32)

    def observe(self, state: Array) -> dict[str, Array]:
        place, goal, time = state[:, None]
        seen = {"achieved_goal": place, "desired_goal": goal, "time": time, "secret": goal - place}
        if self.images:
            stripe = self.xp.abs(self.xp.arange(20) - 10 - 2 * place) < 2
            seen["camera"] = self.xp.tile(stripe[:, None, None] * 255, (1, 20, 1)).astype(np.uint8)
        if self.masks:
            seen["action_mask"] = (self.xp.arange(3) != time % 3).astype(np.int8)
        return seen

    def step(self, state: Array, action: Any, wind: Array) -> tuple[Array, Array, Array]:
        """The next state, the reward and whether it has terminated."""
        place, goal, time = state
        parts = action if isinstance(action, dict) else {"push" if self.continuous else "pick": action}
        place = place + self.xp.sum(parts.get("push", 0)) + parts.get("pick", 1) - 1 + wind
        arrived = self.xp.abs(place - goal) < 0.5
        reward = self.xp.where(self.masks & (parts.get("pick", -1) == time % 3), np.nan, 2.0 * arrived - 1)
        return self.xp.asarray([place, goal, time + 1], np.float32), reward, arrived


class Goals:
    def compute_terminated(self, achieved_goal: Array, desired_goal: Array, info: Any) -> Array:
        return np.abs(achieved_goal - desired_goal)[..., 0] < 0.5

    def compute_reward(self, achieved_goal: Array, desired_goal: Array, info: Any) -> Array:
        return 2.0 * self.compute_terminated(achieved_goal, desired_goal, info) - 1


class Single(Goals, gym.Env):
    def __init__(self, **form: bool) -> None:
        self.rules, self.wind = Rules(**form), 0.0
        self.observation_space, self.action_space = self.rules.observation_space, self.rules.action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.state = self.rules.start(self.np_random.uniform(-3, 3))
        return self.rules.observe(self.state), {}

    def step(self, action: Any) -> Any:
        self.state, reward, arrived = self.rules.step(self.state, action, self.wind)
        return self.rules.observe(self.state), float(reward), arrived, self.state[2] == LIMIT, {}


class Vector(Goals, gym.vector.VectorEnv):
    def __init__(self, num_envs: int, **form: bool) -> None:
        self.num_envs, self.rules, self.wind = num_envs, Rules(**form), np.zeros(num_envs)
        self.metadata = {"autoreset_mode": gym.vector.AutoresetMode.NEXT_STEP}
        self.single_observation_space = self.rules.observation_space
        self.single_action_space = self.rules.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.states = np.stack([self._start() for _ in range(self.num_envs)])
        self.over = np.zeros(self.num_envs, bool)
        return self._observe(), {}

    def step(self, actions: Any) -> Any:
        rewards, arrived = np.zeros(self.num_envs), np.zeros(self.num_envs, bool)
        for n, action in enumerate(gym.vector.utils.iterate(self.action_space, actions)):
            if self.over[n]:
                self.states[n] = self._start()
            else:
                self.states[n], rewards[n], arrived[n] = self.rules.step(self.states[n], action, self.wind[n])
        late = self.states[:, 2] == LIMIT
        self.over = arrived | late
        return self._observe(), rewards, arrived, late, {}

    def get_state(self) -> Any:
        return [self.states.copy(), self.over.copy()]

    def set_state(self, state: Any) -> None:
        self.states, self.over = map(np.array, state)

    def _start(self) -> Array:
        return self.rules.start(self.np_random.uniform(-3, 3))

    def _observe(self) -> dict[str, Array]:
        each = [self.rules.observe(state) for state in self.states]
        return {key: np.stack([it[key] for it in each]) for key in each[0]}


class Race(Goals):
    """Two teams of two. Each agent walks a line of its own, and leaves when it arrives."""

    def __init__(self, **form: bool) -> None:
        self.metadata, self.possible_agents = {}, list(AGENTS)
        self.rules, self.wind = Rules(**form), 0.0
        self._spaces = self.rules.observation_space, self.rules.action_space

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self._spaces[0]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self._spaces[1]

    def observe(self, agent: str) -> dict[str, Array]:
        return self.rules.observe(self.states[agent])

    def _start(self, seed: int | None) -> None:
        goals = np.random.default_rng(seed).uniform(-3, 3, len(AGENTS))
        self.agents, self.states = list(AGENTS), dict(zip(AGENTS, map(self.rules.start, goals), strict=True))

    def _move(self, agent: str, action: Any) -> tuple[float, bool, bool, dict[str, float]]:
        self.states[agent], reward, arrived = self.rules.step(self.states[agent], action, self.wind)
        return float(reward), bool(arrived), bool(self.states[agent][2] == LIMIT), {"group_reward": 0.125}


class Parallel(Race, ParallelEnv):
    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        self._start(seed)
        return {it: self.observe(it) for it in AGENTS}, {it: {} for it in AGENTS}

    def step(self, actions: Any) -> Any:
        moves = {it: self._move(it, actions[it]) for it in self.agents}
        self.agents = [it for it, move in moves.items() if not any(move[1:3])]
        others = ({it: move[n] for it, move in moves.items()} for n in range(4))
        return {it: self.observe(it) for it in moves}, *others


class Turns(Race, AECEnv):
    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self._start(seed)
        self.rewards, self._cumulative_rewards = dict.fromkeys(AGENTS, 0.0), dict.fromkeys(AGENTS, 0.0)
        self.terminations, self.truncations = dict.fromkeys(AGENTS, False), dict.fromkeys(AGENTS, False)
        self.infos, self.agent_selection = {it: {} for it in AGENTS}, AGENTS[0]
        self._skip_agent_selection = None

    def step(self, action: Any) -> None:
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        self._clear_rewards()
        reward, self.terminations[agent], self.truncations[agent], self.infos[agent] = self._move(
            agent, action
        )
        self.rewards[agent] = self._cumulative_rewards[agent] = reward
        self.agent_selection = self.agents[(self.agents.index(agent) + 1) % len(self.agents)]
        self._deads_step_first()
