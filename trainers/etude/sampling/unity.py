"""Sampling Unity, whose agents begin their own episodes and whose parameters belong to a whole player.

A player's log holds what is in force in it, and is replaced at each sample. An agent keeps the draw and the
pairing with which its episode began.
"""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from etude.curriculum.distribution import Source
from etude.environments.backends.unity import UnityEnvironments
from etude.environments.lanes import Conditions, EnvSpec, EpisodeStart, Scene
from etude.errors import SettingsError
from etude.networks.actor import Actor
from etude.sampling.episode_log import EpisodeLog
from etude.sampling.local import LocalSampler
from etude.sampling.opponents import SelfPlayActing
from etude.sampling.records import EpisodePlan, Request, Sample, SamplerState, TrainingPlan
from etude.settings.parameters import Parameter
from etude.settings.samplers import Gaussian, MultiRangeUniform, Uniform


class UnitySampler(LocalSampler):
    """It lasts for one spec. Once a state is `outgrown`, the next sampler goes on from it by `restore`."""

    def __init__(
        self, unity: UnityEnvironments, spec: EnvSpec, actors: Mapping[str, Actor], watch: Callable[[], None]
    ) -> None:
        unity.adopt(spec)
        self._unity = unity
        self._logs: Sequence[EpisodeLog] = ()
        super().__init__(unity, spec, actors, range(unity.players.count), unity.players.count, watch)

    def begin(self, plan: EpisodePlan, steps: int, after: SamplerState | None = None) -> SamplerState:
        """With no `after`, the episodes are those that `discover` began."""
        starts = self._announce(plan, steps, ticks := after.ticks if after else 0)
        if after:
            self._unity.reset(starts)
        return self._settled(SamplerState(ticks, (), self._blank_lanes()))

    def restore(self, state: SamplerState, plan: EpisodePlan, steps: int) -> SamplerState:
        if not state.outgrown:  # it is a stored one
            self.exact = False
            return self.begin(plan, steps, state)
        self._scripts.update(state.scripts)
        # A league may have begun just now.
        self._logs = [log._replace(pairing=log.pairing or plan.pairing(0, 0)) for log in state.logs]
        blank = self._blank_lanes()
        lanes = {name: it.widened_to(blank[name]) for name, it in state.lanes.items()}
        return self._settled(state._replace(lanes=blank | lanes))

    def sample(self, state: SamplerState, request: Request) -> Sample:
        unity, starts = self._unity, self._announce(request.plan, request.steps, state.ticks)
        sample = super().sample(state._replace(logs=tuple(self._logs)), request)
        state = sample.state
        if missing := unity.players.missing:
            self.exact, lanes = False, self._blank_lanes()
            for name, agents in unity.agents.items():
                lanes[name] = lanes[name].taking(state.lanes[name], np.array(list(map(bool, agents))))
            unity.reset({number: starts[number] for number in missing})
            state = state._replace(lanes=lanes)
        stats, unity.players.stats = unity.players.stats, []
        return sample._replace(state=self._settled(state), stats=stats)

    def _announce(self, plan: EpisodePlan, steps: int, ticks: int) -> dict[int, EpisodeStart]:
        assert isinstance(plan, TrainingPlan)
        self._logs, starts = _in_force(plan, self._spec.env_config.parameters, self._total, steps, ticks)
        for number, session in self._unity.players.sessions.items():
            session.set_parameters(starts[number].parameters)
        return starts

    def _admit(self) -> bool:
        return self._unity.admit([Conditions(log.draw, log.pairing) for log in self._logs])

    def _settled(self, state: SamplerState) -> SamplerState:
        outgrown = None if self._admit() else self._unity.needs()
        running = (it.conditions for own in self._unity.agents.values() for it in own if it)
        pairings = {id(it.pairing): it.pairing for it in running if it}
        return state._replace(
            logs=tuple(self._logs),
            batch={"backend": "unity", "scene": _scene_to_data(self._spec.scene)},
            pairings=[it for it in pairings.values() if it],
            outgrown=outgrown,
            scripts=self._scripts if outgrown else {},
        )

    def _reset(
        self, numbers: Iterable[tuple[int, int]], plan: EpisodePlan, steps: int
    ) -> dict[int, EpisodeLog]:
        """Nothing is reset: the agents that have begun an episode are given lanes, if there is room."""
        goes_on = not self._unity.players.missing and self._admit()
        return {index: self._logs[index] for index, _ in numbers} if goes_on else {}

    def _seat(self, name: str, acting: SelfPlayActing, logs: Mapping[int, EpisodeLog]) -> None:
        for agent in filter(None, self._unity.agents[name]):
            acting.seat(agent.lane, agent.game.team, agent.conditions and agent.conditions.pairing)


def discover(
    unity: UnityEnvironments,
    plan: TrainingPlan,
    parameters: Mapping[str, Parameter],
    is_enough: Callable[[Scene], bool],
    timeout: float,
) -> Scene:
    """Begin all episodes, and wait for the agents that are wanted."""
    _, starts = _in_force(plan, parameters, unity.players.count, 0, 0)
    unity.reset(starts)
    deadline = time.monotonic() + timeout
    while not is_enough(scene := unity.needs()):
        if time.monotonic() > deadline:
            raise SettingsError(
                f"Unity has connected, but no agent to train asked for a decision within {timeout:g} s "
                "(timeout_wait). Give one a Decision Requester, and the Behavior Type Default."
            )
        unity.skip()
        unity.reset({number: starts[number] for number in unity.players.missing})
    return scene


def _scene_to_data(scene: Scene) -> dict[str, Any]:
    return {
        name: {"lanes": it.lanes, "teams": list(it.teams), "mates": it.mates} for name, it in scene.items()
    }


def _in_force(
    plan: TrainingPlan, parameters: Mapping[str, Parameter], players: int, steps: int, ticks: int
) -> tuple[list[EpisodeLog], dict[int, EpisodeStart]]:
    """For each player. A draw leaves out what Unity draws, as that never tells the values."""
    theirs = {it.name: it.sampler for it in plan.distribution.sources if _is_unitys(it, parameters[it.name])}
    # The learning team changes only with the opponents, so that agents who begin a little apart agree on it.
    turn = sum(plan.pairings.opponents.values()) if plan.pairings else 0
    logs, starts = [], {}
    for number in range(players):
        draw, seed = plan.distribution.draw(number, ticks, steps), plan.seed + steps + number
        values = {name: it for name, it in draw.values.items() if name not in theirs}
        logs.append(
            EpisodeLog(ticks, seed, draw._replace(values=values), None, 0, {}, plan.pairing(number, turn))
        )
        sent = {
            key: it for name, it in (values | theirs).items() for key in parameters[name].target or [name]
        }
        starts[number] = EpisodeStart(seed, sent)
    return logs, starts


def _is_unitys(source: Source, parameter: Parameter) -> bool:
    """Whether it is one of Unity's own samplers, as the user wrote it."""
    sampler = source.sampler
    is_known = isinstance(sampler, Uniform | MultiRangeUniform) or (
        isinstance(sampler, Gaussian) and sampler.min_value is None and sampler.max_value is None
    )
    is_plain = not (source.integer or source.resampling_interval or parameter.target[1:])
    return is_known and is_plain and any(sampler is written for written in parameter.samplers)
