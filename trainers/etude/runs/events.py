"""The rows of result.json as TensorBoard stores them.

tensorboardX's own writers pick the file's name, rewrite tags and hide write errors in a thread, so only its
message types and checksum are used.
"""

import os
import struct
import time
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.record_writer import masked_crc32c

from etude.runs.files import patiently
from etude.runs.folder import RunFolder
from etude.runs.rows import read_rows, row_owner
from etude.text.messages import printable

_ML_AGENTS_TAGS = {
    "episode_reward_mean": "Environment/Cumulative Reward",
    "episode_len_mean": "Environment/Episode Length",
    "group_reward_mean": "Environment/Group Cumulative Reward",
    "self_play/elo": "Self-play/ELO",
    "learner/policy_loss": "Losses/Policy Loss",
    "learner/value_loss": "Losses/Value Loss",
    "learner/baseline_loss": "Losses/Baseline Loss",
    "learner/q1_loss": "Losses/Q1 Loss",
    "learner/q2_loss": "Losses/Q2 Loss",
    "learner/curiosity_forward_loss": "Losses/Curiosity Forward Loss",
    "learner/curiosity_inverse_loss": "Losses/Curiosity Inverse Loss",
    "learner/rnd_loss": "Losses/RND Loss",
    "learner/entropy": "Policy/Entropy",
    "learner/learning_rate": "Policy/Learning Rate",
    "learner/epsilon": "Policy/Epsilon",
    "learner/beta": "Policy/Beta",
    "learner/continuous_entropy_coef": "Policy/Continuous Entropy Coeff",
    "learner/discrete_entropy_coef": "Policy/Discrete Entropy Coeff",
    "learner/curiosity_reward": "Policy/Curiosity Reward",
    "learner/rnd_reward": "Policy/Rnd Reward",
}
_VALUES = {
    "learner/value_mean": "Extrinsic",
    "learner/curiosity_value_mean": "Curiosity",
    "learner/rnd_value_mean": "Rnd",
}
_LONGEST_HEADING = 64  # bytes, of a record that opens a file


class EventFiles:
    """They are changed in place and never replaced, since a TensorBoard that is open has its place in them.

    Where rows are cut, that place may lie past the end. The rows that follow then go in a new file.
    """

    name = "the TensorBoard file"
    _path: Path

    def __init__(self, run: RunFolder, behavior: str, behaviors: Sequence[str]) -> None:
        """For the rows of one of the run's behaviors."""
        self._folder = run.events(behavior)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._record = run.results
        self._behavior = behavior
        self._behaviors = behaviors

    def paths(self) -> list[Path]:
        return sorted(self._folder.glob("events.out.tfevents.*.etude"))

    def match(self) -> None:
        rows, paths = filter(self._owns, read_rows(self._record)), self.paths()
        row, next_step, has_cut = next(rows, None), 0, False
        for path in paths:
            with patiently(_open_to_change, path) as file:
                end = _end_of_heading(file)
                while end and not has_cut and row is not None and _holds_at(file, end, _row_event(row)):
                    end, next_step, row = file.tell(), _step(row) + 1, next(rows, None)
                if file.seek(0, os.SEEK_END) > end or not end:
                    file.truncate(end)
                    has_cut = True
        self._path = self._new_file(paths, next_step) if has_cut or not paths else paths[-1]
        with self._path.open("ab") as file:
            file.writelines(map(_row_event, rows if row is None else chain([row], rows)))

    def append(self, row: Mapping[str, Any]) -> bool:
        if not self._owns(row):
            return True
        if self._path.exists():
            with self._path.open("ab") as file:
                file.write(_row_event(row))
        else:
            self.match()
        return True

    def _owns(self, row: Mapping[str, Any]) -> bool:
        return row_owner(row, self._behaviors) == self._behavior

    def _new_file(self, earlier: list[Path], step: int) -> Path:
        """Readers take files in order of their names, and forget what they hold from `step` on."""
        stamps = [path.name.split(".")[3] for path in earlier]
        stamp = max([int(time.time()), *(int(it) + 1 for it in stamps if it.isdecimal())])
        path = self._folder / f"events.out.tfevents.{stamp}.etude"
        version = Event(wall_time=time.time(), file_version="brain.Event:2")
        start = Event(wall_time=time.time(), step=step, session_log=SessionLog(status=SessionLog.START))
        self._folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_record(version.SerializeToString()) + _record(start.SerializeToString()))
        return path


def _open_to_change(path: Path) -> BinaryIO:
    return path.open("r+b")


def _holds_at(file: BinaryIO, offset: int, data: bytes) -> bool:
    file.seek(offset)
    return file.read(len(data)) == data


def _end_of_heading(file: BinaryIO) -> int:
    """Where the first row begins; 0 if the file's start is damaged."""
    end = 0
    while (
        len(frame := file.read(12)) == 12 and (length := struct.unpack("<Q4x", frame)[0]) <= _LONGEST_HEADING
    ):
        data = file.read(length)
        if not _holds_at(file, end, _record(data)) or Event.FromString(data).HasField("summary"):
            break
        end = file.tell()
    return end


def _step(row: Mapping[str, Any]) -> int:
    steps = row.get("timesteps_total")
    return int(steps) if isinstance(steps, int | float) else 0


def _row_event(row: Mapping[str, Any]) -> bytes:
    """Every number in the row, at `timesteps_total`."""
    numbers = {key: value for key, value in row.items() if isinstance(value, int | float)}
    event = Event(wall_time=numbers.get("timestamp", 0), step=_step(row))
    for key, value in numbers.items():
        event.summary.value.add(tag=printable(_tag(key, is_sac="learner/q1_loss" in row)), simple_value=value)
    return _record(event.SerializeToString())


def _tag(key: str, is_sac: bool) -> str:
    if key.startswith("lesson/"):
        return f"Environment/Lesson Number/{key.removeprefix('lesson/')}"
    if key in _VALUES:
        return f"Policy/{_VALUES[key]} {'Value' if is_sac else 'Value Estimate'}"
    return _ML_AGENTS_TAGS.get(key, key)


def _record(data: bytes) -> bytes:
    """TFRecord framing: the length, then the data, each followed by its checksum."""
    parts = (struct.pack("<Q", len(data)), data)
    return b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in parts)
