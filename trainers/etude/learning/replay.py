"""The replay buffer: a ring of rows, each one step of every environment.

Each observation is stored once. A step's next observation is in the next row, except at a time limit,
where the episode's last observation is set aside. A terminated episode's last observation is never needed.

Which rows count is a `Window`, part of the trainer's state. The ring has spare rows, so that adding a
rollout overwrites nothing in the window before it, and an iteration can still be dropped.
"""

import math
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from etude.core.spaces import Array, Observations, Spaces
from etude.core.trajectory import Trajectory
from etude.learning.algorithm import Transitions
from etude.learning.returns import n_step_returns

_BYTES_PER_SAVED_BLOCK = 64 * 2**20


class ReplayState(NamedTuple):
    """Rows `start` to `stop`, counted from the first ever added."""

    start: int
    stop: int
    latest: Observations  # [N, ...]: what the last row led to


class Replay:
    def __init__(
        self, spaces: Spaces, num_envs: int, capacity: int, rows_per_add: int, most_steps: float = math.inf
    ) -> None:
        """Draws come from the newest `capacity` steps, in whole rows. No room is made beyond `most_steps`."""
        self._spaces = spaces
        self._num_envs = num_envs
        self._rows_per_add = rows_per_add
        self._drawn = math.ceil(capacity / num_envs)
        self._last_observations: OrderedDict[int, Observations] = OrderedDict()  # by slot, not wrapped
        self._allocate(math.ceil(min(capacity, most_steps) / num_envs))

    def _allocate(self, capacity: int) -> None:
        spaces, num_envs = self._spaces, self._num_envs
        self._capacity = capacity  # in rows
        self._rows = capacity + self._rows_per_add + 1
        columns = {f"observations{n}": (part.shape, part.dtype) for n, part in enumerate(spaces.observations)}
        columns["actions"] = (spaces.action_width,), "float32"
        columns |= {"rewards": ((), "float32"), "terminated": ((), "bool"), "truncated": ((), "bool")}
        step_bytes = sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in columns.values())
        self._row_bytes = step_bytes * num_envs
        self._columns = {
            name: np.zeros((self._rows, num_envs, *shape), dtype) for name, (shape, dtype) in columns.items()
        }
        # The same memory, indexed by slot: row * num_envs + environment, around the ring.
        self._slots = self._rows * num_envs
        flat = [column.reshape(self._slots, *column.shape[2:]) for column in self._columns.values()]
        *self._observations, self._actions, self._rewards, self._terminated, self._truncated = flat

    def start(self) -> ReplayState:
        return ReplayState(0, 0, self._spaces.empty_observations(self._num_envs))

    def size(self, window: ReplayState) -> int:
        return min(window.stop - window.start, self._drawn) * self._num_envs

    def added(self, window: ReplayState) -> int:
        return window.stop * self._num_envs

    def add(self, window: ReplayState, rollout: Trajectory) -> ReplayState:
        count, first_slot = self._num_envs, window.stop * self._num_envs
        while self._last_observations and next(iter(self._last_observations)) < window.start * count:
            self._last_observations.popitem(last=False)
        if window.stop > window.start and 0 in (episode_steps := rollout.episode_steps[0].tolist()):
            self._close_abandoned(window, [index for index, age in enumerate(episode_steps) if not age])
        stop = window.stop + len(rollout.rewards)
        start = max(window.start, stop - self._capacity)
        steps = *rollout.observations, rollout.actions, rollout.rewards, rollout.terminated, rollout.truncated
        self._write(window.stop, steps)
        latest = tuple([part[-1] for part in rollout.next_observations])
        for column, values in zip(self._columns.values(), latest, strict=False):
            column[stop % self._rows] = values
        for offset in rollout.truncated.ravel().nonzero()[0].tolist():
            last = tuple(part[divmod(offset, count)].copy() for part in rollout.next_observations)
            self._last_observations[first_slot + offset] = last
        return ReplayState(start, stop, latest)

    def draw(self, window: ReplayState, rng: np.random.Generator, count: int) -> Array:
        """Slots of the window, uniformly and with replacement."""
        stop = window.stop * self._num_envs
        return rng.integers(stop - self.size(window), stop, count)

    def transitions(self, window: ReplayState, slots: Array, gamma: float, n_step: int) -> Transitions:
        stride = self._num_envs
        ahead = np.add.outer(range(0, n_step * stride, stride), slots)  # [n_step, count]
        ring = ahead % self._slots
        cuts = self._truncated[ring] | (ahead >= (window.stop - 1) * stride)
        returns, discounts, offsets = n_step_returns(self._rewards[ring], self._terminated[ring], cuts, gamma)
        last = slots + offsets * stride
        timed_out = self._truncated[last % self._slots].nonzero()[0].tolist()
        set_aside = {place: self._last_observations[last[place]] for place in timed_out}
        return Transitions(
            self._take(ring[0], {}),
            self._actions.take(ring[0], axis=0),
            returns,
            discounts,
            self._take((last + stride) % self._slots, set_aside),
        )

    def save(self, window: ReplayState) -> dict[str, Any]:
        """The window's rows, oldest first, as views of the ring in blocks of bounded size."""
        blocks, row = [], window.start
        while row < window.stop:
            start = row % self._rows
            length = min(window.stop - row, self._rows - start, _BYTES_PER_SAVED_BLOCK // self._row_bytes + 1)
            blocks.append({name: column[start : start + length] for name, column in self._columns.items()})
            row += length
        inside = range(window.start * self._num_envs, window.stop * self._num_envs)
        last = {slot: parts for slot, parts in self._last_observations.items() if slot in inside}
        return {
            "start": window.start,
            "latest": list(window.latest),
            "blocks": blocks,
            "last_slots": np.array(list(last), np.int64),
            "last_observations": [np.stack(part) for part in zip(*last.values(), strict=True)],
        }

    def load(self, saved: dict[str, Any]) -> ReplayState:
        """Take over saved rows, emptying `saved` on the way. All are kept, even if fewer are drawn from."""
        row, stored = saved["start"], sum(len(block["rewards"]) for block in saved["blocks"])
        if stored > self._capacity:
            self._allocate(stored)
        while saved["blocks"]:
            block = saved["blocks"].pop(0)
            self._write(row, [block[name] for name in self._columns])
            row += len(block["rewards"])
        for place, slot in enumerate(saved["last_slots"].tolist()):
            self._last_observations[slot] = tuple(part[place] for part in saved["last_observations"])
        window = ReplayState(saved["start"], row, tuple(saved["latest"]))
        for column, values in zip(self._columns.values(), window.latest, strict=False):
            column[row % self._rows] = values
        if stored and not saved.get("continues", True):
            self._close_abandoned(window, list(range(self._num_envs)))
        return window

    def _take(self, slots: Array, instead: Mapping[int, Observations]) -> Observations:
        """The observations in these slots, but for the places at which others are given."""
        taken = tuple([part.take(slots, axis=0) for part in self._observations])
        for place, observation in instead.items():
            for part, value in zip(taken, observation, strict=True):
                part[place] = value
        return taken

    def _write(self, row: int, columns: Sequence[Array]) -> None:
        start, length = row % self._rows, len(columns[0])
        room = self._rows - start
        for column, values in zip(self._columns.values(), columns, strict=True):
            if length <= room:
                column[start : start + length] = values
            else:
                column[start:], column[: length - room] = values[:room], values[room:]

    def _close_abandoned(self, window: ReplayState, restarted: list[int]) -> None:
        """Episodes that were cut short between two rollouts end as at a time limit."""
        for index in restarted:
            slot = (window.stop - 1) * self._num_envs + index
            if not (self._terminated[slot % self._slots] or self._truncated[slot % self._slots]):
                self._last_observations[slot] = tuple(part[index].copy() for part in window.latest)
                self._truncated[slot % self._slots] = True
