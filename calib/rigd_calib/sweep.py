"""What was seen while the board was shown: the input of a solve and of a check."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rigd_calib.geometry import Array

Detection = tuple[int, Sequence[Sequence[float]]]  # `time_ns`, and each corner's id, x and y.


@dataclass(frozen=True)
class Footage:
    size: tuple[int, int]  # Width and height.
    detections: Sequence[Detection]
    serial: str | None = None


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
    """All times are on one clock, with the cameras' latencies already subtracted."""

    cameras: Mapping[str, Footage]
    arms: Mapping[str, ArmTrack] = field(default_factory=dict)
