"""The record that tells rigd about one driver. docs/plugins.md shows how to write one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from pydantic import JsonValue

from rigd_drivers.device import CameraSettings, Device, DeviceSettings, Site
from rigd_drivers.streams import Stream

DeviceKind = Literal["camera", "arm", "signal"]
Level = Literal["ok", "warning", "problem"]  # A problem would keep episodes from being saved.


@dataclass(frozen=True)
class FoundDevice:
    """A device that is plugged in, whether or not a station file names it."""

    kind: DeviceKind
    title: str  # What a person knows it by, such as its model and serial number.
    table: dict[str, JsonValue]  # The keys that `rigd init` writes for it, other than `driver`.
    hints: tuple[str, ...] = ()  # Further lines for that table, which are written as comments.
    is_built_in: bool = False  # Such as a laptop's camera, which is left out by default.


@dataclass(frozen=True)
class Diagnosis:
    """A line of `rigd doctor` about one device."""

    level: Level
    message: str  # Unless all is well, it ends with the fix.
    topic: str = "device"


@dataclass(frozen=True)
class Driver:
    """How to configure, open, find and check the devices that have `driver = NAME`.

    Reading the station file imports the record's module, so its functions import any SDK.
    """

    name: str
    open: Callable[[str, Any, Site], Device]  # Given the device's name and its settings.
    _: KW_ONLY
    camera: type[CameraSettings] | None = None  # The keys of a `[cameras.NAME]` table.
    arm: type[DeviceSettings] | None = None  # Of `[arms.NAME]`.
    signal: type[DeviceSettings] | None = None  # Of `[signals.NAME]`.
    discover: Callable[[], Iterable[FoundDevice]] | None = None
    # Given the settings, and the streams that the device described. It has been closed again.
    diagnose: Callable[[Any, Sequence[Stream]], Iterable[Diagnosis]] | None = None
    packages: tuple[str, ...] = ()  # Those whose versions an episode records.
    has_coarse_stamps: bool = False  # `rigd init` then chooses the webcam preset.
    is_pushed: bool = False  # Another program sends the samples, so silence is no reason to reopen.
    is_simulated: bool = False  # It shows the simulated world, whose operator rigd then plays.
    takes_faults: bool = False  # It obeys the timing faults of `rigd sim`.

    def __post_init__(self) -> None:
        if self.name != self.name.strip().lower():
            raise ValueError(f"write the driver's name '{self.name}' in lower case")
        bases = {"camera": CameraSettings, "arm": DeviceSettings, "signal": DeviceSettings}
        for kind, base in bases.items():
            if not issubclass(getattr(self, kind) or base, base):
                raise TypeError(f"`{kind}` takes a subclass of rigd.{base.__name__}")
        if isinstance(self.packages, str):
            raise TypeError("`packages` takes a tuple of names")

    def settings_of(self, kind: DeviceKind) -> type[DeviceSettings] | None:
        return {"camera": self.camera, "arm": self.arm, "signal": self.signal}[kind]
