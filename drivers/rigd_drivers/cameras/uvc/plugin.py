"""The record of the `uvc` driver."""

from collections.abc import Iterator, Sequence

from rigd_drivers.cameras.found import NO_SYNC_CONNECTOR, FoundCamera, as_device
from rigd_drivers.cameras.uvc.settings import UvcSettings
from rigd_drivers.device import Device, Site
from rigd_drivers.driver import Diagnosis, Driver, FoundDevice
from rigd_drivers.streams import Stream

SIDE_BY_SIDE_ASPECT = 2.6  # Two 4:3 views. No single picture is so wide.


def _open(name: str, settings: UvcSettings, site: Site) -> Device:
    from rigd_drivers.cameras.uvc.device import UvcCamera

    return UvcCamera(name, settings, site)


def _discover() -> Iterator[FoundDevice]:
    from rigd_drivers.cameras.uvc.finding import find_cameras

    cameras = find_cameras()
    for camera in cameras:
        yield as_device(camera, cameras, is_side_by_side=_is_side_by_side(camera))


def _is_side_by_side(camera: FoundCamera) -> bool:
    wide = [mode.width >= SIDE_BY_SIDE_ASPECT * mode.height for mode in camera.modes]
    return 2 * sum(wide) > len(wide)


def _diagnose(settings: UvcSettings, streams: Sequence[Stream]) -> list[Diagnosis]:
    return [NO_SYNC_CONNECTOR] if streams else []


UVC = Driver(
    "uvc", _open, camera=UvcSettings, discover=_discover, diagnose=_diagnose, has_coarse_stamps=True
)
