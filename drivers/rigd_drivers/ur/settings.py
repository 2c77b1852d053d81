"""An `[arms.NAME]` table with `driver = "ur"`."""

from typing import Literal

from pydantic import Field

from rigd_drivers.device import Device, DeviceSettings, Site


class UrSettings(DeviceSettings):
    driver: Literal["ur"] = "ur"
    address: str = Field(min_length=1)  # The controller's IP address or host name.
    port: int = Field(30004, gt=0, lt=65536)

    def streams(self, name: str) -> tuple[str, str]:
        return f"{name}_state", f"{name}_target"

    def open(self, name: str, site: Site) -> Device:
        from rigd_drivers.ur.driver import UrArm

        return UrArm(name, self)
