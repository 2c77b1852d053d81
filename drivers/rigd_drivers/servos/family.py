"""The protocol and registers of one maker's servos, in the form that the driver uses."""

import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

BROADCAST_ID = 0xFE
SYNC_READ = 0x82
SYNC_WRITE = 0x83


@dataclass(frozen=True)
class Register:
    """A number at an address of a servo's control table."""

    name: str
    address: int
    size: int
    signed: bool = False  # In two's complement.
    sign_bit: int | None = None  # In sign and magnitude.

    def decode(self, data: bytes) -> int:
        value = int.from_bytes(data, "little", signed=self.signed)
        if self.sign_bit is None:
            return value
        magnitude = value & ((1 << self.sign_bit) - 1)
        return -magnitude if value >> self.sign_bit & 1 else magnitude

    def encode(self, value: int) -> bytes:
        if self.sign_bit is not None:
            if abs(value) >> self.sign_bit:
                raise OverflowError(f"{value} does not fit the {self.name}")
            value = abs(value) | (value < 0) << self.sign_bit
        return value.to_bytes(self.size, "little", signed=self.signed)


class Reply(NamedTuple):
    servo_id: int
    flags: int
    data: bytes


class Packet(NamedTuple):
    end: int
    reply: Reply | None  # None for a request, which some adapters echo.


class ServoModel(NamedTuple):
    name: str
    effort_unit: Literal["A", "fraction"]  # Motor current, or the share of the largest load.
    effort_per_count: float


@dataclass(frozen=True)
class Family:
    """One maker's packets and registers."""

    name: str
    models: Mapping[int, ServoModel]
    baud_codes: Mapping[int, int]  # The likeliest rate comes first.
    reply_overhead_bytes: int
    rad_s_per_count: float

    broadcast: Callable[[bytes], bytes]  # Makes a packet for every servo of an instruction.
    sync_layout: struct.Struct  # Of a sync instruction's code, address and size.
    header: bytes  # Of a packet.
    packet_at: Callable[[bytes, int], Packet | None]
    explain_flags: Callable[[int], str]

    model: Register
    firmware: tuple[Register, ...]
    servo_id: Register
    baud: Register
    return_delay: Register
    mode: Register
    homing_offset: Register
    range_min: Register
    range_max: Register
    torque: Register
    goal: Register
    position: Register
    velocity: Register
    effort: Register
    tick: Register | None = None
    drive_mode: Register | None = None
    shadow_id: Register | None = None
    lock: Register | None = None  # While set, settings last only until the power goes.

    def sync_read(self, ids: Sequence[int], address: int, size: int) -> bytes:
        return self.broadcast(self.sync_layout.pack(SYNC_READ, address, size) + bytes(ids))

    def sync_write(self, address: int, data_by_id: Mapping[int, bytes]) -> bytes:
        (size,) = {len(data) for data in data_by_id.values()}
        rows = b"".join(bytes([servo_id]) + data for servo_id, data in data_by_id.items())
        return self.broadcast(self.sync_layout.pack(SYNC_WRITE, address, size) + rows)

    def scan(self, data: bytes) -> tuple[list[Reply], int]:
        """Every sound reply in `data`, even after a damaged one, and the count of stray bytes."""
        replies, stray_bytes = [], len(data)
        start = data.find(self.header)
        while start >= 0:
            if packet := self.packet_at(data, start):
                stray_bytes -= packet.end - start
                if packet.reply:
                    replies.append(packet.reply)
            start = data.find(self.header, packet.end if packet else start + 1)
        return replies, stray_bytes
