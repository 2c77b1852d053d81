"""The items that devices deliver. The station clock is CLOCK_MONOTONIC, in nanoseconds."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

PixelFormat = Literal[
    "rgb",  # (height, width, 3) uint8
    "bgr",  # (height, width, 3) uint8
    "yuyv",  # (height, width, 2) uint8
    "nv12",  # (height * 3 / 2, width) uint8
    "i420",  # (height * 3 / 2, width) uint8
    "mjpeg",  # (bytes,) uint8
    "z16",  # (height, width) uint16 depth
]

# Counters of a Trouble that the worker acts on.
LIGHT_CHANGED = "light_changed"  # Between shifts the camera is reopened, to lock its exposure anew.
TWO_PUBLISHERS = "two_publishers"  # It repeats every second while a stream has two publishers.


@dataclass(frozen=True, slots=True)
class Stamp:
    """A sample's raw times and counter. Nothing is unwrapped, and no latency is removed."""

    host_ns: int  # Arrival, on the station clock.
    seq: int
    device_ns: int | None = None
    station_ns: int | None = None  # Given exactly when the stream's clock source is "driver".
    station_error_ns: int = 0  # How far `station_ns` may be off, where the driver knows.
    request_ns: int | None = None  # When a polled read was asked for, on the station clock.
    exposure_ns: int | None = None
    to_event_ns: int = 0  # From the stamped instant to mid-exposure.
    after_seam: bool = False  # The world jumped before this sample, as when a replay loops.


@dataclass(frozen=True, slots=True)
class Frame:
    """One picture of a camera or depth stream."""

    stream: str
    stamp: Stamp
    pixels: NDArray[Any]  # Owned by the frame: never a view of an SDK's buffer.
    pixel_format: PixelFormat


@dataclass(frozen=True, slots=True)
class Reading:
    """One row of a joint or signal stream. `values` are positions for joints."""

    stream: str
    stamp: Stamp
    values: NDArray[np.float64]
    velocity: NDArray[np.float64] | None = None
    effort: NDArray[np.float64] | None = None


@dataclass(frozen=True, slots=True)
class Trouble:
    """Something that the device survived, such as a retry or a damaged packet. It is counted."""

    stream: str | None
    counter: str  # A short, fixed name such as "retries".
    message: str


Sample = Frame | Reading
