"""Feetech's protocol, and the control table of the STS series."""

import struct

from rigd_drivers.servos.family import BROADCAST_ID, Family, Packet, Register, Reply, ServoModel
from rigd_drivers.units import RAD_PER_COUNT

HEADER = b"\xff\xff"
PREFIX_BYTES = 4  # Header, id and length.
MIN_LENGTH = 2  # Flags and checksum.
FLAGS = {
    1: "a wrong supply voltage",
    2: "an angle sensor fault",
    4: "overheating",
    8: "too much current",
    32: "an overload",
}

POSITION_MODE = 0
MULTI_TURN_BIT = 0x10  # Of the phase.
PHASE = Register("phase", 18, 1)
MAX_TORQUE = Register("torque limit at power-on", 16, 2)
P_GAIN = Register("P gain", 21, 1)
D_GAIN = Register("D gain", 22, 1)
I_GAIN = Register("I gain", 23, 1)
PROTECTION_CURRENT = Register("protection current", 28, 2)
OVERLOAD_TORQUE = Register("overload torque", 36, 1)
ACCELERATION = Register("acceleration", 41, 1)
TORQUE_LIMIT = Register("torque limit", 48, 2)
MAX_ACCELERATION = Register("acceleration limit", 85, 1)


def checksum(data: bytes) -> int:
    return ~sum(data) & 0xFF


def _broadcast(body: bytes) -> bytes:
    packet = bytes([BROADCAST_ID, len(body) + 1]) + body
    return HEADER + packet + bytes([checksum(packet)])


def _packet_at(data: bytes, start: int) -> Packet | None:
    id_at, body_at = start + len(HEADER), start + PREFIX_BYTES
    if body_at > len(data):
        return None
    servo_id, length = data[id_at:body_at]
    end = body_at + length
    plausible = servo_id <= BROADCAST_ID and length >= MIN_LENGTH and end <= len(data)
    if not plausible or checksum(data[id_at : end - 1]) != data[end - 1]:
        return None
    reply = Reply(servo_id, data[body_at], data[body_at + 1 : end - 1])
    return Packet(end, None if servo_id == BROADCAST_ID else reply)


def explain_flags(flags: int) -> str:
    bits = (1 << bit for bit in range(8) if flags >> bit & 1)
    return " and ".join(FLAGS.get(bit, f"error {bit}") for bit in bits)


FEETECH = Family(
    name="feetech",
    models={
        777: ServoModel("STS3215", "fraction", 1e-3),
        2825: ServoModel("STS3250", "fraction", 1e-3),
    },
    baud_codes={1_000_000: 0, 500_000: 1, 115_200: 4},
    reply_overhead_bytes=6,
    rad_s_per_count=RAD_PER_COUNT,
    broadcast=_broadcast,
    sync_layout=struct.Struct("BBB"),
    header=HEADER,
    packet_at=_packet_at,
    explain_flags=explain_flags,
    firmware=(Register("firmware", 0, 1), Register("minor firmware", 1, 1)),
    model=Register("model", 3, 2),
    servo_id=Register("id", 5, 1),
    baud=Register("baud rate", 6, 1),
    return_delay=Register("return delay", 7, 1),
    range_min=Register("lower limit", 9, 2),
    range_max=Register("upper limit", 11, 2),
    homing_offset=Register("homing offset", 31, 2, sign_bit=11),
    mode=Register("operating mode", 33, 1),
    torque=Register("torque switch", 40, 1),
    goal=Register("goal", 42, 2, sign_bit=15),
    lock=Register("lock", 55, 1),
    position=Register("position", 56, 2, sign_bit=15),
    velocity=Register("velocity", 58, 2, sign_bit=15),
    effort=Register("effort", 60, 2, sign_bit=10),
)
