"""A `[cameras.NAME]` table with `driver = "realsense"`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from rigd_drivers.cameras.settings import PhysicalCameraSettings, Serial
from rigd_drivers.device import DepthCameraSettings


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

    @property
    def sync_role(self) -> str | None:
        return self.sync
