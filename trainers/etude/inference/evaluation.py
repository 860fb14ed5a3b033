"""Playing fixed episodes, on environments and seeds of their own."""

import logging
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import NamedTuple

from etude.core.episode import EpisodeReport, ParameterDraw, TeamReport
from etude.core.measure_names import watched_keys
from etude.core.seeding import reset_seed
from etude.core.statistics import Stats
from etude.curriculum import final_distribution
from etude.environments.adapters.choosing import COMPILED
from etude.environments.backends import open_environments
from etude.environments.checks import Fault
from etude.environments.generators import globals_kept, seed_globals
from etude.environments.lanes import EnvSpec, EpisodeStart
from etude.environments.probing import probe
from etude.environments.wrapping import Env
from etude.errors import EtudeError, SettingsError, TrainingError, user_traceback
from etude.inference.overriding import evaluated_config
from etude.inference.players import Lineup
from etude.inference.seating import Seating, Versus, seatings
from etude.inference.steps import Step, completed_steps
from etude.sampling.local import LocalSampler
from etude.sampling.records import Request, SamplerState
from etude.sampling.scripts import ScriptFailure
from etude.settings import Settings
from etude.settings.parameters import Parameter
from etude.settings.schema import EvaluationSettings
from etude.settings.values import RANDOM

log = logging.getLogger(__name__)

LONGEST_EPISODE = 30_000  # steps, where the environment has no time limit: a deterministic policy can loop
_STEPS_AT_ONCE = 256
_NEEDS = {  # by render mode
    "human": '--render needs a display, and an environment that takes render_mode="human".',
    "rgb_array": (
        'A video needs an environment that takes render_mode="rgb_array", and whose render() gives an image.'
    ),
}

Watcher = Callable[[Env], None]


class Played(NamedTuple):
    """What one seed gave: an episode or, in a game, one for each agent and a report of each team."""

    episodes: list[EpisodeReport]
    teams: list[TeamReport]
    # Unity's belong to no one game, so these are all that the evaluation had when this one was scored.
    stats: Stats = MappingProxyType({})

    def of(self, *behaviors: str) -> "Played":
        episodes = [report for report in self.episodes if report.behavior in behaviors]
        return Played(episodes, [report for report in self.teams if report.behavior in behaviors], self.stats)


class Evaluation:
    """The same episodes each time. The k-th has the seed `first_seed + k`, which also fixes its draws."""

    def __init__(
        self, settings: Settings, first_seed: int | None = None, parameters: Mapping[str, Parameter] = {}
    ) -> None:
        own = settings.evaluation or EvaluationSettings()
        derived = reset_seed(settings.env_settings.seed, "evaluation", 0, 0) // 2  # leaves room to count up
        self.first_seed = next(seed for seed in (first_seed, own.seed, derived) if seed is not None)
        self.reported = settings.reported
        self.episodes = own.episodes
        self.played = 0  # in every `play` so far, as a sign of progress
        self.env_config = evaluated_config(settings, parameters)
        self._distribution = final_distribution(self.env_config.parameters, seed=0)
        self._has_cut = False
        self._behaviors = list(settings.behaviors)
        self._spec: EnvSpec | None = None
        self._seatings: dict[tuple[str, str], list[Seating]] = {}  # by behavior and opponent

    def check(self, lineup: Lineup, versus: Versus | None = None) -> list[str]:
        """Refuse an environment that the players do not fit; return any warnings about its parameters."""
        self._spec, warnings = self._probed(lineup)
        self._distribution = replace(self._distribution, shapes=self._spec.shapes)
        self._seatings_for(lineup, versus)
        return warnings

    def play(
        self,
        lineup: Lineup,
        episodes: int | None = None,
        watch: Watcher = lambda _: None,
        render_mode: str | None = None,
        on_step: Callable[[Step], None] | None = None,
        versus: Versus | None = None,
        behavior: str | None = None,
    ) -> list[Played]:
        """One for each seed. `watch` gets the environment after each reset and tick.

        `behavior` is the one that is scored, for a game in which behaviors have their episodes apart.
        A SettingsError means that the environment could not be made, or reset even once.
        """
        every, count = self._seatings_for(lineup, versus), episodes or self.episodes
        games: dict[int, Played] = {}
        for first, (spec, opponent) in enumerate(every[:count]):
            numbers, spec = range(first, count, len(every)), self._prepared(spec, render_mode)
            try:
                games |= self._play(spec, lineup.beside(opponent), numbers, watch, on_step)
            except SettingsError as error:
                if render_mode is None:
                    raise
                raise SettingsError(f"{error}\n{_NEEDS[render_mode]}") from error
        return [games[number].of(*lineup.players) for number in range(count)]

    def _play(
        self,
        spec: EnvSpec,
        lineup: Lineup,
        numbers: range,
        watch: Watcher,
        on_step: Callable[[Step], None] | None,
    ) -> dict[int, Played]:
        actors = {name: lineup.actor(name, spaces) for name, spaces in spec.spaces.items()}
        # Noise is drawn sample by sample. So wherever there is any, samples are as short as `on_step` needs.
        at_once = (
            _STEPS_AT_ONCE if not on_step and all(it.deterministic for it in lineup.players.values()) else 1
        )
        games: dict[int, Played] = {}
        with globals_kept(), closing(open_environments(spec, range(1))) as environments:
            (copy,), began = environments.environments, False
            sampler = LocalSampler(
                environments,
                replace(spec, seed=0, batched=None),
                actors,
                range(1),
                1,
                lambda: watch(copy.env),
            )
            for number in numbers:
                plan = _OneEpisode(*self._start(number))
                request = Request(lineup.players, plan, 0, dict.fromkeys(actors, at_once))
                game = games[number] = Played([], [])
                try:
                    state, began = _begin(sampler, plan, lineup), True
                    while not plan.has_ended:
                        sample = sampler.sample(state, request)
                        state = sample.state
                        game.episodes.extend(sample.episodes)
                        game.teams.extend(sample.teams)
                        if on_step:
                            for step in completed_steps(number, sample, spec, environments):
                                on_step(step)
                except Exception as error:
                    raise self._failure(error, plan, began) from error
                self.played += 1
        if copy.was_cut and not self._has_cut:
            self._has_cut = True
            log.warning(
                "The environment has no time limit, so evaluation cuts episodes at %s steps. "
                "Set env_settings.max_episode_steps.",
                f"{LONGEST_EPISODE:,}",
            )
        return games

    def _probed(self, lineup: Lineup) -> tuple[EnvSpec, list[str]]:
        seed, draw = self._start(0)
        readers = dict.fromkeys(self._behaviors) | lineup.readers
        spec, warnings = probe(self.env_config, EpisodeStart(seed, draw.values), readers, lineup.spaces)
        if any(spec.spaces[name] != spaces for name, spaces in lineup.spaces.items()):
            raise SettingsError(
                f"{self.env_config.env} has other observations or actions in evaluation than in training. "
                "Check the evaluation's wrappers, env_kwargs and parameters, and that its code is the same."
            )
        return spec, warnings

    def _seatings_for(self, lineup: Lineup, versus: Versus | None) -> list[Seating]:
        if self._spec is None:
            self.check(lineup)
        assert self._spec is not None
        if versus is None:
            return [Seating(self._spec, Lineup({}))]
        if (key := (versus.behavior, versus.opponent.name)) not in self._seatings:
            self._seatings[key] = seatings(self._spec, versus, lambda opponent: self._probed(opponent)[0])
        return self._seatings[key]

    def _prepared(self, spec: EnvSpec, render_mode: str | None) -> EnvSpec:
        kwargs = dict(self.env_config.env_kwargs)
        if render_mode and spec.batched not in COMPILED:  # a pure function needs no mode
            kwargs["render_mode"] = render_mode
        elif render_mode == "human":
            raise SettingsError(f"A {spec.batched} environment has no window. Use --video instead.")
        env_config = replace(self.env_config, env_kwargs=kwargs, longest_episode=LONGEST_EPISODE)
        return replace(
            spec, env_config=env_config, watched_keys=watched_keys(self.reported), seed=self.first_seed
        )

    def _start(self, number: int) -> tuple[int, ParameterDraw]:
        seed = self.first_seed + number
        return seed, self._distribution.draw(0, seed, 0)

    def _failure(self, error: Exception, plan: "_OneEpisode", began: bool) -> EtudeError:
        where = f"in the evaluation episode with seed {plan.seed} and parameters {plan.draw.values}."
        failed = f"{self.env_config.env} failed {where}"
        if isinstance(error, ScriptFailure):
            return TrainingError(f"The player failed {where} {error}")
        if isinstance(fault := error.__cause__, Fault):
            kind = TrainingError if began or not fault.what.endswith("in reset") else SettingsError
            return kind(f"{failed} It {fault.what}\n{fault.details}".rstrip())
        if isinstance(error, EtudeError):
            return type(error)(*error.args)
        return TrainingError(f"{failed}\n{user_traceback(error)}")


@dataclass
class _OneEpisode:
    """An `EpisodePlan`."""

    seed: int
    draw: ParameterDraw
    has_ended: bool = False

    def start(self, environment: int, number: int, steps: int) -> tuple[int, ParameterDraw] | None:
        self.has_ended = number > 0
        return None if self.has_ended else (self.seed, self.draw)

    def pairing(self, environment: int, number: int) -> None:
        """An opponent has lanes of its own."""


def _begin(sampler: LocalSampler, plan: _OneEpisode, lineup: Lineup) -> SamplerState:
    """What the players draw follows from the episode's seed, whichever episodes came before it."""
    own = reset_seed(plan.seed, "players", 0, 0)
    if any(player.script for player in lineup.players.values()):
        seed_globals(own)
    return sampler.begin(plan, 0)._replace(ticks=own << 32)  # the tick is the place in the stream of noise


def opponent_of(settings: Settings, behavior: str) -> str | None:
    """The player that the settings evaluate this behavior against, if any."""
    named = settings.evaluation.opponent if settings.evaluation else None
    return named or (RANDOM if settings.behaviors[behavior].self_play else None)
