"""Playing a Unity player's games to their ends."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace

from etude.environments.backends.unity import UnityEnvironments
from etude.environments.lanes import Scene
from etude.environments.making import EnvConfig
from etude.environments.probing import spec_of_scene
from etude.environments.unity.agents import Agent
from etude.environments.unity.brains import described
from etude.errors import SettingsError
from etude.inference.evaluation import Played
from etude.inference.players import Lineup
from etude.inference.seating import Versus, opposing_name
from etude.inference.steps import Step, step_in
from etude.sampling.records import Player, Request, TrainingPlan
from etude.sampling.unity import UnitySampler, discover
from etude.text.messages import printable

log = logging.getLogger(__name__)

PATIENCE = 10_000  # exchanges, after which a game or a behavior that takes no step is no longer waited for


class _Results:
    """The first games to begin that have also ended, and those that may still be among them."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._games: dict[int, tuple[Played, list[Step]]] = {}  # by number
        self._heard: dict[int, int] = {}  # the tick of each running one's latest step
        self.latest = 0  # the same, of all

    def __getitem__(self, number: int) -> tuple[Played, list[Step]]:
        return self._games.setdefault(number, (Played([], []), []))

    def hear(self, numbers: Iterable[int], tick: int) -> None:
        for number in numbers:
            self._heard[number] = self.latest = tick

    def settled(self, running: Iterable[int], tick: int) -> list[tuple[Played, list[Step]]]:
        """Those that began before any that is still waited for."""
        self._heard = {number: self._heard.get(number, tick) for number in running}
        over = sorted(number for number, (played, _) in self._games.items() if played.teams)[: self._count]
        self._games = {
            number: it for number, it in self._games.items() if number in self._heard or number in over
        }
        awaited = [number for number, heard in self._heard.items() if tick - heard <= PATIENCE]
        return [self._games[number] for number in over if number < min(awaited, default=number + 1)]


class Games:
    def __init__(
        self,
        unity: UnityEnvironments,
        env_config: EnvConfig,
        plan: TrainingPlan,
        timeout: float,
        watch: Callable[[], None],
    ) -> None:
        self._unity = unity
        self._env_config = env_config
        self._plan = plan
        self._timeout = timeout
        self._watch = watch
        self._scene: Scene = {}
        self._strangers: set[str] = set()

    def teams(self, behavior: str | None = None) -> list[int]:
        """Those that the latest `play` met, of this behavior or of all."""
        return sorted(
            {team for name, it in self._scene.items() if behavior in (None, name) for team in it.teams}
        )

    def play(
        self,
        lineup: Lineup,
        behavior: str,
        count: int,
        keeps_steps: bool = False,
        seat: tuple[Versus, int] | None = None,
        is_enough: Callable[[], bool] = bool,
    ) -> list[tuple[Played, list[Step]]]:
        """Reset the player, and give the behavior's first games to begin. The first to end are too short.

        With a `seat`, the lineup has that team and the opponent the others. `is_enough` may end it sooner.
        """
        unity, plan, opposed = self._unity, self._plan, {}

        def name_of(name: str, team: int) -> str:
            if seat is None or team == seat[1]:
                return name
            opposed[opposing_name(name)] = name
            return opposing_name(name)

        def watch() -> None:
            self._watch()
            seated[:] = unity.agents.get(behavior, ())  # before newcomers take the lanes of those that ended

        def sampler_for(scene: Scene) -> tuple[UnitySampler, Request]:
            whole = lineup.beside(_opponents(seat[0], opposed)) if seat else lineup
            return self._sampler(scene, whole, watch)

        unity.forget()
        unity.name_of, seated = name_of, list[Agent | None]()
        sampler, request = sampler_for(
            discover(unity, plan, self._env_config.parameters, bool, self._timeout)
        )
        state, games = sampler.begin(plan, 0), _Results(count)
        while True:
            if state.outgrown:
                sampler, request = sampler_for(state.outgrown)
                state = sampler.restore(state, plan, 0)
            over = games.settled((it.game.number for it in unity.agents.get(behavior, ()) if it), state.ticks)
            if len(over) == count or is_enough():
                return over
            if state.ticks - games.latest > PATIENCE:
                message = "No agent of %s took a step in %s exchanges, so it has played %d of %d games."
                log.warning(message, printable(repr(behavior)), f"{PATIENCE:,}", len(over), count)
                return over
            sample = sampler.sample(state, request)
            state, rollout = sample.state, sample.rollouts.get(behavior)
            for episode in (it for it in sample.episodes if it.behavior == behavior):
                games[episode.game][0].episodes.append(episode)
            for team in (it for it in sample.teams if it.behavior == behavior):
                games[team.game][0].teams.append(team)
            if rollout and rollout.steps:
                assert rollout.valid is not None
                stepped = {lane: it for lane, it in enumerate(seated) if it and rollout.valid[0, lane]}
                games.hear((it.game.number for it in stepped.values()), state.ticks)
                for lane, agent in stepped.items() if keeps_steps else ():
                    who, spaces = (0, behavior, agent.id), self._scene[behavior].spaces
                    games[agent.game.number][1].append(step_in(rollout, lane, spaces, who, {}, None))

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
        return UnitySampler(self._unity, spec, actors, watch), Request(
            players, self._plan, 0, dict.fromkeys(scene, 1)
        )


def _opponents(versus: Versus, opposed: dict[str, str]) -> Lineup:
    """`opposed` holds the behavior that each of its names stands for."""
    own = versus.opponent.lineup(opposed.values(), versus.stochastic)
    return Lineup(
        {name: own.players[it] for name, it in opposed.items()},
        {name: own.actors[it] for name, it in opposed.items() if it in own.actors},
    )
