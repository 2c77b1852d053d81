"""Reads what sysfs says about USB devices."""

from dataclasses import dataclass
from pathlib import Path

from rigd_drivers.holders import name_holders, other_holders

SYSFS = Path("/sys")
DEV = Path("/dev")
USB3_MBPS = 5000
USB2_WARNING = (
    "It is on a USB 2 link, which limits its modes and loses frames. "
    "Use a USB 3 port and cable, and push the plug in quickly and fully."
)


@dataclass(frozen=True)
class UsbDevice:
    path: Path

    def text(self, attribute: str) -> str:
        return read_attribute(self.path / attribute)

    @property
    def speed_mbps(self) -> float:
        return float(self.text("speed") or 0)

    @property
    def bus(self) -> int:
        return int(self.text("busnum") or 0)

    @property
    def node(self) -> Path:
        return DEV / f"bus/usb/{self.bus:03}/{int(self.text('devnum') or 0):03}"


def read_attribute(path: Path) -> str:
    """A sysfs file's text, or an empty string. A device can leave between any two reads."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def usb_devices(vendor: str) -> list[UsbDevice]:
    devices = map(UsbDevice, sorted(SYSFS.glob("bus/usb/devices/*")))
    return [device for device in devices if device.text("idVendor") == vendor]


def usb_parent(sysfs_path: Path) -> UsbDevice | None:
    real = sysfs_path.resolve()
    return next((UsbDevice(p) for p in (real, *real.parents) if (p / "idVendor").exists()), None)


def in_use(*nodes: Path) -> str:
    """The cause and the fix, for a camera that is busy."""
    others = other_holders(*nodes)
    return f"It is in use by {name_holders(others) or 'another program'}. Close that first."
