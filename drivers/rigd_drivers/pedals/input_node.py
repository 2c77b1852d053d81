"""Finds Linux's input devices, and reads their raw events."""

import errno
import fcntl
import os
import stat
import struct
import time
from pathlib import Path
from typing import NamedTuple

from rigd_drivers.cameras.usb import read_attribute
from rigd_drivers.device import DeviceError
from rigd_drivers.pedals.keys import KEY_COUNT

DEV_INPUT = Path("/dev/input")
SYS_INPUT = Path("/sys/class/input")

EVENT = struct.Struct("llHHi")  # Seconds, microseconds, type, code, value.
EV_SYN, EV_KEY = 0, 1
SYN_REPORT, SYN_DROPPED = 0, 3
RELEASED, PRESSED, REPEATED = 0, 1, 2

EVIOCGRAB = 0x40044590
EVIOCSCLOCKID = 0x400445A0
EVIOCGKEY = 0x80004518 | (KEY_COUNT // 8) << 16

READ_BYTES = 1024 * EVENT.size
MAX_FIFO_AGE_NS = 60_000_000_000


class InputEvent(NamedTuple):
    time_ns: int
    type: int
    code: int
    value: int


class InputNode:
    """An open evdev node, or a FIFO that is fed the same events."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._unread = b""
        try:
            self.is_fifo = stat.S_ISFIFO(path.stat().st_mode)
            # Holding a FIFO's writing end too lets its writers come and go.
            access = os.O_RDWR if self.is_fifo else os.O_RDONLY
            self._fd = os.open(path, access | os.O_NONBLOCK | os.O_NOCTTY)
        except OSError as error:
            raise cannot_open(path, error.errno, group="input") from None
        self._control(EVIOCSCLOCKID, struct.pack("i", time.CLOCK_MONOTONIC))

    def fileno(self) -> int:
        return self._fd

    def grab(self) -> None:
        self._control(EVIOCGRAB, 1)

    def held_keys(self) -> set[int]:
        bitmap = bytearray(KEY_COUNT // 8)
        self._control(EVIOCGKEY, bitmap)
        bits = int.from_bytes(bitmap, "little")
        return {code for code in range(KEY_COUNT) if bits >> code & 1}

    def read(self) -> list[InputEvent]:
        try:
            if self.is_fifo and not os.path.samestat(self.path.stat(), os.fstat(self._fd)):
                raise self._unplugged()
            data = self._unread + os.read(self._fd, READ_BYTES)
        except BlockingIOError:
            return []
        except OSError:
            raise self._unplugged() from None
        whole = len(data) - len(data) % EVENT.size
        self._unread = data[whole:]
        return [
            InputEvent(self._station_ns(seconds * 1_000_000_000 + micros * 1000), *rest)
            for seconds, micros, *rest in EVENT.iter_unpack(data[:whole])
        ]

    def close(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)
            self._fd = -1

    def _station_ns(self, stamp_ns: int) -> int:
        """An event's time on the station clock. A FIFO's writer may use another clock, or none."""
        now_ns = time.monotonic_ns()
        is_plausible = max(0, now_ns - MAX_FIFO_AGE_NS) < stamp_ns <= now_ns
        return stamp_ns if is_plausible or not self.is_fifo else now_ns

    def _control(self, request: int, argument: int | bytes | bytearray) -> None:
        if self.is_fifo:
            return
        try:
            fcntl.ioctl(self._fd, request, argument)
        except OSError as error:
            self.close()
            if error.errno == errno.ENODEV:
                raise self._unplugged() from None
            if error.errno == errno.EBUSY:
                raise DeviceError(
                    f"Another program has grabbed {self.path}. Stop it: `fuser -v` names it."
                ) from None
            raise DeviceError(
                f"{self.path} is not an input event device. "
                "Use a link in /dev/input/by-id that has 'event' in its name."
            ) from None

    def _unplugged(self) -> DeviceError:
        return DeviceError(f"{self.path} was unplugged. Plug it in again.")


def cannot_open(path: Path, code: int | None, group: str) -> DeviceError:
    """The error for a node that does not open, by its errno. `group` is the one that may."""
    if code in (errno.EACCES, errno.EPERM):
        fix = f"Run `sudo usermod -aG {group} $USER`, and log in again."
        return DeviceError(f"This user may not open {path}. {fix}")
    fix = "Plug it in, or correct `device`."
    return DeviceError(f"Cannot open {path}: {os.strerror(code or errno.EIO)}. {fix}")


def event_nodes() -> list[Path]:
    return sorted(DEV_INPUT.glob("event*"))


def attribute(node: Path, name: str) -> str:
    """An input device's sysfs text, such as "name" or "id/vendor". Empty if it has gone."""
    return read_attribute(SYS_INPUT / node.name / "device" / name)


def find_node(device: str) -> Path:
    """The node of a path, or of the kernel's name for a device, however that is spaced."""
    if device.startswith("/"):
        return Path(device)
    names = {node: attribute(node, "name") for node in event_nodes()}
    matches = [node for node, name in names.items() if name.split() == device.split()]
    if len(matches) > 1:
        raise DeviceError(
            f"{len(matches)} input devices are called '{device}'. "
            "Set `device` to the link in /dev/input/by-path of the one that you mean."
        )
    if not matches:
        present = ", ".join(sorted({repr(name) for name in names.values()})) or "none"
        raise DeviceError(
            f"No input device is called '{device}'. Plug it in, or set `device` to a full path "
            f"or to a name (present: {present})."
        )
    return matches[0]
