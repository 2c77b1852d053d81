"""Finds OAK cameras on USB, and connects to one."""

import os

import depthai as dai

from rigd_drivers.cameras import usb
from rigd_drivers.cameras.found import FoundCamera, plugged_in
from rigd_drivers.cameras.oak import VENDOR_ID
from rigd_drivers.cameras.oak.settings import OakSettings
from rigd_drivers.device import DeviceError

PERMISSION_FIX = (
    'Put the line SUBSYSTEM=="usb", ATTRS{idVendor}=="03e7", GROUP="plugdev", MODE="0660" in '
    "/etc/udev/rules.d/80-oak.rules, join the group plugdev, and plug the camera in again."
)


def find_cameras() -> list[FoundCamera]:
    found = [FoundCamera("OAK", info.deviceId) for info in _connected() if info.deviceId]
    if not found:
        _check_permission()
    return found


def connect(settings: OakSettings) -> dai.Device:
    info = dai.DeviceInfo(str(settings.address)) if settings.address else _on_usb(settings.serial)
    try:
        device = dai.Device(info)
    except RuntimeError as error:
        raise DeviceError(
            f"OAK {settings.serial} does not start: {error}. Check its cable and its power."
        ) from error
    if (serial := device.getDeviceId()) != settings.serial:
        device.close()
        raise DeviceError(
            f"The OAK at {settings.address} has the serial {serial}, not {settings.serial}. "
            "Correct the station file."
        )
    return device


def _on_usb(serial: str) -> dai.DeviceInfo:
    connected = _connected()
    info = next((info for info in connected if info.deviceId == serial), None)
    if info is None:
        _check_permission()
        raise DeviceError(
            f"No OAK has the serial {serial}. Plug it in, or correct the station file. "
            f"{plugged_in(FoundCamera('OAK', other.deviceId) for other in connected)}"
        )
    if info.state == dai.XLinkDeviceState.X_LINK_BOOTED:
        nodes = [d.node for d in usb.usb_devices(VENDOR_ID) if d.text("serial") == serial]
        raise DeviceError(f"OAK {serial} does not start. {usb.in_use(*nodes)}")
    return info


def _connected() -> list[dai.DeviceInfo]:
    try:
        return dai.Device.getAllConnectedDevices()
    except RuntimeError:  # The machine has no USB bus.
        return []


def _check_permission() -> None:
    if any(not os.access(d.node, os.R_OK | os.W_OK) for d in usb.usb_devices(VENDOR_ID)):
        raise DeviceError(f"This user may not open an OAK. {PERMISSION_FIX}")
