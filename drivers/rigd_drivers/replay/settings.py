"""The replayed devices' tables in the station file."""

from typing import Annotated, Literal

from pydantic import Field

from rigd_drivers.device import ArmSettings, CameraSettings
from rigd_drivers.streams import Role

DatasetPath = Annotated[str, Field(pattern=r"^[^\x00]+$")]


class ReplayCamera(CameraSettings):
    """A dataset's camera, at its recorded rate. The table may give a size to scale it to."""

    driver: Literal["replay"] = "replay"
    dataset: DatasetPath
    source: str | None = None  # Its name in the dataset, by default the same as here.

    @property
    def size(self) -> tuple[int, int] | None:
        return super().size if "width" in self.model_fields_set else None


class ReplayArm(ArmSettings):
    """A dataset's arm."""

    driver: Literal["replay"] = "replay"
    dataset: DatasetPath
    source: str | None = None
    roles: tuple[Role, ...] = Field(("state",), min_length=1)

    def streams(self, name: str) -> tuple[str, ...]:
        return tuple(f"{name}_{role}" for role in self.roles)
