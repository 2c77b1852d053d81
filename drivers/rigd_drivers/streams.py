"""What a stream says about itself. These descriptions are stored in every episode."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, StringConstraints, TypeAdapter

NAME_PATTERN = r"^[a-z][a-z0-9_]*$"
Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN, max_length=64)]
Role = Literal["leader", "command", "state"]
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
    model_config = ConfigDict(frozen=True, extra="ignore")


class Hardware(Description):
    model: str = ""
    serial: str | None = None
    firmware: str | None = None
    # A change here ends the shift check, so nothing that varies between two opens belongs in it.
    settings: dict[str, JsonValue] = {}


class Intrinsics(Description):
    """In OpenCV's conventions."""

    model: Literal["pinhole", "fisheye"] = "pinhole"
    matrix: Matrix
    distortion: tuple[float, ...] = ()


class Gripper(Description):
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
    kind: Literal["camera"] = "camera"
    width: int
    height: int
    intrinsics: Intrinsics | None = None
    sync: Literal["master", "slave"] | None = None  # Its end of a sync wire.


class DepthStream(_Stream):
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
    kind: Literal["joints"] = "joints"
    role: Role
    arm: Name
    convention: Literal["absolute", "delta", "velocity"] = "absolute"
    grippers: dict[str, Gripper] = {}
    limits: dict[str, tuple[float, float]] = {}


class SignalStream(_Channels):
    kind: Literal["signal"] = "signal"
    role: Role | None = None
    arm: Name | None = None
    frame: str | None = None
    rotation: str | None = None


Stream = CameraStream | DepthStream | JointStream | SignalStream
STREAM: TypeAdapter[Stream] = TypeAdapter(Annotated[Stream, Field(discriminator="kind")])
