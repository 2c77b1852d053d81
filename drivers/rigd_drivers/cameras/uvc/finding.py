"""Finds the nodes that capture video, and binds a table to exactly one."""

from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from rigd_drivers.cameras import usb
from rigd_drivers.cameras.found import FoundCamera, plugged_in
from rigd_drivers.cameras.uvc import abi
from rigd_drivers.cameras.uvc.node import VideoNode
from rigd_drivers.cameras.uvc.settings import UvcSettings
from rigd_drivers.device import DeviceError

PERMISSION_FIX = "Run `sudo usermod -aG video $USER`, and log in again."
CAPTURES = abi.CAP_VIDEO_CAPTURE | abi.CAP_STREAMING


@dataclass(frozen=True)
class CameraNode:
    """A /dev/video node that captures, and the camera behind it."""

    path: Path
    camera: FoundCamera
    kernel_driver: str
    usb: usb.UsbDevice | None


def find_cameras() -> list[FoundCamera]:
    """Lists the webcams. A RealSense is left out, since only its own driver gets its stamps."""
    attached, forbidden = _scan()
    if forbidden and not attached:
        raise DeviceError(_forbidden(forbidden))
    ports = Counter(each.camera.port for each in attached)
    cameras = []
    for each in attached:
        camera = each.camera
        if ports[camera.port] == 1:
            cameras.append(camera)
        elif not str(camera.port).startswith("platform:"):  # Such as a Raspberry Pi's scaler.
            cameras += [replace(camera, port=str(link)) for link in _links(each.path)]
    return [camera for camera in cameras if "RealSense" not in camera.model]


def bind(settings: UvcSettings) -> CameraNode:
    attached, forbidden = _scan()
    matches = [each for each in attached if _matches(each, settings)]
    if len(matches) == 1:
        return matches[0]
    if not matches:
        advice = _forbidden(forbidden) if forbidden else plugged_in(e.camera for e in attached)
        raise DeviceError(
            f"No camera has {binding(settings)}. Plug it in, or correct the station file. {advice}"
        )
    ports = sorted({f'usb_port = "{each.camera.port}"' for each in matches})
    if len(ports) < len(matches):
        ports = [f'usb_port = "{link}"' for each in matches for link in _links(each.path)]
    raise DeviceError(
        f"{len(matches)} cameras have {binding(settings)}. Tell them apart with "
        f"{' or '.join(ports) or 'a link that a udev rule makes, as usb_port'}, "
        "and keep each in its socket."
    )


def binding(settings: UvcSettings) -> str:
    keys = {"serial": settings.serial, "usb_port": settings.usb_port}
    return " and ".join(f"{key} {value}" for key, value in keys.items() if value)


def _matches(attached: CameraNode, settings: UvcSettings) -> bool:
    port = settings.usb_port
    names = (attached.camera.port, attached.usb and attached.usb.path.name)
    at_port = port is None or port in names or Path(port).resolve() == attached.path
    return at_port and settings.serial in (None, attached.camera.serial)


def _links(path: Path) -> list[Path]:
    return [link for link in sorted(usb.DEV.glob("v4l/by-path/*")) if link.resolve() == path][:1]


def _forbidden(paths: list[Path]) -> str:
    return f"This user may not open {', '.join(map(str, paths))}. {PERMISSION_FIX}"


def _scan() -> tuple[list[CameraNode], list[Path]]:
    """The cameras, in the order of their ports, and the nodes that we may not open."""
    attached, forbidden = [], []
    for entry in sorted(usb.SYSFS.glob("class/video4linux/video*")):
        with suppress(OSError):  # It left while we looked.
            try:
                attached += _inspect(entry)
            except PermissionError:
                forbidden.append(usb.DEV / entry.name)
    return sorted(attached, key=lambda each: each.camera.port or ""), forbidden


def _inspect(entry: Path) -> list[CameraNode]:
    """The node as a camera, unless it is for metadata or has neither format, as infrared has."""
    path = usb.DEV / entry.name
    with closing(VideoNode(path)) as node:
        capability = node.capability()
        modes = {mode for fourcc in abi.FOURCC.values() for mode in node.modes(fourcc)}
    # IO_MC marks the many raw nodes of an image processor, which only libcamera can drive.
    if capability.device_caps & (CAPTURES | abi.CAP_IO_MC) != CAPTURES or not modes:
        return []
    parent = usb.usb_parent(entry)
    camera = FoundCamera(
        model=(parent and parent.text("product")) or capability.card.decode(errors="replace"),
        serial=(parent and parent.text("serial")) or None,
        port=capability.bus_info.decode(errors="replace"),
        modes=tuple(sorted(modes)),
        built_in=parent is not None and parent.text("removable") == "fixed",
    )
    return [CameraNode(path, camera, capability.driver.decode(errors="replace"), parent)]
