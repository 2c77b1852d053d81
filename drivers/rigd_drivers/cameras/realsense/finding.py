"""Finds RealSense cameras."""

import functools
from collections.abc import Iterator
from pathlib import Path

import pyrealsense2 as rs

from rigd_drivers.cameras import usb
from rigd_drivers.cameras.found import FoundCamera, Mode, plugged_in
from rigd_drivers.device import DeviceError

PERMISSION_FIX = (
    "Join the groups video and plugdev, and install librealsense's 99-realsense-libusb.rules."
)


@functools.cache
def local_context() -> rs.context:
    """The SDK's context, with no network. It is kept, since ending one waits for its callbacks."""
    return rs.context({"dds": {"enabled": False}})


def info(device: rs.device, field: rs.camera_info) -> str:
    return str(device.get_info(field)) if device.supports(field) else ""


def video_profiles(
    device: rs.device, stream: rs.stream
) -> list[tuple[rs.sensor, rs.video_stream_profile]]:
    """A stream's profiles, each with its sensor. A D405's colour comes from its depth sensor."""
    return [
        (sensor, profile.as_video_stream_profile())
        for sensor in device.query_sensors()
        for profile in sensor.get_stream_profiles()
        if profile.stream_type() == stream
    ]


def mode_of(profile: rs.video_stream_profile) -> Mode:
    return Mode(profile.width(), profile.height(), profile.fps())


def find_cameras() -> list[FoundCamera]:
    """Lists the cameras. One is known to be plugged in, so finding none is an error."""
    try:
        found = [_found(device) for device in _devices(local_context(), unreadable=[])]
    except RuntimeError as error:
        raise DeviceError(f"The RealSense SDK cannot list cameras: {error}.") from error
    if not found:
        raise DeviceError(f"The SDK does not see it. {PERMISSION_FIX}")
    return found


def bind(context: rs.context, serial: str) -> rs.device:
    others, unreadable = [], list[str]()
    for device in _devices(context, unreadable):
        if info(device, rs.camera_info.serial_number) == serial:
            return device
        others.append(_found(device))
    advice = "".join(f" One could not be read ({why}). {PERMISSION_FIX}" for why in unreadable[:1])
    raise DeviceError(
        f"No RealSense has the serial {serial}. Plug it in, or correct the station file. "
        f"{plugged_in(others)}{advice}"
    )


def video_nodes(device: rs.device) -> list[Path]:
    port = info(device, rs.camera_info.physical_port)
    parent = usb.usb_parent(Path(port)) if port.startswith("/") else None
    return [usb.DEV / p.name for p in parent.path.glob("*/video4linux/*")] if parent else []


def _devices(context: rs.context, unreadable: list[str]) -> Iterator[rs.device]:
    """Each camera that answers. One that fails goes to `unreadable`, and hides no other."""
    listed = context.query_devices()
    for index in range(len(listed)):
        try:
            yield listed[index]
        except RuntimeError as error:
            unreadable.append(str(error))


def _found(device: rs.device) -> FoundCamera:
    modes = {mode_of(profile) for _, profile in video_profiles(device, rs.stream.color)}
    return FoundCamera(
        model=info(device, rs.camera_info.name),
        serial=info(device, rs.camera_info.serial_number),
        modes=tuple(sorted(modes)),
    )
