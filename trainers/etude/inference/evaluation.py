"""Playing the deterministic policy on environments and seeds of its own."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from etude.curriculum import final_distribution
from etude.environments.group import Start, probe
from etude.environments.layout import action_mask
from etude.environments.making import Environment, Recipe
from etude.episode import Episode
from etude.errors import EtudeError, SettingsError, TrainingError, user_traceback
from etude.inference.policy import Policy
from etude.seeding import reset_seed
from etude.settings import Settings
from etude.settings.parameters import Parameter
from etude.settings.schema import EvaluationSettings
from etude.spaces import Spaces

log = logging.getLogger(__name__)

LONGEST_EPISODE = 30_000  # steps, where the environment states no limit: a deterministic policy can loop


class Evaluation:
    """The same episodes each time: the k-th is reset with `first_seed + k`, and has the k-th draw."""

    def __init__(
        self, settings: Settings, first_seed: int | None = None, parameters: Mapping[str, Parameter] = {}
    ) -> None:
        own, training = settings.evaluation or EvaluationSettings(), Recipe.of(settings)
        merged = dict(training.parameters)
        for name, parameter in (*own.parameters.items(), *parameters.items()):
            merged[name] = _over(merged.get(name), parameter)
        self.episodes = own.episodes
        self.recipe = replace(
            training,
            env_kwargs={**training.env_kwargs, **own.env_kwargs},
            wrappers=training.wrappers if own.wrappers is None else own.wrappers,
            parameters=merged,
        )
        own_seed = reset_seed(settings.env_settings.seed, "evaluation", 0, 0) // 2  # leaves room to count up
        self._first_seed = own_seed if first_seed is None else first_seed
        self._distribution = final_distribution(merged, self._first_seed)

    def check(self, trained: Spaces) -> list[str]:
        """Refuse an environment that the policy does not fit; return any warnings about its parameters."""
        spaces, warnings = probe(self.recipe, self._start(0))
        if spaces != trained:
            raise SettingsError(
                f"{self.recipe.env} has other observations or actions in evaluation than in training. "
                "Check evaluation.wrappers and evaluation.env_kwargs."
            )
        return warnings

    def play(
        self, policy: Policy, masked: bool, episodes: int, watch: Callable[[Any], None] | None = None
    ) -> Iterator[Episode]:
        """`watch` gets the Gymnasium environment after each reset and step."""
        with closing(Environment(self.recipe)) as environment:
            for number in range(episodes):
                start = self._start(number)
                try:
                    yield _episode(environment, start, policy, masked, watch or (lambda _: None))
                except EtudeError:
                    raise
                except Exception as error:
                    raise TrainingError(
                        f"{self.recipe.env} failed in evaluation episode {number}, with seed {start.seed} "
                        f"and parameters {start.parameters}.\n{user_traceback(error)}"
                    ) from error

    def _start(self, number: int) -> Start:
        return Start(self._first_seed + number, self._distribution.draw(0, number, 0).values)


def _over(trained: Parameter | None, given: Parameter) -> Parameter:
    """New values for a parameter keep its target, mode and type, unless they come with a target."""
    if trained is None or given.target:
        return given
    stated = {key: value for key, value in given if value != Parameter.model_fields[key].default}
    return trained.model_copy(update=stated)


def _episode(
    environment: Environment, start: Start, policy: Policy, masked: bool, watch: Callable[[Any], None]
) -> Episode:
    observation, info = environment.reset(start.seed, start.parameters)
    env = environment.env
    longest = (
        environment.recipe.max_episode_steps or (env.spec and env.spec.max_episode_steps) or LONGEST_EPISODE
    )
    policy.reset()
    watch(env)
    total, length, terminated, truncated = 0.0, 0, False, False
    while not (terminated or truncated):
        action = policy.act(observation, action_mask=action_mask(env, info) if masked else None)
        observation, reward, terminated, truncated, info = env.step(action)
        watch(env)
        total, length = total + float(np.asarray(reward).item()), length + 1
        if not math.isfinite(total):
            raise ValueError(f"The reward at step {length} is not finite: {reward}")
        if length == longest and not (terminated or truncated):
            log.warning(
                "An evaluation episode was cut at %d steps. Set env_settings.max_episode_steps.", length
            )
            truncated = True
    return Episode(total, length, bool(terminated), bool(truncated), dict(info), start.parameters, 0)
