"""What a driver gives: an open device, and the model of its table in the station file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Protocol, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator

from rigd_drivers.samples import Sample, Trouble
from rigd_drivers.streams import Name, Stream

Item = Stream | Sample | Trouble
# An arm's `model` key: a shipped name, FILE.urdf[:LINK] or "none". While it is not given, it is
# left out of the configuration, which so keeps its hash.
ModelName = Annotated[
    str | None, Field(pattern=r"^[^\x00]+$", exclude_if=lambda name: name is None)
]


class DeviceError(Exception):
    """The device cannot be opened, or is lost. The message names the cause and the fix."""


class Device(Protocol):
    """An open camera, arm or sensor. One thread opens, reads and closes it."""

    def read(self, timeout_s: float) -> Sequence[Item]:
        """Wait for items, and return none on a time-out. Raise DeviceError once the device is lost.

        A stream's description comes before its first sample, and again whenever it changes or
        its source starts anew.
        """

    def close(self) -> None:
        """Release the device. Safe after a DeviceError, and a second time."""


@dataclass(frozen=True)
class Site:
    """The folders and the seed that a device is given by its station."""

    config_dir: Path  # Relative paths in settings start here.
    run_dir: Path  # Emptied at each start of the daemon, and shared by its processes.
    seed: int = 0  # Of the simulated world.


class Settings(BaseModel):
    """A table of the station file."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, str_strip_whitespace=True
    )

    @model_validator(mode="before")
    @classmethod
    def _true_is_not_one(cls, table: object) -> object:
        for key, value in table.items() if isinstance(table, dict) else ():
            kind = cls.model_fields[key].annotation if key in cls.model_fields else None
            kinds = {kind, *get_args(kind)}
            if isinstance(value, bool) and bool not in kinds and kinds & {int, float}:
                raise ValueError(f"`{key}` takes a number, not {str(value).lower()}.")
        return table


class DeviceSettings(Settings):
    """A device's table. Each field of a subclass is a key of it."""

    driver: str

    def streams(self, name: str) -> tuple[str, ...]:
        """The streams that every episode must have from the device of this name."""
        return (name,)


class ArmSettings(DeviceSettings):
    """An `[arms.NAME]` table, by default of an arm that gives only the stream NAME_state."""

    model: ModelName = None  # A driver that knows its arm gives this a default.

    def streams(self, name: str) -> tuple[str, ...]:
        return (f"{name}_state",)


class CameraSettings(DeviceSettings):
    """A `[cameras.NAME]` table, with the keys of every camera."""

    width: int = Field(640, gt=0, le=16_384, multiple_of=2)
    height: int = Field(480, gt=0, le=16_384, multiple_of=2)
    fps: float = Field(30, gt=0, le=10_000)
    arm: Name | None = None  # The arm that carries it; none for a fixed camera.
    latency_ms: float | None = Field(None, ge=-500, le=1000)  # Declared instead of measured.

    @property
    def size(self) -> tuple[int, int] | None:
        """Its pictures' width and height, or None if the table leaves them to the camera."""
        return self.width, self.height


class DepthCameraSettings(CameraSettings):
    depth: bool = False

    def streams(self, name: str) -> tuple[str, ...]:
        return (name, depth_stream(name)) if self.depth else (name,)


def depth_stream(camera: str) -> str:
    return f"{camera}_depth"
