"""Turning one behavior's ticks into steps."""

from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from etude.core.spaces import Array, Spaces
from etude.core.trajectory import Trajectory, joined
from etude.environments.lanes import EnvSpec, LaneBuffers
from etude.sampling.acting import Acting
from etude.sampling.episode_log import tick_record
from etude.sampling.records import LaneState, OpenSteps, joined_lanes
from etude.sampling.teammates import Teammates

_ONE = np.ones((), np.int64)  # NumPy takes longer to convert a 1 than to add it


class Recorder(Protocol):
    steps: int  # how many are complete
    opponent_steps: int  # and how many more snapshots have completed, which are not kept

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


def make_recorder(
    spec: EnvSpec, behavior: str, buffers: LaneBuffers, state: LaneState, ticks: int, learning: Array | None
) -> Recorder:
    """`ticks` is how many a sample takes if every lane decides at each. `learning` marks those to keep."""
    if buffers.deciding is None:
        return DenseRecorder(spec.spaces[behavior], buffers, state, ticks)
    return LaneRecorder(buffers, state, spec.seats(behavior), learning, _teammates(spec, behavior, buffers))


def blank_lanes(spec: EnvSpec, behavior: str, buffers: LaneBuffers, memory: Array) -> LaneState:
    """As they are just after a reset."""
    observations, count = tuple(leaf.copy() for leaf in buffers.observations), len(buffers.rewards)
    open_steps = None if buffers.deciding is None else OpenSteps.none(buffers.actions, memory)
    if open_steps and (mates := _teammates(spec, behavior, buffers)):
        open_steps = open_steps._replace(mates=mates.blank())
    return LaneState(observations, memory, np.zeros(count), np.zeros(count, np.int64), open_steps)


def _teammates(spec: EnvSpec, behavior: str, buffers: LaneBuffers) -> Teammates | None:
    return Teammates(spec, behavior, buffers) if spec.is_game and behavior in spec.cooperating else None


class DenseRecorder:
    """For one lane in each environment, which decides at every tick. Each tick is then a whole row."""

    opponent_steps = 0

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
            actions=np.zeros((*shape, spaces.action_width), buffers.actions.dtype),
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
        actions, self._memory = acting(buffers.observations, self._memory, self._lengths)
        rows.actions[row] = buffers.actions[:] = actions

    def record(self, has_endings: bool) -> None:
        buffers, rows, row = self._buffers, self._rows, self._row
        for index, leaf in enumerate(buffers.observations):
            rows.next_observations[index][row] = leaf
        rows.rewards[row] = buffers.rewards
        if has_endings:
            rows.terminated[row], rows.truncated[row] = buffers.terminated, buffers.truncated
        self._rewards += buffers.rewards
        self._lengths += _ONE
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
        return LaneState(observations, self._memory, self._rewards, self._lengths, None)


class LaneRecorder:
    """A step opens when a lane decides, gathers its rewards, and closes when it next decides or ends."""

    def __init__(
        self,
        buffers: LaneBuffers,
        state: LaneState,
        seats: int,
        learning: Array | None,
        mates: Teammates | None,
    ) -> None:
        own = joined_lanes([state], lambda arrays: arrays[0].copy())
        assert buffers.deciding is not None and own.open_steps is not None
        self.steps = self.opponent_steps = 0
        self._learning, self._mates = learning, mates
        self._buffers, self._deciding, self._seats = buffers, buffers.deciding, seats
        self._lanes = own  # its observations are those of the open steps
        self._open: OpenSteps = own.open_steps
        self._first_memory = np.where(self._open.is_open[:, None], self._open.memory, own.memory)
        self._heights = np.zeros(len(own.lengths), np.int64)  # of the columns
        self._decided: list[list[Array]] = []  # for each tick: lanes, actions, then observations
        self._earned: list[Array] = []  # for each tick, see `tick_record`
        self._closed: list[tuple[Array, Array, Trajectory]] = []  # for each tick: rows, lanes, their steps

    def act(self, acting: Acting) -> None:
        lanes, own, opened = np.flatnonzero(self._deciding), self._lanes, self._open
        observations = tuple([leaf[lanes] for leaf in self._buffers.observations])
        if lanes.size:
            for kept, leaf in zip(own.observations, observations, strict=True):
                kept[lanes] = leaf
            opened.is_open[lanes], opened.rewards[lanes], opened.memory[lanes] = True, 0, own.memory[lanes]
            actions, own.memory[lanes] = acting(observations, own.memory[lanes], own.lengths, lanes)
            opened.actions[lanes] = self._buffers.actions[lanes] = actions
            if self._mates and opened.mates:
                self._mates.open(opened.mates, lanes, opened.actions, opened.is_open)
        self._decided.append([lanes, opened.actions[lanes], *observations])

    def record(self, has_endings: bool) -> None:
        buffers, own, opened = self._buffers, self._lanes, self._open
        self._earned.append(tick_record(buffers))
        np.add(own.rewards, buffers.rewards, out=own.rewards, where=opened.is_open)
        np.add(opened.rewards, self._credit(), out=opened.rewards, where=opened.is_open)
        closing = np.flatnonzero(opened.is_open & (self._deciding | buffers.terminated | buffers.truncated))
        lanes = closing if self._learning is None else closing[self._learning[closing]]
        steps = Trajectory(
            observations=tuple([leaf[lanes] for leaf in own.observations]),
            actions=opened.actions[lanes],
            rewards=opened.rewards[lanes],
            terminated=buffers.terminated[lanes],
            truncated=buffers.truncated[lanes],
            next_observations=tuple([leaf[lanes] for leaf in buffers.observations]),
            episode_steps=own.lengths[lanes],
            memory=self._first_memory,
            valid=np.ones(len(lanes), bool),
        )
        if self._mates and opened.mates:
            steps = self._mates.closed(steps, opened.mates, lanes, opened.is_open)
        self._closed.append((self._heights[lanes], lanes, steps))
        self._heights[lanes] += 1
        own.lengths[closing] += 1
        opened.is_open[closing] = False
        self.steps += len(lanes)
        self.opponent_steps += len(closing) - len(lanes)

    def _credit(self) -> Array:
        """What each lane learns from in this tick: its own reward, its team's, and perhaps its mates'."""
        buffers = self._buffers
        credit = buffers.rewards if buffers.group_rewards is None else buffers.rewards + buffers.group_rewards
        return credit + self._mates.rewards(self._open.is_open) if self._mates else credit

    def end(self, lane: int) -> tuple[float, int]:
        own = self._lanes
        totals = own.rewards.item(lane), own.lengths.item(lane)
        own.rewards[lane] = own.lengths[lane] = own.memory[lane] = 0
        return totals

    def since(self, tick: int, environment: int) -> tuple[Array, Sequence[Array]]:
        order, keys, decided, earned = self._by_environment
        first, stop = keys.searchsorted([environment * len(earned) + tick, (environment + 1) * len(earned)])
        actions, *observations = (array[order[first:stop]] for array in decided)
        return actions, [*observations, earned[tick:, environment]]

    @cached_property
    def _by_environment(self) -> tuple[Array, Array, list[Array], Array]:
        """The order of the decisions by (environment, tick), those keys, the decisions, and the rewards."""
        lanes, *decided = map(np.concatenate, zip(*self._decided, strict=True))
        count = len(self._decided)
        keys = lanes // self._seats * count + np.repeat(range(count), [len(it[0]) for it in self._decided])
        order = keys.argsort(kind="stable")
        return order, keys[order], decided, np.reshape(self._earned, (count, -1, self._seats, 2))

    def trajectory(self) -> Trajectory:
        rows, lanes, steps = zip(*self._closed, strict=True)
        places = np.concatenate(rows), np.concatenate(lanes)

        def in_columns(arrays: Sequence[Array]) -> Array:
            columns = np.zeros(
                (self._heights.max(), len(self._heights), *arrays[0].shape[1:]), arrays[0].dtype
            )
            columns[places] = np.concatenate(arrays)
            return columns

        return joined(steps, in_columns, self._first_memory)

    def state(self) -> LaneState:
        return self._lanes._replace(observations=tuple([leaf.copy() for leaf in self._buffers.observations]))
