"""TensorBoard's file format: TFRecords that each hold an `Event` in protobuf's encoding.

The libraries' writers pick the file's name, rewrite tags and hide write errors in a thread. Importing one
also imports any cloud storage client that is installed, which takes half a second.
"""

import struct
from array import array
from collections.abc import Iterable
from typing import BinaryIO

_LONGEST_HEADING = 64  # bytes, of a record that opens a file

# Each field begins with its number and its type.
_WALL_TIME, _STEP, _SUMMARY = b"\x09", b"\x10", b"\x2a"  # of an Event
_VALUE = b"\x0a"  # of a Summary
_TAG, _SIMPLE_VALUE = b"\x0a", b"\x15"  # of a Value
_FILE_VERSION = b"\x1a\x0dbrain.Event:2"
_SESSION_START = b"\x3a\x02\x08\x01"


def heading(wall_time: float, step: int) -> bytes:
    """The start of a file. Readers forget what they hold from `step` on."""
    return _event(wall_time, 0, _FILE_VERSION) + _event(wall_time, step, _SESSION_START)


def end_of_heading(file: BinaryIO) -> int:
    """Where the first scalars begin; 0 if the file's start is damaged."""
    end = 0
    while len(frame := file.read(12)) == 12:
        (length,) = struct.unpack("<Q4x", frame)
        data = file.read(min(length, _LONGEST_HEADING))
        if not (data.endswith((_FILE_VERSION, _SESSION_START)) and holds_at(file, end, _record(data))):
            break
        end = file.tell()
    return end


def holds_at(file: BinaryIO, offset: int, data: bytes) -> bool:
    file.seek(offset)
    return file.read(len(data)) == data


def scalars(wall_time: float, step: int, tagged: Iterable[tuple[str, float]]) -> bytes:
    """One record. A number that is too large for 32 bits becomes infinite."""
    values = (
        _sized(_TAG, tag.encode()) + _SIMPLE_VALUE + struct.pack("<f", *array("f", [number]))
        for tag, number in tagged
    )
    return _event(wall_time, step, _sized(_SUMMARY, b"".join(_sized(_VALUE, it) for it in values)))


def _event(wall_time: float, step: int, content: bytes) -> bytes:
    when = _WALL_TIME + struct.pack("<d", wall_time) if wall_time else b""
    return _record(when + (_STEP + _varint(step % 2**64) if step else b"") + content)


def _sized(field: bytes, data: bytes) -> bytes:
    return field + _varint(len(data)) + data if data else b""


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def _record(data: bytes) -> bytes:
    """The length, then the data, each followed by its checksum."""
    return b"".join(part + _checksum(part) for part in (struct.pack("<Q", len(data)), data))


def _remainder(byte: int) -> int:
    for _ in range(8):
        byte = (byte >> 1) ^ (0x82F63B78 if byte & 1 else 0)
    return byte


_REMAINDERS = [_remainder(byte) for byte in range(256)]


def _checksum(data: bytes) -> bytes:
    """CRC-32C, masked as TFRecord has it."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _REMAINDERS[(crc ^ byte) & 0xFF] ^ (crc >> 8)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
