"""Dynamixel Protocol 2.0, and the control table of the X series."""

import math
import struct
from collections.abc import Mapping

from rigd_drivers.servos.family import BROADCAST_ID, Family, Packet, Register, Reply, ServoModel

HEADER = b"\xff\xff\xfd\x00"
UNSTUFFED, STUFFED = b"\xff\xff\xfd", b"\xff\xff\xfd\xfd"
PREFIX_BYTES = 7  # Header, id and length.
CRC_BYTES = 2
CRC_POLYNOMIAL = 0x8005
STATUS = 0x55
ALERT_FLAG = 0x80
ERRORS = {
    1: "a failed instruction",
    2: "an unknown instruction",
    3: "a damaged request",
    4: "a value out of range",
    5: "a wrong length",
    6: "a value over its limit",
    7: "a forbidden address",
}

TICK_NS = 1_000_000
TICK_WRAP = 32_768
POSITION_MODE, EXTENDED_POSITION_MODE, CURRENT_POSITION_MODE = 3, 4, 5
POSITION_MODE_MAX_OFFSET = 1024  # That mode ignores a larger homing offset.
REVERSE_BIT, SLAVE_BIT = 0b01, 0b10  # Of the drive mode.
MAX_ID = 252  # A shadow id above this is switched off.


def _crc_of_byte(byte: int) -> int:
    value = byte << 8
    for _ in range(8):
        value = (value << 1 ^ (CRC_POLYNOMIAL if value & 0x8000 else 0)) & 0xFFFF
    return value


_CRC_TABLE = tuple(_crc_of_byte(byte) for byte in range(256))


def crc(data: bytes) -> int:
    value = 0
    for byte in data:
        value = (value << 8 & 0xFFFF) ^ _CRC_TABLE[value >> 8 ^ byte]
    return value


def _broadcast(body: bytes) -> bytes:
    body = body.replace(UNSTUFFED, STUFFED)
    packet = HEADER + struct.pack("<BH", BROADCAST_ID, len(body) + CRC_BYTES) + body
    return packet + struct.pack("<H", crc(packet))


def _packet_at(data: bytes, start: int) -> Packet | None:
    body_at = start + PREFIX_BYTES
    if body_at > len(data):
        return None
    servo_id, length = struct.unpack_from("<BH", data, start + len(HEADER))
    end = body_at + length
    if length <= CRC_BYTES or end > len(data):
        return None
    if crc(data[start : end - CRC_BYTES]) != int.from_bytes(data[end - CRC_BYTES : end], "little"):
        return None
    body = data[body_at : end - CRC_BYTES].replace(STUFFED, UNSTUFFED)
    is_reply = body[0] == STATUS and len(body) > 1
    return Packet(end, Reply(servo_id, body[1], body[2:]) if is_reply else None)


def explain_flags(flags: int) -> str:
    code = flags & ~ALERT_FLAG
    causes = [ERRORS.get(code, f"error {code}")] if code else []
    if flags & ALERT_FLAG:
        causes.append("a hardware alert (voltage, heat or overload), which lasts until power-off")
    return " and ".join(causes)


def _measuring_current(amperes_per_count: float, names: Mapping[int, str]) -> dict[int, ServoModel]:
    return {number: ServoModel(name, "A", amperes_per_count) for number, name in names.items()}


MODELS = {
    **_measuring_current(1e-3, {1190: "XL330-M077", 1200: "XL330-M288"}),
    **_measuring_current(1e-3, {1210: "XC330-T181", 1220: "XC330-T288"}),
    **_measuring_current(1e-3, {1230: "XC330-M181", 1240: "XC330-M288"}),
    **_measuring_current(2.69e-3, {1020: "XM430-W350", 1030: "XM430-W210"}),
    **_measuring_current(2.69e-3, {1120: "XM540-W270", 1130: "XM540-W150"}),
    **_measuring_current(2.69e-3, {1000: "XH430-W350", 1010: "XH430-W210"}),
    **_measuring_current(2.69e-3, {1100: "XH540-W270", 1110: "XH540-W150"}),
    1060: ServoModel("XL430-W250", "fraction", 1e-3),
    1070: ServoModel("XC430-W150", "fraction", 1e-3),
    1080: ServoModel("XC430-W240", "fraction", 1e-3),
    1090: ServoModel("2XL430-W250", "fraction", 1e-3),
    1160: ServoModel("2XC430-W250", "fraction", 1e-3),
}

DYNAMIXEL = Family(
    name="dynamixel",
    models=MODELS,
    baud_codes={1_000_000: 3, 57_600: 1, 2_000_000: 4, 3_000_000: 5, 4_000_000: 6, 115_200: 2},
    reply_overhead_bytes=11,
    rad_s_per_count=0.229 * math.tau / 60,
    broadcast=_broadcast,
    sync_layout=struct.Struct("<BHH"),
    header=HEADER,
    packet_at=_packet_at,
    explain_flags=explain_flags,
    model=Register("model", 0, 2),
    firmware=(Register("firmware", 6, 1),),
    servo_id=Register("id", 7, 1),
    baud=Register("baud rate", 8, 1),
    return_delay=Register("return delay", 9, 1),
    drive_mode=Register("drive mode", 10, 1),
    mode=Register("operating mode", 11, 1),
    shadow_id=Register("shadow id", 12, 1),
    homing_offset=Register("homing offset", 20, 4, signed=True),
    range_max=Register("upper limit", 48, 4),
    range_min=Register("lower limit", 52, 4),
    torque=Register("torque switch", 64, 1),
    goal=Register("goal", 116, 4, signed=True),
    tick=Register("tick", 120, 2),
    effort=Register("effort", 126, 2, signed=True),
    velocity=Register("velocity", 128, 4, signed=True),
    position=Register("position", 132, 4, signed=True),
)
