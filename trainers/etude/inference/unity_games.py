"""Playing a Unity player's games to their ends."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from etude.core.statistics import Stats, with_stats
from etude.environments.backends.unity import UnityEnvironments
from etude.environments.lanes import Scene
from etude.environments.making import EnvConfig
from etude.environments.probing import spec_of_scene
from etude.environments.unity.agents import Agent
from etude.environments.unity.brains import described
from etude.errors import SettingsError
from etude.inference.evaluation import Played
from etude.inference.players import Lineup
from etude.inference.seating import Versus, as_opponents, opposing_name
from etude.inference.steps import Step, step_in
from etude.sampling.records import Player, Request, Sample, TrainingPlan
from etude.sampling.unity import UnitySampler, discover
from etude.text.messages import printable

log = logging.getLogger(__name__)

PATIENCE = 10_000  # exchanges, after which a game or a behavior that takes no step is no longer waited for


class PlayedGame(NamedTuple):
    played: Played
    steps: list[Step]  # if they are kept


class _Queue:
    """A behavior's games in the order in which they began. The first to end would be too short."""

    def __init__(self, count: int) -> None:
        self.wanted = count  # still
        self.latest = 0  # the tick of the latest step
        self._games: dict[int, PlayedGame] = {}  # by number
        self._heard: dict[int, int] = {}  # the tick of each running one's latest step

    def __getitem__(self, number: int) -> PlayedGame:
        return self._games.setdefault(number, PlayedGame(Played([], []), []))

    def hear(self, numbers: Iterable[int], tick: int) -> None:
        for number in numbers:
            self._heard[number] = self.latest = tick

    def take(self, running: Iterable[int], tick: int) -> list[PlayedGame]:
        """Those that have ended, and that began before any that is still waited for."""
        self._heard = {number: self._heard.get(number, tick) for number in running}
        over = sorted(number for number, it in self._games.items() if it.played.teams)[: self.wanted]
        self._games = {
            number: it for number, it in self._games.items() if number in self._heard or number in over
        }
        awaited = (number for number, heard in self._heard.items() if tick - heard <= PATIENCE)
        oldest = min(awaited, default=math.inf)
        taken = [self._games.pop(number) for number in over if number < oldest]
        self.wanted -= len(taken)
        return taken


class Games:
    def __init__(
        self,
        unity: UnityEnvironments,
        env_config: EnvConfig,
        plan: TrainingPlan,
        timeout: float,
        watch: Callable[[], None],
        keeps_steps: bool,
    ) -> None:
        self._unity = unity
        self._env_config = env_config
        self._plan = plan
        self._timeout = timeout
        self._watch = watch
        self._keeps_steps = keeps_steps
        self._scene: Scene = {}
        self._stats: Stats = {}
        self._strangers: set[str] = set()

    def play(self, lineup: Lineup, behavior: str, count: int, versus: Versus | None) -> Iterator[PlayedGame]:
        """The behavior's first games to begin, each as soon as it is known to be one of them."""
        if versus is None:
            yield from self._play(lineup, behavior, count)
            return

        def has_rivals() -> bool:
            return bool(self._teams(behavior) and self._teams()[1:])

        # Only play shows which teams there are.
        alone = list(self._play(lineup, behavior, count, is_enough=has_rivals))
        if not has_rivals():
            log.warning("Only one Team Id played in the evaluation, so %s had no seat.", versus.opponent.name)
            yield from (PlayedGame(played._replace(teams=[]), steps) for played, steps in alone)
            return
        teams, self._stats = self._teams(behavior)[:count], {}
        for first, team in enumerate(teams):
            yield from self._play(lineup, behavior, len(range(first, count, len(teams))), (versus, team))

    def _teams(self, behavior: str | None = None) -> list[int]:
        """Those that the latest `_play` met, of this behavior or of all."""
        return sorted(
            {team for name, it in self._scene.items() if behavior in (None, name) for team in it.teams}
        )

    def _play(
        self,
        lineup: Lineup,
        behavior: str,
        count: int,
        seat: tuple[Versus, int] | None = None,
        is_enough: Callable[[], bool] = lambda: False,
    ) -> Iterator[PlayedGame]:
        """From a reset of the player. With a `seat`, the lineup has that team and the opponent the others."""
        unity, plan = self._unity, self._plan
        opposed: set[str] = set()
        seated: list[Agent | None] = []

        def name_of(name: str, team: int) -> str:
            if seat is None or team == seat[1]:
                return name
            opposed.add(name)
            return opposing_name(name)

        def watch() -> None:
            self._watch()
            seated[:] = unity.agents.get(behavior, ())  # before newcomers take the lanes of those that ended

        def sampler_for(scene: Scene) -> tuple[UnitySampler, Request]:
            opponents = seat[0].opponent.lineup(sorted(opposed), seat[0].stochastic) if seat else Lineup({})
            return self._sampler(scene, lineup.beside(as_opponents(opponents)), watch)

        unity.forget()
        unity.name_of = name_of
        scene = discover(unity, plan, self._env_config.parameters, bool, self._timeout)
        sampler, request = sampler_for(scene)
        state, games = sampler.begin(plan, 0), _Queue(count)
        while True:
            if state.outgrown:
                sampler, request = sampler_for(state.outgrown)
                state = sampler.restore(state, plan, 0)
            running = (it.game.number for it in unity.agents.get(behavior, ()) if it)
            for played, steps in games.take(running, state.ticks):
                yield PlayedGame(played._replace(stats=self._stats), steps)
            if not games.wanted or is_enough():
                return
            if state.ticks - games.latest > PATIENCE:
                message = "No agent of %s took a step in %s exchanges, so it has played %d of %d games."
                log.warning(message, printable(repr(behavior)), f"{PATIENCE:,}", count - games.wanted, count)
                return
            sample = sampler.sample(state, request)
            state, self._stats = sample.state, with_stats(self._stats, sample.stats)
            self._note(sample, behavior, seated, games)

    def _note(self, sample: Sample, behavior: str, seated: Sequence[Agent | None], games: _Queue) -> None:
        """Add to each game what the sample holds of it. `seated` are the agents that had the lanes."""
        for episode in (it for it in sample.episodes if it.behavior == behavior):
            games[episode.game].played.episodes.append(episode)
        for team in (it for it in sample.teams if it.behavior == behavior):
            games[team.game].played.teams.append(team)
        if (rollout := sample.rollouts.get(behavior)) and rollout.steps:
            assert rollout.valid is not None
            stepped = {lane: it for lane, it in enumerate(seated) if it and rollout.valid[0, lane]}
            games.hear((it.game.number for it in stepped.values()), sample.state.ticks)
            for lane, agent in stepped.items() if self._keeps_steps else ():
                who, spaces = (0, behavior, agent.id), self._scene[behavior].spaces
                games[agent.game.number].steps.append(step_in(rollout, lane, spaces, who, {}, None))

    def _sampler(
        self, scene: Scene, lineup: Lineup, watch: Callable[[], None]
    ) -> tuple[UnitySampler, Request]:
        spec = replace(
            spec_of_scene(self._env_config, scene, lineup.readers, lineup.spaces), seed=self._plan.seed
        )
        for name, trained in lineup.spaces.items():
            if (spaces := spec.spaces.get(name, trained)) != trained:
                raise SettingsError(
                    printable(
                        f"In Unity, {name!r} has {described(spaces)}, "
                        f"but its policy has {described(trained)}."
                    )
                )
        for name in sorted(scene.keys() - lineup.players.keys() - self._strangers):
            log.warning(
                "Nothing was trained for the behavior %s, so it acts at random.", printable(repr(name))
            )
            self._strangers.add(name)
        self._scene = spec.scene
        actors = {name: lineup.actor(name, spaces) for name, spaces in spec.spaces.items()}
        players = {name: lineup.players.get(name, Player({})) for name in scene}
        request = Request(players, self._plan, 0, dict.fromkeys(scene, 1))
        return UnitySampler(self._unity, spec, actors, watch), request
