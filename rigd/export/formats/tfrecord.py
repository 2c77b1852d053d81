"""Writes a `tf.train.Example` in a TFRecord file, without TensorFlow."""

import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import google_crc32c
from numpy.typing import NDArray

from rigd.errors import RigdError

BYTES_LIST, FLOAT_LIST, INT64_LIST = 1, 2, 3  # The fields of a `Feature`.
LENGTH_DELIMITED = 2
CRC_MASK = 0xA282EAD8
LARGEST_BYTES = 2**31 - 1  # Protocol Buffers' limit.

Values = Sequence[bytes] | NDArray[Any]
Parts = list[bytes]  # Of a message. Joining them at each level would copy every picture.


def write_example(path: Path, features: Mapping[str, Values]) -> None:
    entries = [
        part
        for key, values in features.items()
        for part in _field(1, _field(1, [key.encode()]) + _field(2, _feature(values)))
    ]
    example = _field(1, entries)
    size = sum(map(len, example))
    if size > LARGEST_BYTES:
        raise RigdError(
            "It is over 2 GB, the most that RLDS holds. Use --no-depth, --fps or --split-at."
        )
    length = struct.pack("<Q", size)
    with path.open("wb") as file:
        file.writelines([length, _checksum([length]), *example, _checksum(example)])


def _feature(values: Values) -> Parts:
    if isinstance(values, Sequence):
        return _field(BYTES_LIST, [part for each in values for part in _field(1, [each])])
    if values.dtype.kind == "f":
        return _field(FLOAT_LIST, _field(1, [values.astype("<f4").tobytes()]))
    packed = b"".join(_varint(int(each) % 2**64) for each in values.ravel().tolist())
    return _field(INT64_LIST, _field(1, [packed]))


def _field(number: int, parts: Parts) -> Parts:
    return [_varint(number << 3 | LENGTH_DELIMITED) + _varint(sum(map(len, parts))), *parts]


def _varint(number: int) -> bytes:
    groups = bytearray()
    while number > 0x7F:
        groups.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*groups, number])


def _checksum(parts: Parts) -> bytes:
    crc = 0
    for part in parts:
        crc = google_crc32c.extend(crc, part)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + CRC_MASK) % 2**32)
