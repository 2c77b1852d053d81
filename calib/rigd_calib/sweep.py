"""What was seen while the board was shown: the input of a solve and of a check."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rigd_calib import Array
from rigd_calib.model import Arm
from rigd_calib.snapshot import Snapshot

Detection = tuple[int, Sequence[Sequence[float]]]  # `time_ns`, and each corner's id, x and y.


@dataclass(frozen=True)
class Footage:
    """One camera's part of a sweep: the board's corners in each frame that showed it."""

    size: tuple[int, int]  # Width and height.
    detections: Sequence[Detection]
    serial: str | None = None
    snapshots: Sequence[Snapshot] = ()  # The last few of a live sweep.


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

    cameras: Mapping[str, Footage]
    arms: Mapping[str, JointTrack] = field(default_factory=dict)
    flanges: Mapping[str, FlangeTrack] = field(default_factory=dict)  # Also by arm.

    def track_of(self, name: str, arm: Arm) -> ArmTrack | None:
        return self.arms.get(name) if arm.kinematics else self.flanges.get(name)
