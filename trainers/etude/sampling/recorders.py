"""Turning one behavior's ticks into steps."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from etude.core.spaces import Array, Spaces
from etude.core.trajectory import Trajectory
from etude.environments.lanes import LaneBuffers
from etude.sampling.acting import Acting
from etude.sampling.records import LaneState


class Recorder(Protocol):
    steps: int  # how many are complete

    def act(self, acting: Acting) -> None:
        """Before a tick: have the lanes that decide do so."""

    def record(self, has_endings: bool) -> None:
        """After a tick, and before any reset."""

    def end(self, lane: int) -> tuple[float, int]:
        """The reward and length of an episode that this tick has ended. The lane is then blank."""

    def since(self, tick: int, environment: int) -> tuple[Array, Sequence[Array]]:
        """What an environment's `EpisodeLog` gains from this tick of the sample on."""

    def trajectory(self) -> Trajectory: ...

    def state(self) -> LaneState: ...


class DenseRecorder:
    """For one lane in each environment, which decides at every tick. Each tick is then a whole row."""

    def __init__(self, spaces: Spaces, buffers: LaneBuffers, state: LaneState, ticks: int) -> None:
        self.steps = self._row = 0
        self._buffers = buffers
        self._memory, self._rewards, self._lengths = (
            state.memory.copy(),
            state.rewards.copy(),
            state.lengths.copy(),
        )
        shape = ticks, len(state.lengths)
        self._rows = Trajectory(
            observations=spaces.empty_observations(*shape),
            actions=np.zeros((*shape, spaces.action_width), np.float32),
            rewards=np.zeros(shape),
            terminated=np.zeros(shape, bool),
            truncated=np.zeros(shape, bool),
            next_observations=spaces.empty_observations(*shape),
            episode_steps=np.zeros(shape, np.int64),
            memory=state.memory,
        )

    def act(self, acting: Acting) -> None:
        buffers, rows, row = self._buffers, self._rows, self._row
        for index, leaf in enumerate(buffers.observations):
            rows.observations[index][row] = leaf
        rows.episode_steps[row] = self._lengths
        actions, self._memory = acting(buffers.observations, self._memory)
        rows.actions[row] = buffers.actions[:] = actions

    def record(self, has_endings: bool) -> None:
        buffers, rows, row = self._buffers, self._rows, self._row
        for index, leaf in enumerate(buffers.observations):
            rows.next_observations[index][row] = leaf
        rows.rewards[row] = buffers.rewards
        if has_endings:
            rows.terminated[row], rows.truncated[row] = buffers.terminated, buffers.truncated
        self._rewards += buffers.rewards
        self._lengths += 1
        self._row += 1
        self.steps += len(self._lengths)

    def end(self, lane: int) -> tuple[float, int]:
        totals = self._rewards.item(lane), self._lengths.item(lane)
        self._rewards[lane] = self._lengths[lane] = self._memory[lane] = 0
        return totals

    def since(self, tick: int, environment: int) -> tuple[Array, Sequence[Array]]:
        rows, place = self._rows, (slice(tick, self._row), environment)
        return rows.actions[place], [array[place] for array in (*rows.observations, rows.rewards)]

    def trajectory(self) -> Trajectory:
        return (
            self._rows
            if self._row == len(self._rows.rewards)
            else self._rows.mapped(lambda x: x[: self._row])
        )

    def state(self) -> LaneState:
        observations = tuple([leaf.copy() for leaf in self._buffers.observations])
        return LaneState(observations, self._memory, self._rewards, self._lengths)
