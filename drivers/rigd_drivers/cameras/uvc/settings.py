"""A `[cameras.NAME]` table with `driver = "uvc"`."""

import re
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from rigd_drivers.cameras import PhysicalCameraSettings, Serial

SIDES = ("left", "right")


class UvcSettings(PhysicalCameraSettings):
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
