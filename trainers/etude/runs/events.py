"""A result row as TensorBoard stores it.

tensorboardX's own writers pick the file's name, rewrite tags and hide write errors in a thread, so only its
message types and checksum are used.
"""

import struct
import time
from collections.abc import Mapping
from typing import Any

from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import masked_crc32c

from etude.text import printable

_ML_AGENTS_TAGS = {
    "episode_reward_mean": "Environment/Cumulative Reward",
    "episode_len_mean": "Environment/Episode Length",
    "learner/policy_loss": "Losses/Policy Loss",
    "learner/value_loss": "Losses/Value Loss",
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


def file_header() -> bytes:
    return _record(Event(wall_time=time.time(), file_version="brain.Event:2"))


def row_event(row: Mapping[str, Any]) -> bytes:
    """Every number in the row, at `timesteps_total`."""
    numbers = {key: value for key, value in row.items() if isinstance(value, int | float)}
    event = Event(wall_time=numbers.get("timestamp", 0), step=int(numbers.get("timesteps_total", 0)))
    for key, value in numbers.items():
        event.summary.value.add(tag=printable(_tag(key, is_sac="learner/q1_loss" in row)), simple_value=value)
    return _record(event)


def _tag(key: str, is_sac: bool) -> str:
    if key.startswith("lesson/"):
        return f"Environment/Lesson Number/{key.removeprefix('lesson/')}"
    if key in _VALUES:
        return f"Policy/{_VALUES[key]} {'Value' if is_sac else 'Value Estimate'}"
    return _ML_AGENTS_TAGS.get(key, key)


def _record(event: Event) -> bytes:
    """TFRecord framing: the length, then the data, each followed by its checksum."""
    data = event.SerializeToString()
    parts = (struct.pack("<Q", len(data)), data)
    return b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in parts)
