"""The part of linux/videodev2.h that capturing needs, for 64-bit Linux."""

from ctypes import Structure, c_char, c_int32, c_int64, c_uint32, c_uint64, sizeof
from enum import IntEnum
from typing import Literal

VIDEO_CAPTURE = 1
MEMORY_MMAP = 1
DISCRETE = 1
CAP_VIDEO_CAPTURE = 0x1
CAP_STREAMING = 0x0400_0000
CAP_IO_MC = 0x2000_0000
FLAG_ERROR = 0x40
FLAG_TIMESTAMP_MONOTONIC = 0x2000
FLAG_START_OF_EXPOSURE = 0x1_0000
CONTROL_DISABLED = 0x1
EXPOSURE_MANUAL = 1
EXPOSURE_AUTOMATIC = (3, 0)  # Aperture priority, which is all that most webcams have; full.
EXPOSURE_STEP_NS = 100_000
SEQUENCE_WRAP = 2**32
FOURCC: dict[Literal["mjpeg", "yuyv"], int] = {
    "mjpeg": int.from_bytes(b"MJPG", "little"),
    "yuyv": int.from_bytes(b"YUYV", "little"),
}


class Cid(IntEnum):
    AUTO_WHITE_BALANCE = 0x98090C
    AUTOGAIN = 0x980912
    GAIN = 0x980913
    WHITE_BALANCE_TEMPERATURE = 0x98091A
    EXPOSURE_AUTO = 0x9A0901
    EXPOSURE_ABSOLUTE = 0x9A0902
    EXPOSURE_AUTO_PRIORITY = 0x9A0903
    FOCUS_ABSOLUTE = 0x9A090A
    FOCUS_AUTO = 0x9A090C


def _words(*names: str) -> list[tuple[str, type[c_uint32]]]:
    return [(name, c_uint32) for name in names]


class Capability(Structure):
    _fields_ = (
        ("driver", c_char * 16),
        ("card", c_char * 32),
        ("bus_info", c_char * 32),
        *_words("version", "capabilities", "device_caps"),
        ("reserved", c_uint32 * 3),
    )


class Format(Structure):
    _fields_ = (
        ("type", c_uint32),
        ("padding", c_uint32),
        *_words("width", "height", "pixelformat", "field", "bytesperline", "sizeimage"),
        ("rest", c_uint32 * 44),
    )


class StreamParm(Structure):
    _fields_ = (
        *_words("type", "capability", "capturemode", "numerator", "denominator"),
        ("rest", c_uint32 * 46),
    )


class FrameSize(Structure):
    _fields_ = (*_words("index", "pixel_format", "type", "width", "height"), ("rest", c_uint32 * 6))


class FrameInterval(Structure):
    _fields_ = (
        *_words("index", "pixel_format", "width", "height", "type", "numerator", "denominator"),
        ("rest", c_uint32 * 6),
    )


class RequestBuffers(Structure):
    _fields_ = (*_words("count", "type", "memory"), ("rest", c_uint32 * 2))


class Buffer(Structure):
    _fields_ = (
        *_words("index", "type", "bytesused", "flags", "field"),
        ("seconds", c_int64),
        ("microseconds", c_int64),
        ("timecode", c_uint32 * 4),
        *_words("sequence", "memory"),
        ("offset", c_uint64),
        *_words("length", "reserved", "request_fd"),
    )


class QueryControl(Structure):
    _fields_ = (
        *_words("id", "type"),
        ("name", c_char * 32),
        ("minimum", c_int32),
        ("maximum", c_int32),
        ("step", c_int32),
        ("default_value", c_int32),
        ("flags", c_uint32),
        ("reserved", c_uint32 * 2),
    )


class Control(Structure):
    _fields_ = (("id", c_uint32), ("value", c_int32))


def _request(direction: int, number: int, size: int) -> int:
    return direction << 30 | size << 16 | ord("V") << 8 | number


_WRITE, _READ, _BOTH = 1, 2, 3
QUERYCAP = _request(_READ, 0, sizeof(Capability))
S_FMT = _request(_BOTH, 5, sizeof(Format))
REQBUFS = _request(_BOTH, 8, sizeof(RequestBuffers))
QUERYBUF = _request(_BOTH, 9, sizeof(Buffer))
QBUF = _request(_BOTH, 15, sizeof(Buffer))
DQBUF = _request(_BOTH, 17, sizeof(Buffer))
STREAMON = _request(_WRITE, 18, sizeof(c_int32))
S_PARM = _request(_BOTH, 22, sizeof(StreamParm))
G_CTRL = _request(_BOTH, 27, sizeof(Control))
S_CTRL = _request(_BOTH, 28, sizeof(Control))
QUERYCTRL = _request(_BOTH, 36, sizeof(QueryControl))
ENUM_FRAMESIZES = _request(_BOTH, 74, sizeof(FrameSize))
ENUM_FRAMEINTERVALS = _request(_BOTH, 75, sizeof(FrameInterval))
