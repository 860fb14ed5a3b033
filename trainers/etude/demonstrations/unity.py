"""Reading a `.demo` file, which Unity's Demonstration Recorder writes."""

import mmap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from google.protobuf.proto import parse_length_prefixed

from etude.core.spaces import Spaces
from etude.demonstrations.episodes import Recorded, Unusable, checked, stored
from etude.environments.unity.brains import Brain
from etude.environments.unity.errors import Malformed
from etude.environments.unity.protocol import MESSAGES, Proto

_BRAIN_AT = 33  # bytes; the recorder leaves room to write the totals last
_NEWEST_VERSION = 1


def read_demo(path: Path, spaces: Spaces) -> list[Recorded]:
    if path.stat().st_size <= _BRAIN_AT:
        raise Unusable("is empty or cut short")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            return list(_episodes(data, spaces))
        except Malformed as error:
            raise Unusable(f"has {error}") from None


def _episodes(data: mmap.mmap, spaces: Spaces) -> Iterator[Recorded]:
    header = _next(data, "Demo", "in its header")
    if not 0 <= header.version <= _NEWEST_VERSION:
        raise Unusable(
            f"has the version {header.version}, and Etude reads .demo files up to {_NEWEST_VERSION}"
        )
    data.seek(_BRAIN_AT)
    parameters, brain, infos, actions = _next(data, "Brain", "in its header"), None, [], []
    for step in range(header.steps):  # stray bytes follow the last
        where = f"at step {step} of {header.steps}"
        infos.append(_next(data, "AgentInfo", where))
        actions.append(_next(data, "Action", where))
        if brain is None:
            brain = Brain(parameters, infos[0], (), ())
            _compare(brain.spaces, spaces)
        if infos[-1].done or step + 1 == header.steps:
            if infos[1:]:
                yield _recorded(brain, spaces, infos, actions)
            infos, actions = [], []


def _next(data: Any, kind: str, where: str) -> Proto:
    try:
        message = parse_length_prefixed(MESSAGES[kind], data)
    except (DecodeError, ValueError, IndexError, OverflowError):
        message = None
    if message is None:
        raise Unusable(f"is damaged or cut short {where}")
    return message


def _compare(recorded: Spaces, spaces: Spaces) -> None:
    def forms(own: Spaces) -> dict[str, Any]:
        shapes = [list(it.shape) for it in own.sensors]
        return {
            "observations' shapes": shapes,
            "continuous actions": own.continuous,
            "branches": own.branch_sizes,
        }

    for part, there in forms(recorded).items():
        if there != (here := forms(spaces)[part]):
            raise Unusable(f"does not fit: its {part} are {there}, and the environment's are {here}")


def _recorded(brain: Brain, spaces: Spaces, infos: Sequence[Proto], actions: Sequence[Proto]) -> Recorded:
    """A record's action and reward are those that led to its observation."""
    sensors = spaces.sensors
    read = [
        np.zeros((len(infos), *it.shape), it.dtype if it.kind == "image" else "float32") for it in sensors
    ]
    masks = np.ones((len(infos), spaces.choices), bool)
    brain.read(infos, (*read, masks), np.arange(len(infos)))
    observations = []
    for leaf in spaces.observations:
        if leaf.kind == "parameters":
            observations.append(np.ones((len(infos), *leaf.shape), leaf.dtype))
        else:
            observations.append(masks if leaf.kind == "mask" else stored(leaf, read.pop(0)))
    rows = [[*it.continuous, *it.discrete] or it.old_values[:] for it in actions[1:]]
    if widths := set(map(len, rows)) - {spaces.action_width}:
        raise Unusable(f"has an action of {widths.pop()} values, where {spaces.action_width} are needed")
    rewards = np.array([info.reward + info.group_reward for info in infos[1:]])
    return checked(
        spaces, tuple(observations), np.array(rows), rewards, infos[-1].done and not infos[-1].timed_out
    )
