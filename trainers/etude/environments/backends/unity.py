"""Unity: all players share one pool of lanes for each behavior, and each episode takes the lowest free one.

Agents begin their own episodes. So a tick shows the last observations of those that end, and `admit` then
shows the first ones of those that begin.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from etude.core.spaces import Array
from etude.environments.checks import Fault, check_choice
from etude.environments.lanes import (
    Buffers,
    Conditions,
    EnvSpec,
    EpisodeStart,
    FinalInfo,
    Presence,
    Scene,
    TeamResult,
    Tick,
)
from etude.environments.treatment import has_same_sensors
from etude.environments.unity.agents import Agent, Ending, Game
from etude.environments.unity.brains import Brain, described
from etude.environments.unity.errors import Malformed
from etude.environments.unity.pool import PlayerPool
from etude.environments.unity.protocol import Proto
from etude.environments.unity.session import Report
from etude.errors import SettingsError, TrainingError
from etude.text.messages import printable

_GROWTH = 1.5  # of a behavior's lanes, since each new number of them is compiled for


class UnityEnvironments:
    """An `Environments` with no lanes until it has adopted a spec."""

    def __init__(self, players: PlayerPool) -> None:
        self.players = players
        self.buffers: Buffers = {}
        self.agents: dict[str, list[Agent | None]] = {}  # by behavior and lane, until the next `admit`
        self.name_of: Callable[[str, int], str] = lambda behavior, team: behavior  # of the lanes for these
        self._scene: Scene = {}
        self._waiting: list[tuple[int, Report]] = []  # with agents that begin, and the player's number
        self._occupied: dict[tuple[str, int], int] = {}  # the player of each behavior's lanes in use
        self._ended: list[FinalInfo] = []
        self._fitting: set[Brain] = set()

    def adopt(self, spec: EnvSpec) -> None:
        """Its scene must be the one that `needs` gave. Agents keep their lanes."""
        before, self.buffers, self._spec, self._scene = self.buffers, spec.allocate(1), spec, spec.scene
        for name, buffers in self.buffers.items():
            agents = self.agents.setdefault(name, [])
            if name in before:
                buffers.rows(slice(len(agents))).fill(before[name])
            agents += [None] * (len(buffers.rewards) - len(agents))

    def needs(self) -> Scene:
        """The adopted scene, with room for the agents that wait."""
        scene, counts = dict(self._scene), {}
        for _, report in self._waiting:
            name, beginning = self._name(report), report.news.beginning
            known = scene.get(name) or Presence(report.brain.spaces, 0, (), 0)
            self._check_fit(report, known)
            if name not in counts:
                counts[name] = sum(it is not None for it in self.agents.get(name, ()))
                counts[name] -= sum(final.behavior == name for final in self._ended)
            counts[name] += len(beginning)
            scene[name] = known._replace(
                teams=tuple(sorted({*known.teams, report.team})),
                mates=max(known.mates, *(len(agent.game.members) - 1 for agent, _ in beginning)),
            )
        for name, count in counts.items():
            if count > (lanes := scene[name].lanes):
                scene[name] = scene[name]._replace(lanes=max(count, math.ceil(_GROWTH * lanes)))
        return scene

    def admit(self, conditions: Sequence[Conditions]) -> bool:
        """Give lanes to the agents that wait, if all have room. `conditions` are by player."""
        self._release([(final.behavior, final.lane) for final in self._ended])
        self._ended = []
        if self.needs() != self._scene:
            return False
        for number, report in self._waiting:
            name, beginning = self._name(report), report.news.beginning
            agents = self.agents[name]
            free = (lane for lane, agent in enumerate(agents) if agent is None)
            for (agent, _), lane in zip(beginning, free, strict=False):
                agents[lane], agent.lane, self._occupied[name, lane] = agent, lane, number
                agent.conditions = conditions[number]
            try:
                self._show_deciding(report, beginning)
            except Malformed as error:
                raise self.players.sessions[number].blamed(error) from None
        self._waiting = []
        return True

    def reset(self, starts: Mapping[int, EpisodeStart]) -> dict[int, Any]:
        self._release([place for place, number in self._occupied.items() if number in starts])
        self._ended = [final for final in self._ended if final.environment not in starts]
        self._waiting = [it for it in self._waiting if it[0] not in starts]
        self.players.reset(starts)
        self._note_waiting(sorted(starts))
        return {}

    def step(self, only: Sequence[int] | None = None) -> Tick:
        assert only is None and not self._waiting
        self.players.has_played = True
        self._check_actions()
        self.players.step(self._actions)
        for buffers in self.buffers.values():
            buffers.clear()
        results: list[TeamResult] = []
        for number, session in sorted(self.players.sessions.items()):
            for report in session.reports:
                try:
                    results += self._store(number, report)
                except Malformed as error:
                    raise session.blamed(error) from None
                if report.news.beginning:
                    self._waiting.append((number, report))
        if not (self._ended or self._waiting or self.players.missing):
            return Tick()
        over = {final.environment for final in self._ended} | {number for number, _ in self._waiting}
        if missing := self.players.missing:
            self._release([place for place, number in self._occupied.items() if number in missing])
        return Tick(self._ended, sorted(over.union(missing)), results)

    def skip(self) -> None:
        """Before any spec: let the agents that wait take their first allowed actions, and forget them."""

        def idle(report: Report) -> Array:
            spaces, masks = report.brain.spaces, report.brain.allowed([it for _, it in report.news.beginning])
            choices = [masks[:, branch].argmax(1) for branch in spaces.branches]
            return np.column_stack([np.zeros((len(masks), spaces.continuous)), *choices])

        for number in self.players.sessions:
            self.players.sessions[number].forget_agents()
        self.players.step(idle)
        self._waiting = []
        self._note_waiting(sorted(self.players.sessions))

    def forget(self) -> None:
        """Drop the spec, before a `reset` of all players after which lanes go by other names."""
        self.buffers, self.agents, self._scene, self._occupied, self._fitting = {}, {}, {}, {}, set()

    def close(self) -> None:
        self.players.close()

    def _name(self, report: Report) -> str:
        return self.name_of(report.behavior, report.team)

    def _actions(self, report: Report) -> Array:
        return self.buffers[self._name(report)].actions.take([it.lane for it in report.news.deciding], 0)

    def _note_waiting(self, numbers: Sequence[int]) -> None:
        sessions = self.players.sessions
        self._waiting += [
            (it, report) for it in numbers for report in sessions[it].reports if report.news.beginning
        ]

    def _release(self, places: Sequence[tuple[str, int]]) -> None:
        for name, lane in places:
            buffers = self.buffers[name]
            assert buffers.deciding is not None and buffers.groups is not None
            del self._occupied[name, lane]
            self.agents[name][lane], buffers.deciding[lane], buffers.groups[lane] = None, False, 0

    def _store(self, number: int, report: Report) -> list[TeamResult]:
        endings, going_on = report.news.endings, report.news.going_on
        if going_on:
            self._store_rewards(report, self._show_deciding(report, going_on), [it for _, it in going_on])
        if not endings:
            return []
        name, infos = self._name(report), [it.info for it in endings]
        buffers, lanes = self.buffers[name], np.array([it.agent.lane for it in endings])
        report.brain.read(infos, buffers.observations, lanes)
        self._store_rewards(report, lanes, infos)
        buffers.truncated[lanes] = [it.is_truncated for it in endings]
        buffers.terminated[lanes] = ~buffers.truncated[lanes]
        self._ended += [_final(number, name, it.agent) for it in endings]
        lasts: dict[Game, list[Ending]] = {}
        for ending in endings:
            if not ending.agent.game.members:
                lasts.setdefault(ending.agent.game, []).append(ending)
        return [_result(number, name, game, own) for game, own in lasts.items()]

    def _show_deciding(self, report: Report, told: Sequence[tuple[Agent, Proto]]) -> Array:
        buffers, lanes = self.buffers[self._name(report)], np.array([agent.lane for agent, _ in told])
        assert buffers.deciding is not None and buffers.groups is not None
        report.brain.read([info for _, info in told], buffers.observations, lanes)
        buffers.deciding[lanes] = True
        buffers.groups[lanes] = [agent.game.band for agent, _ in told]
        return lanes

    def _store_rewards(self, report: Report, lanes: Array, infos: Sequence[Proto]) -> None:
        buffers = self.buffers[self._name(report)]
        assert buffers.group_rewards is not None
        own, shared = [info.reward for info in infos], [info.group_reward for info in infos]
        if not math.isfinite(sum(own) + sum(shared)):
            raise Malformed(f"a non-finite reward (behavior {printable(report.name)!r:.200})")
        buffers.rewards[lanes] = own
        if any(shared):
            buffers.group_rewards[lanes] = shared

    def _check_actions(self) -> None:
        for name, buffers in self.buffers.items():
            assert buffers.deciding is not None
            lanes = buffers.deciding.nonzero()[0].tolist()
            try:
                check_choice(self._spec.spaces[name], buffers.actions, buffers.observations[-1], lanes)
            except Fault as fault:
                player = self.players.sessions[self._occupied[name, fault.index]].player
                agent = self.agents[name][fault.index]
                assert agent is not None
                raise TrainingError(
                    printable(f"{player.label} {fault.what} (agent {agent.id} of {name!r}).")
                ) from None

    def _check_fit(self, report: Report, known: Presence) -> None:
        if report.brain not in self._fitting and not has_same_sensors(report.brain.spaces, known.spaces):
            raise SettingsError(
                printable(
                    f"In Unity, {report.name!r} has {described(report.brain.spaces)}, but this run's "
                    f"{report.behavior!r} has {described(known.spaces)}. Agents that differ need their own "
                    "Behavior Name, and a game that has changed needs a new run."
                )
            )
        self._fitting.add(report.brain)


def _final(number: int, name: str, agent: Agent) -> FinalInfo:
    return FinalInfo(number, name, agent.lane, {}, {}, agent.id, agent.game.number, agent.conditions)


def _result(number: int, name: str, game: Game, lasts: Sequence[Ending]) -> TeamResult:
    """As ML-Agents has it, the sign of the last reward says who won."""
    reward = sum(it.info.reward for it in lasts) + lasts[-1].info.group_reward
    return TeamResult(
        number,
        [name],
        game.team,
        int(np.sign(reward)),
        not all(it.is_truncated for it in lasts),
        game.group_reward if game.group else None,
        game.number,
        lasts[-1].agent.conditions,
    )
