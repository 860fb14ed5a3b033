"""The random generators that `reset(seed=...)` does not reach: `random`, `numpy.random` and the spaces'."""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Space

from etude.core.seeding import reset_seed

WATCHED_STEPS = 512  # a generator that is still unused after these many steps is no longer exchanged

Leaves = Sequence[Space[Any]]


class _Kind(NamedTuple):
    get: Callable[[Leaves], Any]
    set: Callable[[Leaves, Any], None]
    seed: Callable[[Leaves, int], None]


def _numpy_state() -> Any:
    state: Any = np.random.get_state(legacy=False)
    if "key" in state["state"]:  # a list can be compared, and NumPy reads it far sooner than an array
        state["state"]["key"] = state["state"]["key"].tolist()
    return state


def _set_spaces(spaces: Leaves, states: list[Any]) -> None:
    for space, state in zip(spaces, states, strict=True):
        space.np_random.bit_generator.state = state


def seed_spaces(spaces: Leaves, seed: int) -> None:
    for number, space in enumerate(spaces):
        space.seed(reset_seed(seed, "space", number, 0))


_PYTHON = _Kind(
    lambda _: random.getstate(),
    lambda _, state: random.setstate(state),
    lambda _, seed: random.seed(reset_seed(seed, "random", 0, 0)),
)
_NUMPY = _Kind(
    lambda _: _numpy_state(),
    lambda _, state: np.random.set_state(state),
    lambda _, seed: np.random.seed(reset_seed(seed, "numpy.random", 0, 0)),
)
_SPACES = _Kind(lambda spaces: [it.np_random.bit_generator.state for it in spaces], _set_spaces, seed_spaces)
_GLOBAL = _PYTHON, _NUMPY
_BY_NAME = {"random": _PYTHON, "numpy.random": _NUMPY, "spaces": _SPACES}


def seed_globals(seed: int) -> None:
    for kind in _GLOBAL:
        kind.seed((), seed)


@contextmanager
def globals_kept(kinds: Sequence[_Kind] = _GLOBAL) -> Iterator[None]:
    """Leave `random` and `numpy.random` as they were."""
    states = [(kind, kind.get(())) for kind in kinds]
    try:
        yield
    finally:
        for kind, state in states:
            kind.set((), state)


class OwnGenerators:
    """Gives each copy in a process its own state of those generators, seeded with each of its episodes.

    An episode then follows from its seed, whichever copies step beside it. Exchanging states is slow, so it
    goes on only for the generators that are known or seen to be in use.
    """

    def __init__(self, spaces_of: Callable[[int], Leaves], known: Iterable[str]) -> None:
        """`known` names the generators that the environment is known to use, however seldom."""
        self._spaces_of = spaces_of
        self._kinds = [*_GLOBAL, _SPACES]
        self._used = {_BY_NAME[name] for name in known}
        self._steps = 0
        self._states: dict[tuple[int, _Kind], Any] = {}

    def resetting(self, seeds: Mapping[int, int]) -> Iterable[int]:
        """The copies' indices. Each has its own generators until the next is asked for."""
        return self._turns(seeds, seeds) if self._kinds else seeds

    def stepping(self, indices: Sequence[int]) -> Iterable[int]:
        if not self._kinds:
            return indices
        if self._steps >= WATCHED_STEPS:
            self._kinds = [kind for kind in self._kinds if kind in self._used]
        self._steps += len(indices)
        return self._turns(indices, {})

    def _turns(self, indices: Iterable[int], seeds: Mapping[int, int]) -> Iterator[int]:
        with globals_kept([kind for kind in self._kinds if kind in _GLOBAL]):
            for index in indices:
                spaces = self._spaces_of(index)
                for kind in self._kinds:
                    if index in seeds:
                        kind.seed(spaces, seeds[index])
                        self._states[index, kind] = kind.get(spaces)
                    else:
                        kind.set(spaces, self._states[index, kind])
                yield index
                spaces = self._spaces_of(index)  # a reset may make the environment again
                for kind in self._kinds:
                    state = kind.get(spaces)
                    if kind not in self._used and state != self._states[index, kind]:
                        self._used.add(kind)
                    self._states[index, kind] = state
