"""What was seen while the board was shown: the input of a solve and of a check."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from rigd_calib import Array
from rigd_calib.model import Arm

LARGEST_SIDE_PX = 1280  # Of a `SweepPicture`.
JPEG_QUALITY = 90

Detection = tuple[int, Sequence[Sequence[float]]]  # `time_ns`, and each corner's id, x and y.


@dataclass(frozen=True, eq=False)
class SweepPicture:
    """A whole picture from a live sweep. It shows the background, and why a board is not found."""

    jpeg: bytes
    corners: Sequence[Sequence[float]]  # In pixels of the full picture.

    def grey(self) -> Array:
        return np.asarray(cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_GRAYSCALE))


def sweep_jpeg(grey: Array) -> bytes:
    return cv2.imencode(".jpg", shrunk(grey), [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()


def shrunk(grey: Array) -> Array:
    scale = min(1, LARGEST_SIDE_PX / max(grey.shape))
    return cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


@dataclass(frozen=True)
class CameraSweep:
    """One camera's part of a sweep: the board's corners in each frame that showed it."""

    size: tuple[int, int]  # Width and height.
    detections: Sequence[Detection]
    serial: str | None = None
    snapshots: Sequence[SweepPicture] = ()  # The last few of a live sweep.


@dataclass(frozen=True)
class JointTrack:
    time_ns: Array
    position: Array  # A row for each time, a column for each name.
    names: Sequence[str]
    units: Sequence[str]


@dataclass(frozen=True)
class FlangeTrack:
    time_ns: Array
    base_from_flange: Array


ArmTrack = JointTrack | FlangeTrack


@dataclass(frozen=True)
class Sweep:
    """What the cameras and arms reported while the board was shown.

    All times are on one clock, with the cameras' latencies already subtracted.
    """

    cameras: Mapping[str, CameraSweep]
    arms: Mapping[str, JointTrack] = field(default_factory=dict)
    flanges: Mapping[str, FlangeTrack] = field(default_factory=dict)  # Also by arm.

    def track_of(self, name: str, arm: Arm) -> ArmTrack | None:
        return self.arms.get(name) if arm.kinematics else self.flanges.get(name)
