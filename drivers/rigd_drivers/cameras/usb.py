"""What sysfs and procfs say about USB devices, and who holds them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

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
    """Empty where it is absent: a device can leave between any two reads."""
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


def open_files(pid: int) -> Iterator[Path]:
    """Nothing for a process that has ended, or that is another user's."""
    try:
        descriptors = list(Path(f"/proc/{pid}/fd").iterdir())
    except OSError:
        return
    for descriptor in descriptors:
        try:
            yield descriptor.readlink()
        except OSError:
            continue


def holders(node: Path) -> dict[int, str]:
    """The other processes that have the node open: each one's name, by its id."""
    target = node.resolve()
    pids = [int(path.name) for path in Path("/proc").glob("[0-9]*")]
    return {
        pid: f"{read_attribute(Path(f'/proc/{pid}/comm'))} (process {pid})"
        for pid in pids
        if pid != os.getpid() and target in open_files(pid)
    }


def in_use(*nodes: Path) -> str:
    """The cause and the fix, for a camera that is busy."""
    names = {name for node in nodes for name in holders(node).values()}
    return f"It is in use by {', '.join(sorted(names)) or 'another program'}. Close that first."
