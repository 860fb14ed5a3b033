"""PettingZoo: a lane for each of a game's possible agents. One joins by deciding, and leaves by ending."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, cast

import numpy as np

from etude.environments.checks import REWARD, Fault, check_choice, store
from etude.environments.games import Agent, Game, View, Views
from etude.environments.lanes import Buffers, EnvSpec, FinalInfo, Tick
from etude.environments.serial import SerialEnvironments
from etude.environments.teams import Scoreboard
from etude.environments.watching import watch
from etude.errors import SettingsError, user_traceback


class PettingZooEnvironments(SerialEnvironments):
    def __init__(self, spec: EnvSpec, buffers: Buffers, numbers: range) -> None:
        super().__init__(spec, buffers, numbers)
        self._scoreboards: dict[int, Scoreboard] = {}  # by environment

    def step(self, only: Sequence[int] | None = None) -> Tick:
        indices = self._all if only is None else only
        actions = self._actions(indices)
        told, over = {}, []
        for index in self._generators.stepping(indices):
            game = cast(Game, self.environments[index].env)
            try:
                told[index] = game.play(actions[index])
            except SettingsError:
                raise
            except Exception as error:
                raise Fault(index, "raised an exception in step", user_traceback(error)) from error
            if game.is_over:
                over.append(index)
        self._check_seated(told)
        credits = {index: self._scoreboards[index].credit(views) for index, views in told.items()}
        ended = self._store(told, credits)
        for index in {final.environment for final in ended}:
            self._scoreboards[index].note_endings(told[index], credits[index])
        return Tick(ended, over, [it for index in over for it in self._scoreboards[index].results()])

    def _actions(self, indices: Sequence[int]) -> dict[int, dict[Agent, Any]]:
        actions: dict[int, dict[Agent, Any]] = {index: {} for index in indices}
        for name, agents in self._spec.agents.items():
            buffers, spaces = self.buffers[name], self._spec.spaces[name]
            assert buffers.deciding is not None
            lanes = [
                lane for lane in np.flatnonzero(buffers.deciding).tolist() if lane // len(agents) in actions
            ]
            with self._naming_the_agent(name):
                check_choice(spaces, buffers.actions, buffers.observations[-1], lanes)
            for lane, action in zip(lanes, spaces.env_actions(buffers.actions[lanes]), strict=True):
                index, seat = divmod(lane, len(agents))
                actions[index][agents[seat]] = action
        return actions

    def _read_reset(self, index: int, returned: Any) -> Views:
        return cast(Views, returned[0])

    def _store_reset(self, firsts: Mapping[int, Views]) -> None:
        for name, buffers in self.buffers.items():
            for index in firsts:
                # So that an episode's lanes follow from its seed and actions.
                for leaf in buffers.observations:
                    leaf[self._spec.lanes_of(name, index)] = 0
        self._check_seated(firsts)
        self._store(firsts, {})
        for index, views in firsts.items():
            is_turn_based = cast(Game, self.environments[index].env).is_turn_based
            self._scoreboards[index] = Scoreboard(index, self._spec, is_turn_based, views)

    def _mask(self, lane: int, info: Any) -> Any:
        return info.get("action_mask") if info else None

    def _check_seated(self, told: Mapping[int, Views]) -> None:
        for index, views in told.items():
            for agent in views.keys() - self._spec.teams.keys():
                raise Fault(index, f"has an agent {agent!r} that was not in possible_agents at the start")

    def _store(
        self, told: Mapping[int, Views], credits: Mapping[int, Mapping[Agent, float]]
    ) -> list[FinalInfo]:
        ended = [final for name in self._spec.agents for final in self._store_behavior(name, told, credits)]
        return sorted(ended, key=lambda final: final.environment)

    def _store_behavior(
        self, name: str, told: Mapping[int, Views], credits: Mapping[int, Mapping[Agent, float]]
    ) -> list[FinalInfo]:
        buffers, agents = self.buffers[name], self._spec.agents[name]
        assert buffers.deciding is not None and buffers.group_rewards is not None
        views: dict[int, View] = {}  # by lane
        for index, own in told.items():
            lanes = self._spec.lanes_of(name, index)
            for column in (buffers.rewards, buffers.terminated, buffers.truncated, buffers.deciding):
                column[lanes] = 0
            credit = credits.get(index)
            buffers.group_rewards[lanes] = [credit.get(agent, 0.0) for agent in agents] if credit else 0
            views |= {lane: own[agent] for lane, agent in enumerate(agents, lanes.start) if agent in own}
        seen = {
            lane: it
            for lane, it in views.items()
            if it.deciding or (it.has_ended and it.observation is not None)
        }
        with self._naming_the_agent(name):
            if views:
                store(REWARD, buffers.rewards, list(views), [it.reward for it in views.values()], "reward")
            if seen:
                observations, infos = (
                    [it.observation for it in seen.values()],
                    [it.info for it in seen.values()],
                )
                self._store_observations(name, list(seen), observations, infos)
        ended = []
        for lane, view in views.items():
            index, seat = divmod(lane, len(agents))
            buffers.deciding[lane] = view.deciding
            if (name, seat) not in self._watched[index]:  # like a reset's, its first `info` follows no step
                self._watched[index][name, seat] = {}
            elif view.info:
                watch(self._watched[index][name, seat], self._watched_keys, view.info, index)
            if view.has_ended:
                buffers.terminated[lane], buffers.truncated[lane] = view.terminated, view.truncated
                if self._spec.spaces[name].masked and not buffers.observations[-1][lane].any():
                    buffers.observations[-1][lane] = True  # off its turn; a truncated step needs its value
                ended.append(self._final(index, name, seat, view.info))
        return ended

    @contextmanager
    def _naming_the_agent(self, behavior: str) -> Iterator[None]:
        """Turn a lane's fault into its environment's."""
        try:
            yield
        except Fault as fault:
            agents = self._spec.agents[behavior]
            index, seat = divmod(fault.index, len(agents))
            raise Fault(index, f"{fault.what} (agent {agents[seat]!r})", fault.details) from fault
