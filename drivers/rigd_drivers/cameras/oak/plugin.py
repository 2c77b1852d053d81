"""The record of the `oak` driver."""

import os
from collections.abc import Sequence

from rigd_drivers.cameras import needs_extra, usb
from rigd_drivers.cameras.found import DEPTH_CAMERA_HINTS, as_device
from rigd_drivers.cameras.oak import VENDOR_ID
from rigd_drivers.cameras.oak.settings import OakSettings
from rigd_drivers.device import Device, Site
from rigd_drivers.driver import Diagnosis, Driver, FoundDevice
from rigd_drivers.streams import Stream


def _open(name: str, settings: OakSettings, site: Site) -> Device:
    os.environ["DEPTHAI_PROTOCOL"] = "tcpip" if settings.address else "usb"
    with needs_extra("oak"):
        from rigd_drivers.cameras.oak.device import Oak
    return Oak(name, settings)


def _discover() -> list[FoundDevice]:
    if not usb.usb_devices(VENDOR_ID):
        return []
    with needs_extra("oak"):
        from rigd_drivers.cameras.oak.finding import find_cameras
    cameras = find_cameras()
    return [as_device(camera, cameras, DEPTH_CAMERA_HINTS) for camera in cameras]


def _diagnose(settings: OakSettings, streams: Sequence[Stream]) -> list[Diagnosis]:
    message = "It can be wired for sync if it has an FSYNC pin or an M8 connector. Then set sync."
    return [Diagnosis("ok", message, "sync")] if streams and not settings.sync else []


OAK = Driver(
    "oak", _open, camera=OakSettings, discover=_discover, diagnose=_diagnose, packages=("depthai",)
)
