"""PettingZoo's two kinds of game, parallel and turn-based, read in one way. PettingZoo is never imported."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from etude.core.info import snapshot
from etude.errors import SettingsError, user_traceback

Agent = Hashable
SpacePair = tuple[gymnasium.Space[Any], gymnasium.Space[Any]]  # of observations and of actions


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


def _kept(view: View) -> View:
    """A copy that stays as it is when the game is next asked for something."""
    return View(*map(snapshot, view))


def is_pettingzoos(env: object) -> bool:
    library = sys.modules.get("pettingzoo")
    return library is not None and isinstance(env, library.AECEnv | library.ParallelEnv)


def as_game(name: str, env: Any, max_steps: int | None, on_cut: Callable[[], None]) -> "Game":
    is_parallel = isinstance(env, sys.modules["pettingzoo"].ParallelEnv)
    return (_Parallel if is_parallel else _TurnBased)(name, env, max_steps, on_cut)


class Game(gymnasium.Env[Any, Any], ABC):
    """The outermost layer of a game. Its own spaces are those of the first agent.

    An agent's episode begins with its first action. It ends exactly once: when the game says so, or else, as
    truncated, when the game is over.
    """

    is_turn_based = False

    def __init__(self, name: str, env: Any, max_steps: int | None, on_cut: Callable[[], None]) -> None:
        self.env = env
        self.metadata = getattr(env, "metadata", {})
        self.is_over = False
        self.seats: tuple[Agent, ...] = tuple(getattr(env, "possible_agents", ()))
        if not self.seats:
            raise SettingsError(f"{name} must list every agent that can play in self.possible_agents.")
        try:
            spaces = [(env.observation_space(agent), env.action_space(agent)) for agent in self.seats]
        except Exception as error:
            raise SettingsError(
                f"{name} must have the methods observation_space(agent) and action_space(agent).\n"
                f"{user_traceback(error)}"
            ) from error
        self.spaces: dict[Agent, SpacePair] = dict(zip(self.seats, spaces, strict=True))
        self.observation_space, self.action_space = spaces[0]
        self.every_space = [space for own in spaces for space in own]
        self._name = name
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
        last = {
            agent: _kept(view) for agent, view in views.items() if view.has_ended or agent in self._playing
        }
        for agent in filter(self._playing.__contains__, self.seats):
            view = last.get(agent) or _kept(self.waiting(agent))
            last[agent] = view._replace(truncated=not view.terminated, deciding=False)
        return last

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

    def waiting(self, agent: Agent) -> View:
        """The view of an agent that the last step, or the reset, left out."""
        return _NOTHING


class _Parallel(Game):
    def _begin(self, seed: int | None, options: dict[str, Any] | None) -> Views:
        observations, infos = self.env.reset(seed=seed, options=options)
        return self._views(observations, {}, {}, {}, infos or {})

    def _play(self, actions: Mapping[Agent, Any]) -> Views:
        if not (actions or self.env.agents):
            return {}
        match self.env.step(dict(actions)):
            case (
                Mapping() as seen,
                Mapping() as paid,
                Mapping() as ended,
                Mapping() as cut,
                Mapping() | None as infos,
            ):
                return self._views(seen, paid, ended, cut, infos or {})
        raise SettingsError(
            f"The step of {self._name} must return five dicts, each by agent: observations, rewards, "
            "terminations, truncations and infos."
        )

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
    is_turn_based = True
    _has_paid = False

    def _begin(self, seed: int | None, options: dict[str, Any] | None) -> Views:
        self.env.reset(seed=seed, options=options)
        return self._play({})

    def _play(self, actions: Mapping[Agent, Any]) -> Views:
        """An agent that has ended gets one more turn, to be told so. That is no decision."""
        env, views = self.env, {}
        for action in actions.values():
            env.step(action)
            if not self._has_paid:
                self._check_first_rewards()
        while env.agents and (agent := env.agent_selection) not in views:
            observation, reward, terminated, truncated, info = env.last()
            views[agent] = View(
                observation, reward, bool(terminated), bool(truncated), info, not (terminated or truncated)
            )
            if views[agent].has_ended:
                views[agent] = _kept(views[agent])
                env.step(None)
                if agent in env.agents and (env.terminations[agent] or env.truncations[agent]):
                    raise SettingsError(
                        f"{self._name} keeps {agent!r} among its agents after it has ended. For such an "
                        "agent, its step must call self._was_dead_step(action), and return."
                    )
        return views

    def _check_first_rewards(self) -> None:
        """Only the first, as later ones may cancel out. A game with its own `last` may pay in its own way."""
        env = self.env
        self._has_paid = any(map(np.count_nonzero, getattr(env, "rewards", {}).values()))
        if (
            self._has_paid
            and type(env).last is sys.modules["pettingzoo"].AECEnv.last
            and not any(map(np.count_nonzero, env._cumulative_rewards.values()))
        ):
            raise SettingsError(
                f"{self._name} has set self.rewards to {env.rewards!r:.200}, but no agent gets them, as "
                "last() reads self._cumulative_rewards. Its step must end with self._accumulate_rewards()."
            )

    def waiting(self, agent: Agent) -> View:
        env = self.env
        seen = env.observe(agent) if agent in env.agents else None
        reward, terminated = env._cumulative_rewards.get(agent, 0.0), bool(env.terminations.get(agent))
        return View(seen, reward, terminated, False, env.infos.get(agent))
