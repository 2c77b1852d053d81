"""The `[cameras.NAME]` tables of physical cameras."""

import os
import re
from ipaddress import IPv4Address
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, StringConstraints, field_validator, model_validator

from rigd_drivers.cameras.extras import needs_extra
from rigd_drivers.device import CameraSettings, DepthCameraSettings, Device, Site

# People type an all-digit serial number without quotes.
Serial = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1), Field(coerce_numbers_to_str=True)
]
SIDES = ("left", "right")
LIGHT_CHANGED = "light_changed"  # A webcam's counter. It locks its exposure anew when reopened.


class PhysicalCameraSettings(CameraSettings):
    exposure_ms: float | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _exposure_fits_in_a_frame(self) -> Self:
        period_ms = 1000 / self.fps
        if self.exposure_ms is not None and self.exposure_ms > period_ms:
            raise ValueError(
                f"exposure_ms = {self.exposure_ms:g} is longer than a frame at {self.fps:g} fps. "
                f"Use {int(period_ms)} or less."
            )
        return self

    def capture_settings(self) -> dict[str, JsonValue]:
        """Those that shape the picture or its timing."""
        return self.model_dump(
            mode="json", exclude={"serial", "address", "arm", "latency_ms"}, exclude_none=True
        )


class RealSenseSettings(PhysicalCameraSettings, DepthCameraSettings):
    driver: Literal["realsense"]
    serial: Serial
    gain: int | None = Field(None, ge=0)
    sync: Literal["master", "slave"] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.gain is not None and self.exposure_ms is None:
            raise ValueError("gain needs a fixed exposure. Set exposure_ms too.")
        if self.sync and not self.depth:
            raise ValueError("A RealSense's sync wire drives its depth sensor. Set depth = true.")
        return self

    def open(self, name: str, site: Site) -> Device:
        with needs_extra("realsense"):
            from rigd_drivers.cameras.realsense.device import RealSense
        return RealSense(name, self)


class OakSettings(PhysicalCameraSettings, DepthCameraSettings):
    driver: Literal["oak"]
    serial: Serial
    address: IPv4Address | None = None  # Of a PoE model.
    socket: Literal["CAM_A", "CAM_B", "CAM_C", "CAM_D"] = "CAM_A"
    iso: int = Field(400, ge=100, le=1600)  # Goes with `exposure_ms`.
    focus: int | None = Field(None, ge=0, le=255)  # By default, where the factory calibrated it.
    sync: Literal["master", "slave", "trigger"] | None = None

    def open(self, name: str, site: Site) -> Device:
        os.environ["DEPTHAI_PROTOCOL"] = "tcpip" if self.address else "usb"
        with needs_extra("oak"):
            from rigd_drivers.cameras.oak.device import Oak
        return Oak(name, self)


class UvcSettings(PhysicalCameraSettings):
    driver: Literal["uvc"]
    serial: Serial | None = None
    usb_port: str | None = Field(None, min_length=1)  # Or a link that udev makes.
    format: Literal["mjpeg", "yuyv"] | None = None
    focus: int | None = Field(None, ge=0)
    side_by_side: bool = False  # Two views in one picture. `width` is that of one view.

    @field_validator("usb_port")
    @classmethod
    def _port_is_stable(cls, port: str | None) -> str | None:
        if port and re.fullmatch(r"(/dev/)?(video)?\d+", port.strip()):
            raise ValueError(
                f"'{port}' depends on the order in which cameras appear, so two can swap. "
                "Use the serial or usb_port that `rigd doctor` lists."
            )
        return port

    @model_validator(mode="after")
    def _is_bound(self) -> Self:
        if self.serial is None and self.usb_port is None:
            raise ValueError(
                "Say which camera this is, with serial or usb_port. `rigd init` finds both."
            )
        return self

    def streams(self, name: str) -> tuple[str, ...]:
        return tuple(f"{name}_{side}" for side in SIDES) if self.side_by_side else (name,)

    def open(self, name: str, site: Site) -> Device:
        from rigd_drivers.cameras.uvc.device import UvcCamera

        return UvcCamera(name, self, site)
