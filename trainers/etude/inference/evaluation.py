"""Playing the deterministic policy on environments and seeds of its own."""

import logging
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

from gymnasium.wrappers import TimeLimit

from etude.core.episode import Episode
from etude.core.seeding import reset_seed
from etude.core.spaces import Spaces
from etude.curriculum import final_distribution
from etude.environments.checks import Fault
from etude.environments.generators import globals_kept
from etude.environments.making import EnvConfig
from etude.environments.serial import EnvSpec, EpisodeStart, LaneBuffers, SerialEnvironments, probe
from etude.environments.wrapping import Env, wrapper_chain
from etude.errors import EtudeError, SettingsError, TrainingError, user_traceback
from etude.inference.policy import Policy
from etude.settings import Settings
from etude.settings.parameters import Parameter
from etude.settings.schema import EvaluationSettings

log = logging.getLogger(__name__)

LONGEST_EPISODE = 30_000  # steps, where the environment has no time limit: a deterministic policy can loop

Watcher = Callable[[Env], None]


class Evaluation:
    """The same episodes each time. The k-th has the seed `first_seed + k`, which also fixes its draws."""

    def __init__(
        self,
        settings: Settings,
        first_seed: int | None = None,
        parameters: Mapping[str, Parameter] = {},
        env_kwargs: Mapping[str, Any] = {},
    ) -> None:
        """`parameters` and `env_kwargs` override the evaluation's, as those override training's."""
        own = settings.evaluation or EvaluationSettings()
        derived = reset_seed(settings.env_settings.seed, "evaluation", 0, 0) // 2  # leaves room to count up
        self.first_seed = next(seed for seed in (first_seed, own.seed, derived) if seed is not None)
        self._episodes = own.episodes
        self.env_config = _env_config(settings, parameters, env_kwargs)
        self._distribution = final_distribution(self.env_config.parameters, seed=0)
        self._has_cut = False

    def check(self, trained: Spaces) -> list[str]:
        """Refuse an environment that the policy does not fit; return any warnings about its parameters."""
        spaces, warnings = probe(self.env_config, self._start(0), trained=trained)
        if spaces != trained:
            raise SettingsError(
                f"{self.env_config.env} has other observations or actions in evaluation than in training. "
                "Check the evaluation's wrappers, env_kwargs and parameters, and that its code is the same."
            )
        return warnings

    def play(
        self, policy: Policy, episodes: int | None = None, watch: Watcher = lambda _: None
    ) -> list[Episode]:
        """`watch` gets the Gymnasium environment after each reset and step.

        A SettingsError means that the environment could not be made, or reset even once.
        """
        spec = EnvSpec(self.env_config, policy.spaces, seed=self.first_seed)
        with (
            globals_kept(),
            closing(SerialEnvironments(spec, LaneBuffers.allocate(policy.spaces, 1))) as group,
        ):
            played = []
            for start in map(self._start, range(episodes or self._episodes)):
                failed = (
                    f"{self.env_config.env} failed in the evaluation episode with seed {start.seed} "
                    f"and parameters {start.parameters}."
                )
                try:
                    played.append(self._episode(group, start, policy, watch))
                except Fault as fault:
                    began = played or not fault.what.endswith("in reset")
                    message = f"{failed} It {fault.what}\n{fault.details}".rstrip()
                    raise (TrainingError if began else SettingsError)(message) from fault
                except EtudeError:
                    raise
                except Exception as error:
                    raise TrainingError(f"{failed}\n{user_traceback(error)}") from error
            return played

    def _start(self, number: int) -> EpisodeStart:
        seed = self.first_seed + number
        return EpisodeStart(seed, self._distribution.draw(0, seed, 0).values)

    def _episode(
        self, group: SerialEnvironments, start: EpisodeStart, policy: Policy, watch: Watcher
    ) -> Episode:
        group.reset({0: start})
        buffers, env = group.buffers, group.environments[0].env
        limited = any(isinstance(layer, TimeLimit) for layer in wrapper_chain(env))
        policy.reset()
        watch(env)
        total, length = 0.0, 0
        while True:
            buffers.actions[:] = policy.choose(buffers.observations)
            endings = group.step()
            watch(env)
            total, length = total + buffers.rewards.item(), length + 1
            if endings:
                flags = buffers.terminated.item(), buffers.truncated.item()
                return Episode(total, length, *flags, endings[0].info, start.parameters, 0)
            if length == LONGEST_EPISODE and not limited:
                if not self._has_cut:
                    log.warning(
                        "The environment has no time limit, so evaluation cuts episodes at %s steps. "
                        "Set env_settings.max_episode_steps.",
                        f"{length:,}",
                    )
                self._has_cut = True
                return Episode(
                    total, length, False, True, group.ending(0, *group.infos).info, start.parameters, 0
                )


def _env_config(
    settings: Settings, parameters: Mapping[str, Parameter], env_kwargs: Mapping[str, Any]
) -> EnvConfig:
    own, training = settings.evaluation or EvaluationSettings(), EnvConfig.of(settings)
    merged = dict(training.parameters)
    for name, parameter in (*own.parameters.items(), *parameters.items()):
        merged[name] = _over(merged.get(name), parameter)
    return replace(
        training,
        env_kwargs={**training.env_kwargs, **own.env_kwargs, **env_kwargs},
        max_episode_steps=own.env_kwargs.get("max_episode_steps", training.max_episode_steps),
        wrappers=training.wrappers if own.wrappers is None else own.wrappers,
        parameters=merged,
    )


def _over(trained: Parameter | None, given: Parameter) -> Parameter:
    """New values for a parameter keep each key that they do not state, unless they come with a target."""
    if trained is None or given.target:
        return given
    return trained.model_copy(
        update={key: getattr(given, key) for key in given.model_fields_set - {"target"}}
    )
