"""What is plugged in, whether or not a station file names it."""

from dataclasses import dataclass

from rigd_drivers.cameras.discovery import find_cameras
from rigd_drivers.cameras.found import FoundCamera
from rigd_drivers.servos.adapters import Adapter, list_adapters


@dataclass(frozen=True)
class Attached:
    cameras: list[FoundCamera]
    adapters: list[Adapter]
    problems: list[str]

    def lines(self) -> list[str]:
        return [
            *(f'Camera with driver = "{camera.driver}": {camera}' for camera in self.cameras),
            *(f"Serial adapter: {adapter}" for adapter in self.adapters),
        ]


def find_attached() -> Attached:
    cameras, problems = find_cameras()
    return Attached(cameras, list_adapters(), problems)
