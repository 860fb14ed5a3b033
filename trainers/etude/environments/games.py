"""PettingZoo's two kinds of game, parallel and turn-based, read in one way. PettingZoo is never imported."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import gymnasium

from etude.core.info import snapshot
from etude.errors import SettingsError

Agent = Hashable


class View(NamedTuple):
    """What one agent is told after a reset or a step."""

    observation: Any  # None if there is none
    reward: Any  # since it was last told
    terminated: bool
    truncated: bool
    info: Any
    deciding: bool = False

    @property
    def has_ended(self) -> bool:
        return self.terminated or self.truncated


Views = dict[Agent, View]

_NOTHING = View(None, 0.0, False, False, {})


def is_pettingzoos(env: object) -> bool:
    library = sys.modules.get("pettingzoo")
    return library is not None and isinstance(env, library.AECEnv | library.ParallelEnv)


def as_game(name: str, env: Any, max_steps: int | None, on_cut: Callable[[], None]) -> "Game":
    is_parallel = isinstance(env, sys.modules["pettingzoo"].ParallelEnv)
    return (_Parallel if is_parallel else _TurnBased)(name, env, max_steps, on_cut)


class Game(gymnasium.Env[Any, Any], ABC):
    """The outermost layer of a game. Its spaces are those that the agents share.

    An agent's episode begins with its first action. It ends exactly once: when the game says so, or else, as
    truncated, when the game is over.
    """

    def __init__(self, name: str, env: Any, max_steps: int | None, on_cut: Callable[[], None]) -> None:
        self.env = env
        self.metadata = getattr(env, "metadata", {})
        self.is_over = False
        self.seats: tuple[Agent, ...] = tuple(getattr(env, "possible_agents", ()))
        if not self.seats:
            raise SettingsError(f"{name} must list every agent that can play in self.possible_agents.")
        spaces = [(env.observation_space(agent), env.action_space(agent)) for agent in self.seats]
        for agent, own in zip(self.seats, spaces, strict=True):
            if own != spaces[0]:
                raise SettingsError(
                    f"All agents of {name} share one behavior, so they need the same spaces. "
                    f"{self.seats[0]!r} has {spaces[0]}, and {agent!r} has {own}. "
                    "Add a wrapper that makes them equal."
                )
        self.observation_space, self.action_space = spaces[0]
        self._spaces = gymnasium.spaces.Tuple([space for own in spaces for space in own])  # to be seeded
        self._max_steps = max_steps
        self._on_cut = on_cut
        self._steps = 0
        self._playing: set[Agent] = set()  # they have acted, and not ended
        self._gone: set[Agent] = set()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Views, Any]:
        self._steps, self._playing, self._gone, self.is_over = 0, set(), set(), False
        return {agent: view for agent, view in self._begin(seed, options).items() if view.deciding}, {}

    def play(self, actions: Mapping[Agent, Any]) -> Views:
        """Take the actions of those that were deciding. Agents with no episode are told only to decide."""
        self._steps += 1
        self._playing.update(actions)
        self._gone.difference_update(actions)
        told = self._play(actions)
        self._gone.update(agent for agent, view in told.items() if view.has_ended)
        views = {agent: view for agent, view in told.items() if view.deciding or agent in self._playing}
        self._playing -= self._gone
        self.is_over = self._gone.issuperset(self.env.agents) and not any(it.deciding for it in told.values())
        if not self.is_over and self._steps == self._max_steps:
            self._on_cut()
            self.is_over = True
        if not self.is_over:
            return views
        cut = {
            agent: (views.get(agent) or self._waiting(agent))._replace(truncated=True, deciding=False)
            for agent in self._playing
        }
        return {agent: view for agent, view in views.items() if view.has_ended} | cut

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()

    @property
    def unwrapped(self) -> Any:
        return self.env.unwrapped

    @abstractmethod
    def _begin(self, seed: int | None, options: dict[str, Any] | None) -> Views: ...

    @abstractmethod
    def _play(self, actions: Mapping[Agent, Any]) -> Views: ...

    def _waiting(self, agent: Agent) -> View:
        """The view of an agent that the last step left out."""
        return _NOTHING


class _Parallel(Game):
    def _begin(self, seed: int | None, options: dict[str, Any] | None) -> Views:
        observations, infos = self.env.reset(seed=seed, options=options)
        return self._views(observations, {}, {}, {}, infos)

    def _play(self, actions: Mapping[Agent, Any]) -> Views:
        return self._views(*self.env.step(dict(actions))) if actions or self.env.agents else {}

    def _views(
        self, observations: Any, rewards: Any, terminations: Any, truncations: Any, infos: Any
    ) -> Views:
        """An agent that gets no observation waits."""
        views, present = {}, set(self.env.agents)
        for agent in {**observations, **rewards, **terminations, **truncations}:
            flags = bool(terminations.get(agent)), bool(truncations.get(agent))
            deciding = agent in present and agent in observations and not any(flags)
            views[agent] = View(
                observations.get(agent), rewards.get(agent, 0.0), *flags, infos.get(agent), deciding
            )
        return views


class _TurnBased(Game):
    def _begin(self, seed: int | None, options: dict[str, Any] | None) -> Views:
        self.env.reset(seed=seed, options=options)
        return self._play({})

    def _play(self, actions: Mapping[Agent, Any]) -> Views:
        """An agent that has ended gets one more turn, to be told so. That is no decision."""
        env, views = self.env, {}
        for action in actions.values():
            env.step(action)
        while env.agents and (agent := env.agent_selection) not in views:
            observation, reward, terminated, truncated, info = env.last()
            views[agent] = View(
                observation, reward, bool(terminated), bool(truncated), info, not (terminated or truncated)
            )
            if views[agent].has_ended:
                views[agent] = View(*map(snapshot, views[agent]))  # that turn may change what it was given
                env.step(None)
        return views

    def _waiting(self, agent: Agent) -> View:
        env = self.env
        if agent not in env.agents:
            return _NOTHING
        flags = bool(env.terminations[agent]), False
        return View(env.observe(agent), env._cumulative_rewards[agent], *flags, env.infos[agent])
