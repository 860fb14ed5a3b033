"""Proving that an environment can be made and reset, and reading its spaces."""

from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any, Literal, NamedTuple

import gymnasium
import numpy as np
from gymnasium.spaces import Dict

from etude.core.info import snapshot
from etude.core.spaces import Spaces
from etude.environments.games import Agent, Game, SpacePair, Views
from etude.environments.generators import globals_kept, seed_globals
from etude.environments.lanes import EnvSpec, EpisodeStart
from etude.environments.layout import describe, unused_masks
from etude.environments.making import EnvConfig, Environment
from etude.environments.privileged import privileged
from etude.environments.treatment import fits, treated, verbatim
from etude.environments.wrapping import Env
from etude.errors import EtudeError, SettingsError, user_traceback
from etude.settings.behavior import NetworkSettings
from etude.text.messages import printable

Reader = NetworkSettings | Literal["script"] | None
"""What reads a behavior's observations: a new network, a user's script, or neither."""


def probe(
    env_config: EnvConfig,
    start: EpisodeStart,
    networks: Mapping[str, Reader],
    trained: Mapping[str, Spaces] = {},
) -> tuple[EnvSpec, list[str]]:
    """The spec of these behaviors, and any warnings about the environment.

    A behavior's spaces are the `trained` ones if those fit, and else are treated as suits its network.
    """
    with globals_kept():
        seed_globals(start.seed)
        with closing(Environment(env_config)) as environment:
            try:
                environment.seed_spaces(start.seed)
                observation, info = environment.reset(start.seed, start.parameters)
                return _probed(
                    environment, start, _Sight(environment.env, observation, info), networks, trained
                )
            except EtudeError:
                raise
            except Exception as error:
                raise SettingsError(
                    f"{env_config.env} failed in its first reset, with parameters {dict(start.parameters)}. "
                    "It must accept `seed` and `options`, and return (observation, info).\n"
                    f"{user_traceback(error)}"
                ) from error


def possible_agents(env_config: EnvConfig) -> list[Agent]:
    """Those of every lesson, if the environment is a game."""
    with globals_kept(), closing(Environment(env_config)) as environment:
        if environment.agents:
            environment.try_arguments()
        return list(environment.agents)


class _Sight(NamedTuple):
    """What a behavior is shown first."""

    env: Env  # which has its spaces
    observation: Any
    info: Any


def _probed(
    environment: Environment,
    start: EpisodeStart,
    first: _Sight,
    readers: Mapping[str, Reader],
    trained: Mapping[str, Spaces],
) -> tuple[EnvSpec, list[str]]:
    config, spaces, warnings, agents, teams = environment.env_config, {}, [], {}, {}
    of_parameters = []
    if isinstance(first.env, Game):
        views = _first_views(config, first.env, first.observation)
        of_parameters = environment.warnings(start.parameters)  # which meets the agents of every lesson
        agents = config.roster.seated(list(environment.agents), readers)
        teams = config.roster.teamed(agents)
        sights = {
            name: _sight(name, {it: environment.agents[it] for it in own}, views)
            for name, own in agents.items()
        }
    else:
        config.roster.refuse_without_agents(config.env, readers)
        sights = dict.fromkeys(readers, first)
    for name, reader in readers.items():
        mask_key = _mask_key(config, sights, name) if agents else config.action_mask_key
        spaces[name], own = _spaces(*sights[name], mask_key, reader, trained.get(name))
        if isinstance(reader, NetworkSettings):
            seen = trained[name].parameters if name in trained else None
            spaces[name] = privileged(spaces[name], reader, config.parameters, seen)
        warnings += own
    warnings += of_parameters if agents else environment.warnings(start.parameters)
    batched = environment.adapter.backend if environment.adapter else None
    return EnvSpec(config, spaces, agents, shapes=environment.shapes, batched=batched, teams=teams), warnings


def _first_views(config: EnvConfig, game: Game, deciding: Views) -> Views:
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


def _sight(behavior: str, spaces: Mapping[Agent, SpacePair], views: Views) -> _Sight:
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
        return _Sight(_Seat(shared), own_views[0].observation, own_views[0].info)
    # None of them decides yet. If those who do get a mask in `info`, these are taken to get one later.
    seat, info = _Seat(shared), {}
    if any("action_mask" in (view.info or ()) for view in views.values()):
        info["action_mask"] = np.ones(describe(seat, {}).choices, bool)
    return _Sight(seat, own_views[0].observation if own_views else _blank(shared[0]), info)


def _blank(space: gymnasium.Space[Any]) -> Any:
    if isinstance(space, Dict):
        return {key: _blank(part) for key, part in space.spaces.items()}
    return np.zeros(space.shape) if space.shape is not None else None


def _mask_key(config: EnvConfig, sights: Mapping[str, _Sight], behavior: str) -> str | None:
    """In a game the key has a default, and only some behaviors' observations may hold it."""
    key = config.action_mask_key or "action_mask"
    spaces = {name: sight.env.observation_space for name, sight in sights.items()}
    holders = [name for name, space in spaces.items() if isinstance(space, Dict) and key in space.spaces]
    return key if behavior in holders else None if holders else config.action_mask_key


def _spaces(
    env: Env,
    observation: Any,
    info: Any,
    mask_key: str | None,
    reader: Reader,
    trained: Spaces | None,
) -> tuple[Spaces, list[str]]:
    declared = describe(env, {} if info is None else {**info}, observation, mask_key)
    network = None if reader == "script" else reader
    spaces, warnings = treated(declared, env, observation, network or NetworkSettings(normalize=True))
    if reader == "script":
        spaces = verbatim(spaces, env)
    elif trained and fits(declared, trained.with_parameters(None)):
        spaces, warnings = trained, []
    return spaces, (warnings if network else []) + unused_masks(env, spaces)  # those are about its settings
