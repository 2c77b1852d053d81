"""The descriptions that devices give of their streams. Every episode stores them."""

import math
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, JsonValue, StringConstraints, TypeAdapter

MAX_CHANNELS = 1024
NAME_PATTERN = r"^[a-z][a-z0-9_]*$"
Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN, max_length=64)]
Role = Literal["leader", "command", "state"]
ROLES: tuple[Role, ...] = get_args(Role)
Matrix = tuple[tuple[float, ...], ...]

ClockSource = Literal[
    "device",  # `device_ns` is on the device's own clock, which rigd maps.
    "driver",  # The kernel, the SDK or the publisher gives `station_ns`.
    "round_trip",  # Only `request_ns` and `host_ns` bracket the read.
    "arrival",  # Only `host_ns`.
]
SeqSource = Literal[
    "device",  # Every loss leaves a gap.
    "driver",  # Losses on the host leave a gap.
    "host",  # Counted on arrival, so no loss leaves a gap.
]


class Description(BaseModel):
    """A frozen model that ignores keys from a later version."""

    model_config = ConfigDict(frozen=True, extra="ignore")


class Hardware(Description):
    """The device behind a stream."""

    model: str = ""
    serial: str | None = None
    firmware: str | None = None
    # A change here ends the shift check, so nothing that varies between two opens belongs in it.
    settings: dict[str, JsonValue] = {}


class Intrinsics(Description):
    """A lens, in OpenCV's conventions."""

    model: Literal["pinhole", "fisheye"] = "pinhole"
    matrix: Matrix
    distortion: tuple[float, ...] = ()


class Gripper(Description):
    """A gripper channel's values when it is fully open and fully closed."""

    open: float
    closed: float


class _Stream(Description):
    name: Name  # Unique in a station, across all kinds.
    rate_hz: float | None = None  # As declared.
    clock_source: ClockSource = "arrival"
    clock_wrap_ns: int | None = None
    seq_source: SeqSource = "host"
    seq_wrap: int | None = None
    hardware: Hardware = Hardware()
    warnings: tuple[str, ...] = ()  # Sentences for the owner, each with its fix.


class CameraStream(_Stream):
    """Describes a stream of colour pictures."""

    kind: Literal["camera"] = "camera"
    width: int
    height: int
    intrinsics: Intrinsics | None = None
    sync: Literal["master", "slave"] | None = None  # Its end of a sync wire.


class DepthStream(_Stream):
    """Describes a stream of depth pictures, whose counts are `scale_m` each."""

    kind: Literal["depth"] = "depth"
    camera: Name
    width: int
    height: int
    scale_m: float
    intrinsics: Intrinsics | None = None
    camera_from_depth: Matrix | None = None


class _Channels(_Stream):
    names: tuple[str, ...]
    units: tuple[str, ...]  # One for each name.
    loop: dict[str, JsonValue] = {}  # The control loop's filters, clamps and version.


class JointStream(_Channels):
    """Describes the joints of one arm in one role: its leader's, its command or its state."""

    kind: Literal["joints"] = "joints"
    role: Role
    arm: Name
    convention: Literal["absolute", "delta", "velocity"] = "absolute"
    grippers: dict[str, Gripper] = {}
    limits: dict[str, tuple[float, float]] = {}


class SignalStream(_Channels):
    """Describes any other channels, such as forces or a tool's pose."""

    kind: Literal["signal"] = "signal"
    role: Role | None = None
    arm: Name | None = None
    frame: str | None = None
    rotation: str | None = None


Stream = CameraStream | DepthStream | JointStream | SignalStream
STREAM: TypeAdapter[Stream] = TypeAdapter(Annotated[Stream, Field(discriminator="kind")])


def check_channels(stream: JointStream | SignalStream) -> None:
    """Raises ValueError if a description from outside rigd contradicts itself."""
    if not 0 < len(set(stream.names)) == len(stream.names) <= MAX_CHANNELS:
        raise ValueError(f"'names' must hold 1 to {MAX_CHANNELS} different names")
    if len(stream.units) != len(stream.names):
        raise ValueError("'units' must hold one unit for each name")
    if stream.rate_hz is not None and not 0 < stream.rate_hz < math.inf:
        raise ValueError("'rate_hz' must be a positive number")
    if isinstance(stream, SignalStream):
        return
    ends = [(name, (ends.open, ends.closed)) for name, ends in stream.grippers.items()]
    for name, pair in (*ends, *stream.limits.items()):
        if name not in stream.names:
            raise ValueError(f"the gripper or limit '{name}' is not in 'names'")
        if not all(map(math.isfinite, pair)):
            raise ValueError(f"the gripper or limit '{name}' must have finite ends")
