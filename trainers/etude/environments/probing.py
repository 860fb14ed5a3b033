"""Proving that an environment can be made and reset, and reading its spaces."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any, Literal

from gymnasium.spaces import Dict

from etude.core.spaces import Spaces
from etude.environments.games import Game, Views
from etude.environments.generators import globals_kept, seed_globals
from etude.environments.lanes import EnvSpec, EpisodeStart
from etude.environments.layout import describe, unused_masks
from etude.environments.making import EnvConfig, Environment
from etude.environments.privileged import privileged
from etude.environments.treatment import fits, treated, verbatim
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
                environment.seed_spaces(start.seed)
                observation, info = environment.reset(start.seed, start.parameters)
                ((name, network),) = networks.items()
                env, mask_key = environment.env, env_config.action_mask_key
                if isinstance(env, Game):
                    observation, info = _first_decision(env_config, observation)
                    mask_key = mask_key or _conventional_mask_key(env)
                spaces, warnings = _spaces(env, observation, info, mask_key, network, trained.get(name))
                if isinstance(network, NetworkSettings):
                    seen = trained[name].parameters if name in trained else None
                    spaces = privileged(spaces, network, env_config.parameters, seen)
                warnings += environment.warnings(start.parameters)
                agents = {name: tuple(environment.agents)} if environment.agents else {}  # of every lesson
                batched = environment.adapter.backend if environment.adapter else None
                spec = EnvSpec(env_config, {name: spaces}, agents, shapes=environment.shapes, batched=batched)
                return spec, warnings
            except EtudeError:
                raise
            except Exception as error:
                raise SettingsError(
                    f"{env_config.env} failed in its first reset, with parameters {dict(start.parameters)}. "
                    "It must accept `seed` and `options`, and return (observation, info).\n"
                    f"{user_traceback(error)}"
                ) from error


def _first_decision(env_config: EnvConfig, views: Views) -> tuple[Any, Any]:
    for view in views.values():
        return view.observation, view.info
    raise SettingsError(f"After a reset of {env_config.env}, no agent has an observation to act on.")


def _conventional_mask_key(game: Game) -> str | None:
    space = game.observation_space
    return "action_mask" if isinstance(space, Dict) and "action_mask" in space.spaces else None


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
