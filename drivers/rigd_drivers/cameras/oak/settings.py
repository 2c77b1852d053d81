"""A `[cameras.NAME]` table with `driver = "oak"`."""

from ipaddress import IPv4Address
from typing import Literal

from pydantic import Field

from rigd_drivers.cameras import PhysicalCameraSettings, Serial
from rigd_drivers.device import DepthCameraSettings


class OakSettings(PhysicalCameraSettings, DepthCameraSettings):
    serial: Serial
    address: IPv4Address | None = None  # Of a PoE model.
    socket: Literal["CAM_A", "CAM_B", "CAM_C", "CAM_D"] = "CAM_A"
    iso: int = Field(400, ge=100, le=1600)  # Goes with `exposure_ms`.
    focus: int | None = Field(None, ge=0, le=255)  # By default, where the factory calibrated it.
    sync: Literal["master", "slave", "trigger"] | None = None
