"""A `[cameras.NAME]` table with `driver = "realsense"`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from rigd_drivers.cameras import PhysicalCameraSettings, Serial
from rigd_drivers.device import DepthCameraSettings


class RealSenseSettings(PhysicalCameraSettings, DepthCameraSettings):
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
