"""Proving that an environment can be made and reset, and reading its spaces."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any, Literal

from etude.core.spaces import Spaces
from etude.environments.games import Agent, Game
from etude.environments.generators import globals_kept, seed_globals, seed_spaces
from etude.environments.lanes import EnvSpec, EpisodeStart, Scene
from etude.environments.layout import describe, unused_masks
from etude.environments.making import EnvConfig, Environment
from etude.environments.privileged import privileged
from etude.environments.sights import Sight, first_views, mask_key_of, sight_of
from etude.environments.treatment import fits, has_same_sensors, treated, verbatim
from etude.environments.wrapping import Env
from etude.errors import EtudeError, SettingsError, user_traceback
from etude.settings.behavior import NetworkSettings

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
                seed_spaces(environment.leaf_spaces, start.seed)
                observation, info = environment.reset(start.seed, start.parameters)
                return _probed(
                    environment, start, Sight(environment.env, observation, info), networks, trained
                )
            except EtudeError:
                raise
            except Exception as error:
                raise SettingsError(
                    f"{env_config.env} failed in its first reset, with parameters {dict(start.parameters)}. "
                    "It must accept `seed` and `options`, and return (observation, info).\n"
                    f"{user_traceback(error)}"
                ) from error


def spec_of_scene(
    env_config: EnvConfig, scene: Scene, readers: Mapping[str, Reader], trained: Mapping[str, Spaces]
) -> EnvSpec:
    """As `probe`, for a Unity game, which has shown its spaces already."""
    spaces = {name: presence.spaces for name, presence in scene.items()}
    for name, declared in spaces.items():
        if readers.get(name) == "script":
            spaces[name] = replace(declared, verbatim=True)
        elif name in trained and has_same_sensors(declared, trained[name]):
            spaces[name] = trained[name]
    scene = {name: presence._replace(spaces=spaces[name]) for name, presence in scene.items()}
    return EnvSpec(env_config, spaces, batched="unity", scene=scene)


def possible_agents(env_config: EnvConfig) -> list[Agent]:
    """Those of every lesson, if the environment is a game."""
    with globals_kept(), closing(Environment(env_config)) as environment:
        if environment.agents:
            environment.try_arguments()
        return list(environment.agents)


def _probed(
    environment: Environment,
    start: EpisodeStart,
    first: Sight,
    readers: Mapping[str, Reader],
    trained: Mapping[str, Spaces],
) -> tuple[EnvSpec, list[str]]:
    config, spaces, warnings, agents, teams = environment.env_config, {}, [], {}, {}
    of_parameters = []
    if isinstance(first.env, Game):
        views = first_views(config, first.env, first.observation)
        of_parameters = environment.warnings(start.parameters)  # which meets the agents of every lesson
        agents = config.roster.seated(list(environment.agents), readers)
        teams = config.roster.teamed(agents)
        sights = {
            name: sight_of(name, {it: environment.agents[it] for it in own}, views)
            for name, own in agents.items()
        }
    else:
        config.roster.refuse_without_agents(config.env, readers)
        sights = dict.fromkeys(readers, first)
    for name, reader in readers.items():
        mask_key = mask_key_of(config, sights, name) if agents else config.action_mask_key
        spaces[name], own = _spaces(*sights[name], mask_key, reader, trained.get(name))
        if isinstance(reader, NetworkSettings):
            seen = trained[name].parameters if name in trained else None
            spaces[name] = privileged(spaces[name], reader, config.parameters, seen)
        warnings += own
    warnings += of_parameters if agents else environment.warnings(start.parameters)
    batched = environment.adapter.backend if environment.adapter else None
    return EnvSpec(config, spaces, agents, shapes=environment.shapes, batched=batched, teams=teams), warnings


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
