"""What each behavior of a game is shown first, from which its spaces and its action mask are read."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.spaces import Dict

from etude.core.info import snapshot
from etude.environments.games import Agent, Game, SpacePair, Views
from etude.environments.layout import describe
from etude.environments.making import EnvConfig
from etude.environments.wrapping import Env
from etude.errors import SettingsError
from etude.text.messages import printable


class Sight(NamedTuple):
    env: Env  # which has its spaces
    observation: Any
    info: Any


def first_views(config: EnvConfig, game: Game, deciding: Views) -> Views:
    """Of those who decide first, and then of those who have an observation while they wait."""
    if not deciding:
        raise SettingsError(f"After a reset of {config.env}, no agent has an observation to act on.")
    views = dict(deciding)
    for agent in game.seats:
        with suppress(Exception):  # a game need not have an observation ready before the agent's turn
            if agent not in views and (view := game.waiting(agent)).observation is not None:
                views[agent] = view._replace(observation=snapshot(view.observation))
    return views


class _Seat(gymnasium.Env[Any, Any]):
    def __init__(self, spaces: SpacePair) -> None:
        self.observation_space, self.action_space = spaces


def sight_of(behavior: str, spaces: Mapping[Agent, SpacePair], views: Views) -> Sight:
    (first, shared), *others = spaces.items()
    for agent, own in others:
        if own != shared:
            raise SettingsError(
                printable(
                    f"The agents of the behavior {behavior!r} need the same spaces. {first!r} has {shared}, "
                    f"and {agent!r} has {own}. Give them different behaviors in env_settings.agents, or add "
                    "a wrapper that makes them equal."
                )
            )
    own_views = [view for agent, view in views.items() if agent in spaces]
    if own_views and own_views[0].deciding:
        return Sight(_Seat(shared), own_views[0].observation, own_views[0].info)
    # None of them decides yet. If those who do get a mask in `info`, these are taken to get one later.
    seat, info = _Seat(shared), {}
    if any("action_mask" in (view.info or ()) for view in views.values()):
        info["action_mask"] = np.ones(describe(seat, {}).choices, bool)
    return Sight(seat, own_views[0].observation if own_views else _blank(shared[0]), info)


def _blank(space: gymnasium.Space[Any]) -> Any:
    if isinstance(space, Dict):
        return {key: _blank(part) for key, part in space.spaces.items()}
    return np.zeros(space.shape) if space.shape is not None else None


def mask_key_of(config: EnvConfig, sights: Mapping[str, Sight], behavior: str) -> str | None:
    """In a game the key has a default, and only some behaviors' observations may hold it."""
    key = config.action_mask_key or "action_mask"
    spaces = {name: sight.env.observation_space for name, sight in sights.items()}
    holders = [name for name, space in spaces.items() if isinstance(space, Dict) and key in space.spaces]
    return key if behavior in holders else None if holders else config.action_mask_key
