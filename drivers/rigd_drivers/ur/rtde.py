"""Encodes and decodes the packets that a reader of RTDE version 2 needs. It does no I/O."""

import struct
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

PROTOCOL_VERSION = 2
REQUEST_PROTOCOL, GET_VERSION, SET_UP_OUTPUTS, START, DATA, TEXT = b"VvOSUM"
ACCEPTED = b"\x01"
HEADER = struct.Struct(">HB")  # The size, header included, and the type.
MAX_PACKET_BYTES = 1024  # Far above the largest that a reader of our outputs is sent.
MAX_UPTIME_S = 1e9

JOINT_COUNT = 6
VECTORS = ("actual_q", "actual_qd", "actual_current", "target_q")
OUTPUTS = {"timestamp": "DOUBLE"} | dict.fromkeys(VECTORS, "VECTOR6D")
DATA_BYTES = 1 + 8 * (1 + JOINT_COUNT * len(VECTORS))

FIRST_E_SERIES_MAJOR = 5
CB3_RATE_HZ, E_SERIES_RATE_HZ = 125, 500


class RtdeError(Exception):
    """The controller broke the protocol. The message completes "The controller ...".

    The connection must be made again, since TCP has no boundary to resume at.
    """


@dataclass(frozen=True)
class Packet:
    type: int
    payload: bytes = b""

    def encode(self) -> bytes:
        return HEADER.pack(HEADER.size + len(self.payload), self.type) + self.payload


@dataclass(frozen=True)
class Outputs:
    uptime_ns: int
    position: NDArray[np.float64]
    velocity: NDArray[np.float64]
    current: NDArray[np.float64]
    target: NDArray[np.float64]


class Splitter:
    """Cuts a byte stream into packets, however TCP has divided it."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def take(self) -> Packet | None:
        if len(self._buffer) < HEADER.size:
            return None
        size, kind = HEADER.unpack_from(self._buffer)
        if not HEADER.size <= size <= MAX_PACKET_BYTES:
            raise RtdeError("sent bytes that are not RTDE")
        if len(self._buffer) < size:
            return None
        packet = Packet(kind, bytes(self._buffer[HEADER.size : size]))
        del self._buffer[:size]
        return packet


PROTOCOL_REQUEST = Packet(REQUEST_PROTOCOL, struct.pack(">H", PROTOCOL_VERSION))


def outputs_request(rate_hz: int) -> Packet:
    return Packet(SET_UP_OUTPUTS, struct.pack(">d", rate_hz) + ",".join(OUTPUTS).encode())


def parse_version(payload: bytes) -> tuple[int, ...]:
    try:
        return struct.unpack(">4I", payload)
    except struct.error:
        raise RtdeError("sent a damaged version") from None


def full_rate_hz(version: tuple[int, ...]) -> int:
    return E_SERIES_RATE_HZ if version[0] >= FIRST_E_SERIES_MAJOR else CB3_RATE_HZ


def parse_recipe(payload: bytes) -> int:
    """The number that will lead each data packet."""
    types = payload[1:].decode("ascii", errors="replace").split(",")
    if len(types) != len(OUTPUTS):
        raise RtdeError("sent a damaged list of outputs")
    missing = [name for name, got in zip(OUTPUTS, types, strict=True) if got != OUTPUTS[name]]
    if missing:
        raise RtdeError(f"does not offer {', '.join(missing)}")
    return payload[0]


def parse_outputs(packet: Packet, recipe: int) -> Outputs:
    if packet.type != DATA or len(packet.payload) != DATA_BYTES or packet.payload[0] != recipe:
        raise RtdeError("sent a packet that was not asked for")
    numbers = np.frombuffer(packet.payload, ">f8", offset=1).astype(np.float64)
    if not 0 <= numbers[0] < MAX_UPTIME_S:
        raise RtdeError("sent an impossible time")
    return Outputs(round(numbers[0] * 1e9), *numbers[1:].reshape(len(VECTORS), JOINT_COUNT))


def parse_text(payload: bytes) -> str:
    """The first of a text packet's parts, which is the message."""
    text = payload[1 : 1 + payload[0]].decode(errors="replace") if payload else ""
    return "".join(character if character.isprintable() else " " for character in text)
