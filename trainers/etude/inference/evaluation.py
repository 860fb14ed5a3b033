"""Playing the deterministic policy on environments and seeds of its own."""

import logging
import math
import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.wrappers import TimeLimit

from etude.curriculum import final_distribution
from etude.environments.group import Start, probe
from etude.environments.layout import action_mask
from etude.environments.making import Environment, Recipe
from etude.environments.wrapping import Env, layers
from etude.episode import Episode
from etude.errors import EtudeError, SettingsError, TrainingError, user_traceback
from etude.inference.policy import Policy
from etude.seeding import reset_seed
from etude.settings import Settings
from etude.settings.parameters import Parameter
from etude.settings.schema import EvaluationSettings
from etude.spaces import Spaces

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
        self.recipe = _recipe(settings, parameters, env_kwargs)
        self._distribution = final_distribution(self.recipe.parameters, seed=0)
        self._has_cut = False

    def check(self, trained: Spaces) -> list[str]:
        """Refuse an environment that the policy does not fit; return any warnings about its parameters."""
        with _global_generators_kept():
            spaces, warnings = probe(self.recipe, self._start(0))
        if spaces != trained:
            raise SettingsError(
                f"{self.recipe.env} has other observations or actions in evaluation than in training. Check "
                "the evaluation's wrappers, env_kwargs and parameters, and that its code has not changed."
            )
        return warnings

    def play(
        self, policy: Policy, episodes: int | None = None, watch: Watcher = lambda _: None
    ) -> list[Episode]:
        """`watch` gets the Gymnasium environment after each reset and step."""
        with _global_generators_kept(), closing(Environment(self.recipe)) as environment:
            played = []
            for start in map(self._start, range(episodes or self._episodes)):
                try:
                    played.append(self._episode(environment, start, policy, watch))
                except EtudeError:
                    raise
                except Exception as error:
                    raise TrainingError(
                        f"{self.recipe.env} failed in the evaluation episode with seed {start.seed} "
                        f"and parameters {start.parameters}.\n{user_traceback(error)}"
                    ) from error
            return played

    def _start(self, number: int) -> Start:
        seed = self.first_seed + number
        return Start(seed, self._distribution.draw(0, seed, 0).values)

    def _episode(self, environment: Environment, start: Start, policy: Policy, watch: Watcher) -> Episode:
        observation, info = environment.reset(start.seed, start.parameters)
        env = environment.env
        limited = any(isinstance(layer, TimeLimit) for layer in layers(env))
        policy.reset()
        watch(env)
        total, length, terminated, truncated = 0.0, 0, False, False
        while not (terminated or truncated):
            action = policy.act(observation, action_mask=action_mask(env, info) if policy.masked else None)
            observation, reward, terminated, truncated, info = env.step(action)
            watch(env)
            total, length = total + float(np.asarray(reward).item()), length + 1
            if not math.isfinite(total):
                raise ValueError(f"The reward at step {length} is not finite: {reward}")
            if length == LONGEST_EPISODE and not (limited or terminated or truncated):
                if not self._has_cut:
                    log.warning(
                        "The environment has no time limit, so evaluation cuts episodes at %s steps. "
                        "Set env_settings.max_episode_steps.",
                        f"{length:,}",
                    )
                self._has_cut = truncated = True
        return Episode(total, length, bool(terminated), bool(truncated), dict(info), start.parameters, 0)


def _recipe(settings: Settings, parameters: Mapping[str, Parameter], env_kwargs: Mapping[str, Any]) -> Recipe:
    own, training = settings.evaluation or EvaluationSettings(), Recipe.of(settings)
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


@contextmanager
def _global_generators_kept() -> Iterator[None]:
    """Many environments seed and draw from these, and training's copies must not notice an evaluation."""
    python, numpy = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
