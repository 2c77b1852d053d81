"""The replayed devices' tables in the station file."""

from typing import Annotated, Literal

from pydantic import Field

from rigd_drivers.device import CameraSettings, Device, DeviceSettings, Site
from rigd_drivers.streams import Role

DatasetPath = Annotated[str, Field(pattern=r"^[^\x00]+$")]


class ReplayCamera(CameraSettings):
    """Its size and rate are the dataset's, unless the table gives a size to scale to."""

    driver: Literal["replay"] = "replay"
    dataset: DatasetPath
    source: str | None = None  # Its name in the dataset, by default the same as here.

    def open(self, name: str, site: Site) -> Device:
        from rigd_drivers.replay.sources import open_camera

        return open_camera(name, self, site)


class ReplayArm(DeviceSettings):
    driver: Literal["replay"] = "replay"
    dataset: DatasetPath
    source: str | None = None
    roles: tuple[Role, ...] = Field(("state",), min_length=1)

    def streams(self, name: str) -> tuple[str, ...]:
        return tuple(f"{name}_{role}" for role in self.roles)

    def open(self, name: str, site: Site) -> Device:
        from rigd_drivers.replay.sources import open_arm

        return open_arm(name, self, site)
