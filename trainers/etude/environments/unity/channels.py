"""The side channels: parameters and engine settings go to Unity, and statistics come from it."""

import struct
from collections.abc import Iterator, Mapping
from typing import Any
from uuid import UUID

from etude.core.seeding import reset_seed
from etude.core.statistics import Stat
from etude.environments.unity.errors import Malformed
from etude.errors import SettingsError
from etude.settings.engine import EngineSettings
from etude.settings.samplers import Gaussian, MultiRangeUniform, Uniform

_PARAMETERS = UUID("534c891e-810f-11ea-a9d0-822485860400").bytes_le
_ENGINE = UUID("e951342c-4f7e-11ea-b238-784f4387d1f7").bytes_le
_STATS = UUID("a1d8f7b7-cec8-50f9-b78b-d3e165a78520").bytes_le
_FRAME = struct.Struct("<16sI")
_AGGREGATIONS = {1: "latest", 2: "sum"}  # a histogram is reported by its mean


def engine_frames(engine: EngineSettings) -> bytes:
    payloads = (
        struct.pack("<iii", 0, engine.width, engine.height),
        struct.pack("<ii", 1, engine.quality_level),
        struct.pack("<if", 2, engine.time_scale),
        struct.pack("<ii", 3, engine.target_frame_rate),
        struct.pack("<ii", 4, engine.capture_frame_rate),
    )
    return b"".join(_frame(_ENGINE, payload) for payload in payloads)


def parameter_frames(parameters: Mapping[str, Any], seed: int, player: int) -> bytes:
    """Each value is a number, or a sampler that Unity knows. `seed` is the player's, with this number."""
    frames = []
    for key, value in parameters.items():
        try:
            payload = struct.pack("<i", len(key)) + key.encode("ascii") + _value(key, value, seed, player)
        except (OverflowError, struct.error):
            raise SettingsError(f"The parameter {key!r} is too large for Unity's floats: {value}.") from None
        frames.append(_frame(_PARAMETERS, payload))
    return b"".join(frames)


def stats_in(frames: bytes) -> Iterator[Stat]:
    """Other channels are the game's own business."""
    start = 0
    try:
        while start < len(frames):
            channel, size = _FRAME.unpack_from(frames, start)
            (payload,) = struct.unpack_from(f"{size}s", frames, start + _FRAME.size)
            start += _FRAME.size + size
            if channel == _STATS:
                (length,) = struct.unpack_from("<I", payload)
                name, value, kind = struct.unpack_from(f"<{length}sfi", payload, 4)
                yield Stat(name.decode(errors="replace"), value, _AGGREGATIONS.get(kind, "mean"))
    except struct.error:
        raise Malformed("a side-channel message that is cut short") from None


def _frame(channel: bytes, payload: bytes) -> bytes:
    return _FRAME.pack(channel, len(payload)) + payload


def _value(key: str, value: Any, seed: int, player: int) -> bytes:
    match value:
        case Uniform():
            sampler = struct.pack("<iff", 0, value.min_value, value.max_value)
        case Gaussian():
            sampler = struct.pack("<iff", 1, value.mean, value.st_dev)
        case MultiRangeUniform():
            ends = [end for interval in value.intervals for end in interval]
            sampler = struct.pack(f"<ii{len(ends)}f", 2, len(ends), *ends)
        case _:
            return struct.pack("<if", 0, value)
    own = reset_seed(seed, f"parameter/{key}", 0, 0) if value.seed == -1 else (value.seed + player) % 2**31
    return struct.pack("<ii", 1, own) + sampler
