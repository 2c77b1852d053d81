"""The record of the `realsense` driver."""

from collections.abc import Sequence

from rigd_drivers.cameras import needs_extra, usb
from rigd_drivers.cameras.found import DEPTH_CAMERA_HINTS, NO_SYNC_CONNECTOR, as_device
from rigd_drivers.cameras.realsense.settings import RealSenseSettings
from rigd_drivers.device import Device, Site
from rigd_drivers.driver import Diagnosis, Driver, FoundDevice
from rigd_drivers.streams import Stream

VENDOR_ID = "8086"


def _open(name: str, settings: RealSenseSettings, site: Site) -> Device:
    with needs_extra("realsense"):
        from rigd_drivers.cameras.realsense.device import RealSense
    return RealSense(name, settings)


def _discover() -> list[FoundDevice]:
    if not any("RealSense" in device.text("product") for device in usb.usb_devices(VENDOR_ID)):
        return []
    with needs_extra("realsense"):
        from rigd_drivers.cameras.realsense.finding import find_cameras
    cameras = find_cameras()
    return [as_device(camera, cameras, DEPTH_CAMERA_HINTS) for camera in cameras]


def _diagnose(settings: RealSenseSettings, streams: Sequence[Stream]) -> list[Diagnosis]:
    if settings.sync or not streams:
        return []
    model = streams[0].hardware.model
    if "D405" in model:
        return [NO_SYNC_CONNECTOR]
    timed = "colour and depth" if "D415" in model else "depth, but not its colour"
    return [Diagnosis("ok", f"A sync wire can time its {timed}. To use one, set sync.", "sync")]


REALSENSE = Driver(
    "realsense",
    _open,
    camera=RealSenseSettings,
    discover=_discover,
    diagnose=_diagnose,
    packages=("pyrealsense2",),
)
