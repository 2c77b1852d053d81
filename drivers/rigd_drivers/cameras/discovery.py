"""Lists the cameras of every kind. An SDK is loaded only if one of its cameras is on USB."""

from collections.abc import Callable

from rigd_drivers.cameras import usb
from rigd_drivers.cameras.extras import needs_extra
from rigd_drivers.cameras.found import FoundCamera
from rigd_drivers.cameras.uvc import finding as uvc
from rigd_drivers.device import DeviceError


def find_cameras() -> tuple[list[FoundCamera], list[str]]:
    """The cameras, and a sentence for each kind that is plugged in but cannot be used."""
    finders: dict[str, Callable[[], list[FoundCamera]]] = {"A webcam": uvc.find_cameras}
    if any("RealSense" in device.text("product") for device in usb.usb_devices(usb.INTEL)):
        finders["A RealSense"] = _realsense
    if usb.usb_devices(usb.LUXONIS):
        finders["An OAK"] = _oak
    cameras, problems = [], []
    for kind, find in finders.items():
        try:
            cameras += find()
        except DeviceError as error:
            problems.append(f"{kind} cannot be used. {error}")
    return cameras, problems


def _realsense() -> list[FoundCamera]:
    with needs_extra("realsense"):
        from rigd_drivers.cameras.realsense import finding
    return finding.find_cameras()


def _oak() -> list[FoundCamera]:
    with needs_extra("oak"):
        from rigd_drivers.cameras.oak import finding
    return finding.find_cameras()
