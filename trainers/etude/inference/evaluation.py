"""Playing the deterministic policy on environments and seeds of its own."""

import logging
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

from etude.core.episode import EpisodeReport, ParameterDraw
from etude.core.measures import watched_keys
from etude.core.seeding import reset_seed
from etude.core.spaces import Spaces
from etude.curriculum import final_distribution
from etude.environments.backends import open_environments
from etude.environments.checks import Fault
from etude.environments.generators import globals_kept
from etude.environments.lanes import EnvSpec, EpisodeStart
from etude.environments.making import EnvConfig
from etude.environments.probing import probe
from etude.environments.wrapping import Env
from etude.errors import EtudeError, SettingsError, TrainingError, user_traceback
from etude.inference.saved import SavedBehavior
from etude.sampling.local import LocalSampler
from etude.sampling.records import Player, Request
from etude.settings import Settings
from etude.settings.parameters import Parameter
from etude.settings.schema import EvaluationSettings

log = logging.getLogger(__name__)

LONGEST_EPISODE = 30_000  # steps, where the environment has no time limit: a deterministic policy can loop
_STEPS_AT_ONCE = 256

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
        self._watched_keys = watched_keys(settings.reported)
        self._has_cut = False
        self._spec: EnvSpec | None = None

    def check(self, trained: Mapping[str, Spaces]) -> list[str]:
        """Refuse an environment that the policies do not fit; return any warnings about its parameters."""
        seed, draw = self._start(0)
        start = EpisodeStart(seed, draw.values)
        self._spec, warnings = probe(self.env_config, start, dict.fromkeys(trained), trained)
        self._distribution = replace(self._distribution, shapes=self._spec.shapes)
        if self._spec.spaces != trained:
            raise SettingsError(
                f"{self.env_config.env} has other observations or actions in evaluation than in training. "
                "Check the evaluation's wrappers, env_kwargs and parameters, and that its code is the same."
            )
        return warnings

    def play(
        self,
        behaviors: Mapping[str, SavedBehavior],
        episodes: int | None = None,
        watch: Watcher = lambda _: None,
    ) -> list[EpisodeReport]:
        """`watch` gets the environment after each reset and step.

        A SettingsError means that the environment could not be made, or reset even once.
        """
        actors = {name: own.actor for name, own in behaviors.items()}
        if self._spec is None:
            self.check({name: actor.spaces for name, actor in actors.items()})
        assert self._spec is not None
        limited = replace(self.env_config, longest_episode=LONGEST_EPISODE)
        spec, plan = (
            replace(self._spec, env_config=limited, watched_keys=self._watched_keys, seed=self.first_seed),
            _Plan(self._start, episodes or self._episodes),
        )
        players = {name: Player(own.weights, deterministic=True) for name, own in behaviors.items()}
        request, played = Request(players, plan, 0, dict.fromkeys(players, _STEPS_AT_ONCE)), []
        with globals_kept(), closing(open_environments(spec, range(1))) as environments:
            (copy,) = environments.environments
            sampler, state = (
                LocalSampler(environments, spec, actors, range(1), 1, lambda: watch(copy.env)),
                None,
            )
            try:
                state = sampler.begin(plan, 0)
                while not plan.has_ended:
                    _, reports, state, _ = sampler.sample(state, request)
                    played += reports
            except Exception as error:
                raise self._failure(error, plan, began=state is not None) from error
        if copy.was_cut and not self._has_cut:
            self._has_cut = True
            log.warning(
                "The environment has no time limit, so evaluation cuts episodes at %s steps. "
                "Set env_settings.max_episode_steps.",
                f"{LONGEST_EPISODE:,}",
            )
        return played

    def _start(self, number: int) -> tuple[int, ParameterDraw]:
        seed = self.first_seed + number
        return seed, self._distribution.draw(0, seed, 0)

    def _failure(self, error: Exception, plan: "_Plan", began: bool) -> EtudeError:
        seed, draw = self._start(plan.number)
        failed = (
            f"{self.env_config.env} failed in the evaluation episode with seed {seed} "
            f"and parameters {draw.values}."
        )
        if isinstance(fault := error.__cause__, Fault):
            kind = TrainingError if began or not fault.what.endswith("in reset") else SettingsError
            return kind(f"{failed} It {fault.what}\n{fault.details}".rstrip())
        if isinstance(error, EtudeError):
            return type(error)(*error.args)
        return TrainingError(f"{failed}\n{user_traceback(error)}")


class _Plan:
    """An `EpisodePlan` of a fixed number of episodes."""

    def __init__(self, start: Callable[[int], tuple[int, ParameterDraw]], count: int) -> None:
        self.number = 0  # of the episode that was started last
        self.has_ended = False
        self._start = start
        self._count = count

    def start(self, environment: int, number: int, steps: int) -> tuple[int, ParameterDraw] | None:
        self.has_ended = number == self._count
        if self.has_ended:
            return None
        self.number = number
        return self._start(number)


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
