"""The replay buffer: a ring with a row for each step, linked to the same agent's next one.

Ids count up for ever, in order of (row, lane). Each observation is stored once. What a step led to is the
next step's observation or, where there is no next step, lies in a second ring of final observations.

Which steps count is a `ReplayState`, part of the trainer's state. The ring has spare rows, and a link beyond
the state counts as absent. So adding a rollout changes nothing that the state before it sees.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from etude.core.spaces import Array, Observations, Spaces
from etude.core.trajectory import Trajectory, padded
from etude.learning.ring import Layout, Ring, rows_in

NO_LINK = np.iinfo(np.int64).max  # a link is this, the id of a step, or `~id` of a final observation


class ReplayState(NamedTuple):
    start: int  # the ids from here
    stop: int  # up to here
    finals: int  # how many final observations have been added
    newest: Array  # [lanes]: the id of each lane's newest step, or -1 if its episode has ended
    latest: Observations  # [lanes, ...]: what that step led to


class Runs(NamedTuple):
    """Runs of up to n steps of one agent. A run that is cut repeats its last step."""

    observations: Observations  # [batch, ...], of the first step
    actions: Array
    rewards: Array  # [n, batch]: the environment's own
    terminated: Array  # [n, batch]
    cuts: Array  # [n, batch]: whether no step follows
    next_observations: Observations  # [batch, ...], after the last step


class Replay:
    def __init__(
        self,
        spaces: Spaces,
        lanes: int,
        capacity: int,
        most_added: int,
        most_steps: int,
        looks_back: bool = False,
        memory_size: int = 0,
    ) -> None:
        """Draws come from the newest `capacity` steps. `most_added` is at once, `most_steps` in all.

        With `looks_back`, each step also links to the one before it.
        """
        self._spaces = spaces
        self._lanes = lanes
        self._spare = most_added
        self._drawn = lanes * math.ceil(capacity / lanes)
        self._observed = {
            f"observations{n}": (it.shape, it.dtype) for n, it in enumerate(spaces.observations)
        }
        self._optional: Layout = {
            **({"previous": ((), "int64")} if looks_back else {}),
            **({"memory": ((memory_size,), "float32")} if memory_size else {}),
        }
        self._allocate(min(self._drawn, most_steps))
        self._finals = _Finals(self._observed, 0, [])

    def _allocate(self, kept: int) -> None:
        layout = self._observed | {
            "actions": ((self._spaces.action_width,), "float32"),
            "rewards": ((), "float64"),
            "terminated": ((), "bool"),
            "truncated": ((), "bool"),
            "next": ((), "int64"),
        }
        self._kept, self._ring = kept, Ring({**layout, **self._optional}, kept + self._spare)
        *self._observations, self._actions, self._rewards, self._terminated, _, self._next = (
            self._ring.columns[name] for name in layout
        )

    @property
    def slots(self) -> int:
        """No two of the steps that it holds have the same id modulo this."""
        return self._ring.size

    def start(self) -> ReplayState:
        return ReplayState(0, 0, 0, np.full(self._lanes, -1), self._spaces.empty_observations(self._lanes))

    def size(self, state: ReplayState) -> int:
        return min(state.stop - state.start, self._drawn)

    def add(self, state: ReplayState, steps: Trajectory, memories: Array | None = None) -> ReplayState:
        """`memories` holds the actor's before each step, if it has any."""
        if (stop := state.stop + steps.steps) == state.stop:
            return state
        valid, waiting = steps.valid, state.newest >= state.start
        if valid is None:
            ids = np.arange(state.stop, stop).reshape(steps.rewards.shape)
            links = ids + self._lanes
            last: Any = -1
            newest, latest = ids[-1], tuple([leaf[-1] for leaf in steps.next_observations])
        else:
            ids = state.stop - 1 + valid.cumsum().reshape(valid.shape)
            links = np.roll(np.where(valid, ids, NO_LINK), -1, axis=0)
            last = valid.sum(0) - 1, np.arange(self._lanes)
            waiting &= valid[0]  # a lane with no step goes on waiting
            newest = np.where(valid[0], ids[last], state.newest)
            pairs = zip(steps.next_observations, state.latest, strict=True)
            latest = tuple([np.where(valid[0], new[last].T, old.T).T for new, old in pairs])
        links[-1] = NO_LINK

        self._next[state.newest[waiting] % self._ring.size] = ids[0][waiting]
        finals = state.finals
        if 0 in steps.episode_steps[0].tolist():
            finals = self._close(state, waiting & (steps.episode_steps[0] == 0))
        if np.count_nonzero(ended := steps.terminated | steps.truncated):
            led_to = [leaf[ended] for leaf in steps.next_observations]
            links[ended] = ~self._finals.add(finals, ids[ended], led_to, state.start)
            finals, newest = finals + len(led_to[0]), np.where(ended[last], -1, newest)

        columns = [
            *steps.observations,
            steps.actions,
            steps.rewards,
            steps.terminated,
            steps.truncated,
            links,
        ]
        if "previous" in self._optional:
            previous = np.concatenate([np.where(waiting, state.newest, NO_LINK)[None], ids[:-1]])
            columns.append(np.where(steps.episode_steps == 0, NO_LINK, previous))
        if memories is not None:
            columns.append(memories)
        rows = [it.reshape(-1, *it.shape[2:]) if valid is None else it[valid] for it in columns]
        self._ring.write(state.stop, rows)
        return ReplayState(max(state.start, stop - self._kept), stop, finals, newest, latest)

    def draw(self, state: ReplayState, rng: np.random.Generator, count: int) -> Array:
        """Ids, uniformly and with replacement."""
        return rng.integers(state.stop - self.size(state), state.stop, count)

    def gather(self, state: ReplayState, ids: Array, length: int) -> Runs:
        """Follow the links from these steps."""
        size, stop = self._ring.size, np.uint64(state.stop)
        slots, cuts = np.empty((length, len(ids)), np.int64), np.empty((length, len(ids)), bool)
        for t in range(length):
            links = self._next.take(np.remainder(ids, size, out=slots[t]))
            np.greater_equal(links.view(np.uint64), stop, out=cuts[t])  # as unsigned, a negative one is huge
            if t + 1 < length:
                ids = np.where(cuts[t], ids, links)
        ahead = links % size
        led_to = tuple([leaf.take(ahead, axis=0) for leaf in self._observations])
        if (places := cuts[-1].nonzero()[0]).size:
            self._fill_in(state, led_to, places, ids[places], links[places])
        return Runs(
            tuple([leaf.take(slots[0], axis=0) for leaf in self._observations]),
            self._actions.take(slots[0], axis=0),
            self._rewards.take(slots),
            self._terminated.take(slots),
            cuts,
            led_to,
        )

    def walk(self, state: ReplayState, ids: Array, length: int, backwards: bool = False) -> Array:
        """[batch, length]: these ids, and those that follow in their episodes. The last one repeats."""
        column, path = self._ring.columns["previous" if backwards else "next"], [ids]
        for _ in range(length - 1):
            links = column.take(path[-1] % self._ring.size)
            path.append(np.where((state.start <= links) & (links < state.stop), links, path[-1]))
        return np.stack(path, 1)

    def observations(self, ids: Array) -> Observations:
        return tuple([leaf.take(ids % self._ring.size, axis=0) for leaf in self._observations])

    def memory(self, ids: Array) -> Array:
        return self._ring.columns["memory"].take(ids % self._ring.size, axis=0)

    def begins_episode(self, state: ReplayState, ids: Array) -> Array:
        """Whether each is a first step, and is still held."""
        links = self._ring.columns["previous"].take(ids % self._ring.size)
        return np.asarray((ids >= state.start) & (links == NO_LINK))

    def last_steps(self, state: ReplayState, finals: int) -> Array:
        """Those that it holds, of the episodes that have ended since a state had this many `finals`."""
        ids = self._finals.steps(finals, state.finals)
        return ids[ids >= state.start]

    def save(self, state: ReplayState) -> dict[str, Any]:
        first_final, finals = self._finals.blocks(state.finals, state.start)
        return {
            "start": state.start,
            "steps": self._ring.blocks(state.start, state.stop),
            "first_final": first_final,
            "finals": finals,
            "newest": state.newest,
            "latest": list(state.latest),
        }

    def load(self, saved: dict[str, Any]) -> ReplayState:
        """Take over saved steps, emptying `saved` on the way. All are kept, even if fewer are drawn from."""
        count, finals = rows_in(saved["steps"]), saved["first_final"] + rows_in(saved["finals"])
        if count > self._kept:
            self._allocate(count)
        self._ring.fill(saved["start"], saved["steps"])
        self._finals = _Finals(self._observed, saved["first_final"], saved["finals"])
        state = ReplayState(
            saved["start"], saved["start"] + count, finals, saved["newest"], tuple(saved["latest"])
        )
        waiting = state.newest[state.newest >= state.start]
        self._next[waiting % self._ring.size] = NO_LINK  # an iteration that was dropped may have linked them
        if saved.get("continues", True):
            return state
        # No lane goes on, and a Unity game may have more of them by now.
        finals = self._close(state, state.newest >= state.start)
        return self.start()._replace(start=state.start, stop=state.stop, finals=finals)

    def widened(self, state: ReplayState, lanes: int, most_added: int) -> ReplayState:
        """Its steps move to a ring with more spare rows, where the state before sees them all the same."""
        steps = self._ring.blocks(state.start, state.stop)
        self._lanes, self._spare = lanes, most_added
        self._allocate(self._kept)
        self._ring.fill(state.start, steps)
        latest = tuple([padded(leaf, [lanes]) for leaf in state.latest])
        return state._replace(newest=padded(state.newest, [lanes], -1), latest=latest)

    def _close(self, state: ReplayState, abandoned: Array) -> int:
        """End episodes that were cut short between rollouts, as a time limit would. Return `finals`."""
        ids = state.newest[abandoned]
        last = [leaf[abandoned] for leaf in state.latest]
        self._next[ids % self._ring.size] = ~self._finals.add(state.finals, ids, last, state.start)
        return state.finals + len(ids)

    def _fill_in(
        self, state: ReplayState, led_to: Observations, places: Array, ids: Array, links: Array
    ) -> None:
        """Write, at these places, what steps with no next one led to."""
        finals = ~links
        for leaf, values in zip(led_to, self._finals.take(finals), strict=True):
            leaf[places] = values
        if (is_newest := finals.view(np.uint64) >= np.uint64(state.finals)).any():
            order = state.newest.argsort()
            lanes = order[state.newest[order].searchsorted(ids[is_newest])]
            for leaf, values in zip(led_to, state.latest, strict=True):
                leaf[places[is_newest]] = values[lanes]


class _Finals:
    """Final observations, each with the id of the step that led to it. Their ring grows as it needs to."""

    _first: int  # the oldest id that is held
    _ring: Ring

    def __init__(self, observed: Layout, first: int, blocks: list[dict[str, Array]]) -> None:
        self._layout = {"steps": ((), "int64"), **observed}
        self._hold(first, blocks, rows_in(blocks))

    def add(self, stop: int, steps: Array, observations: list[Array], oldest: int) -> Array:
        """Write them from id `stop` on, and return their ids. Steps before `oldest` no longer need theirs."""
        if stop + len(steps) - self._first > self._ring.size:
            self._first, blocks = self.blocks(stop, oldest)
            if (needed := stop + len(steps) - self._first) * 1.25 > self._ring.size:
                self._hold(self._first, blocks, needed)
        self._ring.write(stop, [steps, *observations])
        return np.arange(stop, stop + len(steps))

    def take(self, ids: Array) -> list[Array]:
        slots = ids % self._ring.size
        return [column.take(slots, axis=0) for column in self._observations]

    def steps(self, first: int, stop: int) -> Array:
        return self._ring.columns["steps"].take(np.arange(max(first, self._first), stop) % self._ring.size)

    def blocks(self, stop: int, oldest: int) -> tuple[int, list[dict[str, Array]]]:
        """The first id that is still needed, and the rows from there on."""
        needed = self.steps(self._first, stop) >= oldest
        first = self._first + int(needed.argmax()) if needed.any() else stop
        return first, self._ring.blocks(first, stop)

    def _hold(self, first: int, blocks: list[dict[str, Array]], needed: int) -> None:
        ring = Ring(self._layout, needed * 3 // 2 + 16)
        ring.fill(first, blocks)
        self._first, self._ring, self._observations = first, ring, list(ring.columns.values())[1:]
