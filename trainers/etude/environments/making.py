"""One environment, made from the settings, that takes its parameter values at each reset."""

import copy
import inspect
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from gymnasium import spaces

from etude.environments import paths, physics, pitfalls
from etude.environments.adapters import Adapter
from etude.environments.adapters.choosing import adapted, check_kind
from etude.environments.constructors import env_constructor, wrapper_constructor
from etude.environments.games import Agent, Game, SpacePair, as_game, is_pettingzoos
from etude.environments.generators import seed_spaces
from etude.environments.stateful import stateful_layers
from etude.environments.targets import Attribute, Target, apply_all, element_shapes, put, targets_of
from etude.environments.wrapping import Env, LastResort, has_time_limit, leaf_spaces, owners, owns
from etude.errors import SettingsError, user_traceback
from etude.settings.disturbances import ATTRIBUTES
from etude.settings.parameters import Parameter
from etude.settings.references import Reference
from etude.settings.roster import Roster
from etude.settings.schema import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EnvConfig:
    """All that it takes to make the environment, in this process or in another."""

    env: str
    env_kwargs: Mapping[str, Any] = field(default_factory=dict)
    max_episode_steps: int | None = None
    wrappers: tuple[Reference, ...] = ()
    import_paths: tuple[str, ...] = ()
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    action_mask_key: str | None = None
    longest_episode: int | None = None  # a time limit, if the environment has none
    backend: str = "auto"
    roster: Roster = field(default_factory=Roster)

    @classmethod
    def of(cls, settings: Settings) -> "EnvConfig":
        section = settings.env_settings
        return cls(
            section.title or next(iter(settings.behaviors)),
            section.env_kwargs,
            section.max_episode_steps,
            section.wrappers,
            settings.import_paths,
            settings.environment_parameters,
            section.action_mask_key,
            backend=section.backend,
            roster=Roster.of(settings),
        )


class Environment:
    """Step `env` directly, and read it again after each reset: a `kwargs.NAME` target may replace it."""

    env: Env
    adapter: Adapter | None  # the base of `env`, if it is a batched or JAX one

    def __init__(self, env_config: EnvConfig, copies: int = 1) -> None:
        """A batched environment is made with this many copies."""
        self.env_config = env_config
        self.was_cut = False
        self.agents: dict[Agent, SpacePair] = {}  # the possible ones of every game that it has made, in order
        self._targets = targets_of(env_config.parameters)
        self._arguments = [target for target in self._targets if target.kind == "kwargs"]
        given = [*env_config.env_kwargs, *(target.keys[0] for target in self._arguments)]
        self.constructor = env_constructor(
            env_config.env, env_config.import_paths, "max_episode_steps" in given, env_config.backend, copies
        )
        self._wrappers = [
            wrapper_constructor(each.name, env_config.import_paths) for each in env_config.wrappers
        ]
        self._options = [target for target in self._targets if target.kind == "options"]
        for target in self._options:
            if target.scales:
                raise SettingsError(target.message("A reset option has no value to scale. Use `mode: set`."))

        # The constructor may require an argument that only a parameter gives.
        self._first_values = {target.name: target.examples()[0] for target in self._arguments}
        kwargs = self._kwargs_for(self._first_values)
        self._adopt(self._build(kwargs), kwargs)
        self._spaces = self.env.observation_space, self.env.action_space

    def reset(self, seed: int, values: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
        """Start an episode. A parameter that `values` leaves out has the environment's own value."""
        if not self._targets:
            return self.env.reset(seed=seed)
        if self._arguments and self.is_outdated_by(values):
            self.rebuild_for(values)
            seed_spaces(self.leaf_spaces, seed)
        self._apply(values)
        for receiver in self._receivers:
            receiver.set_parameters(copy.deepcopy(dict(values)))
        options: dict[str, Any] = {}
        for target in self._options:
            if target.name in values:
                put(options, target.keys, copy.deepcopy(values[target.name]))
        return self.env.reset(seed=seed, options=options or None)

    def is_outdated_by(self, values: Mapping[str, Any]) -> bool:
        """Whether these values give the constructor other arguments than `env` was made with."""
        return self._kwargs_for(values) != self._kwargs

    def rebuild_for(self, values: Mapping[str, Any]) -> None:
        kwargs, state = self._kwargs_for(values), self.get_state()
        self.close()
        self.env = self._build(kwargs)
        self._check_spaces(self.env, kwargs)
        self._adopt(self.env, kwargs)
        self.set_state(state)

    def get_state(self) -> list[Any] | None:
        """What outlives an episode, from each layer that says so; None if no layer does."""
        if not self._stateful:
            return None
        return [copy.deepcopy(layer.get_state()) for layer in self._stateful]

    def set_state(self, state: list[Any] | None) -> None:
        if state is None:
            return
        if len(state) != len(self._stateful):
            raise SettingsError(
                f"The saved state is of {len(state)} environment layers with get_state and set_state, but "
                f"there are now {len(self._stateful)}. Restore the wrappers, or use --initialize-from."
            )
        for layer, saved in zip(self._stateful, state, strict=True):
            layer.set_state(copy.deepcopy(saved))

    def warnings(self, values: Mapping[str, Any]) -> list[str]:
        """Why a target may not do what is meant. Call it on one instance, just after a reset with `values`.

        It makes further instances, so it also raises now the SettingsError that a later lesson would.
        """
        written = [it for it in self._found if isinstance(it, Attribute)]
        after_reset = [copy.deepcopy(attribute.read()) for attribute in written]
        self._apply(values)
        found = pitfalls.overwritten(written, after_reset, values)
        found += pitfalls.known(self.env, self._attributes, self._targets)
        found += pitfalls.never_read(self.env, self._attributes, self.constructor.arguments)
        found += pitfalls.normalizers(self.env) + self._state_warnings
        found += self.adapter.warnings if self.adapter else []
        if nested := [each for each in self._attributes if len(each.path) > 1]:
            with suppress(SettingsError), self._second_copy() as other:  # it may allow none
                found += pitfalls.shared(nested, self.env, other)
        if self._receivers:
            found += [
                target.message("set_parameters gets the value as it is, so `mode: scale` needs a `target`.")
                for target in self._targets
                if target.scales and target.kind == "attribute" and self._is_only_received(target)
            ]
        self.try_arguments()
        return found

    def try_arguments(self) -> None:
        """Make it with each kind of value that parameters give its constructor, and so meet all `agents`."""
        for target in self._arguments:
            for example in target.examples()[1:]:
                self.rebuild_for({**self._first_values, target.name: example})

    def close(self) -> None:
        self._close(self.env)

    def _note_cut(self) -> None:
        self.was_cut = True

    def _close(self, env: Env) -> None:
        try:
            env.close()
        except Exception as error:
            log.warning(
                "Closing %s failed, which changes no result.\n%s", self.env_config.env, user_traceback(error)
            )

    def _apply(self, values: Mapping[str, Any]) -> None:
        if self.adapter:
            self.adapter.apply(values)
        apply_all(self._attributes, values)
        for refresh in self._refreshers:
            refresh()

    def _kwargs_for(self, values: Mapping[str, Any]) -> dict[str, Any]:
        kwargs = dict(self.env_config.env_kwargs)
        if self.env_config.max_episode_steps is not None:
            kwargs["max_episode_steps"] = self.env_config.max_episode_steps
        for target in self._arguments:
            if target.name in values:
                keys, value = target.keys, values[target.name]
                default = self.constructor.arguments.get(keys[0], inspect.Parameter.empty)
                if isinstance(default, Mapping) or (target.scales and default is not inspect.Parameter.empty):
                    kwargs.setdefault(keys[0], default)
                put(
                    kwargs, keys, target.combine(_argument(target, kwargs), value) if target.scales else value
                )
        return kwargs

    def _build(self, kwargs: Mapping[str, Any]) -> Env:
        env = self.constructor.build(**kwargs)
        check_kind(self.constructor, env, self._wrappers)
        for wrapper, reference in zip(self._wrappers, self.env_config.wrappers, strict=True):
            env = wrapper.build(env, **reference.kwargs)
            if self.env_config.action_mask_key and owns(env, "spared_key"):  # as `etude.wrappers` have
                vars(env)["spared_key"] = self.env_config.action_mask_key
        limit, longest = kwargs.get("max_episode_steps"), self.env_config.longest_episode
        if adapter := adapted(self.constructor, env, self._targets, limit):
            env, longest = adapter, None if adapter.limit else longest
        if is_pettingzoos(env):
            env = as_game(
                self.env_config.env, env, limit or longest, (lambda: None) if limit else self._note_cut
            )
            self.agents |= {agent: it for agent, it in env.spaces.items() if agent not in self.agents}
        elif longest and not has_time_limit(env):
            env = LastResort(env, longest, self._note_cut)
        for name in ("observation_space", "action_space"):
            if not isinstance(getattr(env, name, None), spaces.Space):
                raise SettingsError(
                    f"{self.env_config.env} must set self.{name} to a Gymnasium space in __init__."
                )
        return env

    @contextmanager
    def _second_copy(self) -> Iterator[Env]:
        env = self._build(self._kwargs)
        try:
            yield env
        finally:
            self._close(env)

    def _is_only_received(self, target: Target) -> bool:
        """Whether `set_parameters` alone gets the value. It cannot reach the `etude.wrappers` around it."""
        drives = any(ATTRIBUTES.get(it.name) == target.text for it in self.env_config.wrappers)
        return bool(self._receivers) and not (target.parameter.target or drives)

    def _adopt(self, env: Env, kwargs: dict[str, Any]) -> None:
        self.env, self._kwargs = env, kwargs
        self.adapter = base if isinstance(base := env.unwrapped, Adapter) else None
        self.leaf_spaces = leaf_spaces(env)
        self._stateful, self._state_warnings = stateful_layers(env)
        self._receivers = owners(env, "set_parameters")
        try:
            self._attributes = [
                Attribute.find(target, env, self.constructor.arguments)
                for target in (() if self.adapter else self._targets)
                if target.kind == "attribute" and not self._is_only_received(target)
            ]
            self._found = self.adapter.found if self.adapter else self._attributes
            self.shapes = element_shapes(self.env_config.parameters, self._found)
            pitfalls.check_options(env, self._options)
        except SettingsError:
            self._close(env)
            raise
        self._refreshers = physics.refreshers(env, self._attributes)

    def _check_spaces(self, env: Env, kwargs: Mapping[str, Any]) -> None:
        pairs = [(self._spaces, (env.observation_space, env.action_space))]
        if isinstance(env, Game):
            pairs = [(self.agents[agent], own) for agent, own in env.spaces.items()]
        for before, now in pairs:
            if _form(now[0]) != _form(before[0]):
                change = f"observation space from {before[0]} to {now[0]}"
            elif now[1] != before[1]:
                change = f"action space from {before[1]} to {now[1]}"
            else:
                continue
            raise SettingsError(
                f"Making {self.env_config.env} with {kwargs} changes its {change}. One policy must fit "
                "every value of environment_parameters: add a wrapper that keeps the spaces the same."
            )


def _argument(target: Target, kwargs: Mapping[str, Any]) -> Any:
    try:
        return paths.read(kwargs, tuple(paths.Step("name", key) for key in target.keys))
    except paths.PathError:
        raise SettingsError(
            target.message("It has no default to scale. Give it one in env_kwargs.")
        ) from None


def _form(space: spaces.Space[Any]) -> Any:
    """What a network depends on in an observation space: all but the bounds of its boxes."""
    if isinstance(space, spaces.Dict):
        return [(key, _form(part)) for key, part in space.spaces.items()]
    if isinstance(space, spaces.Tuple):
        return [_form(part) for part in space.spaces]
    return (space.shape, space.dtype) if isinstance(space, spaces.Box) else space
