"""A serial port with one owner."""

import errno
import fcntl
import os
import select
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import serial

from rigd_drivers.device import DeviceError
from rigd_drivers.holders import holders, name_holders, other_holders
from rigd_drivers.servos.adapters import Adapter

READ_BYTES = 4096
ONE_OWNER = "A bus has one owner: stop the other, or let it publish through the tap."


class Port:
    """An open serial port, and the clock that times its replies."""

    def __init__(self, adapter: Adapter, baud: int) -> None:
        self.adapter = adapter
        self.baud = baud
        # Opening alone would change the other owner's line settings, so look first.
        if others := holders(Path(adapter.path)):
            raise DeviceError(f"{adapter.path} is in use by {name_holders(others)}. {ONE_OWNER}")
        try:
            self._serial = serial.Serial(adapter.path, baud, exclusive=True)
        except (OSError, ValueError, termios.error) as error:
            raise DeviceError(_explain_refusal(adapter.path, error)) from error
        self._fd = self._serial.fileno()
        self._readable = select.poll()
        self._readable.register(self._fd, select.POLLIN)
        with suppress(OSError):  # pyserial's lock is advisory, and the makers' SDKs ignore it.
            fcntl.ioctl(self._fd, termios.TIOCEXCL)
        with suppress(ValueError):  # Sets an FTDI latency timer to 1 ms, without root.
            self._serial.set_low_latency_mode(True)

    def set_baud(self, baud: int) -> None:
        with self._plugged_in():
            termios.tcdrain(self._fd)
            self._serial.baudrate = self.baud = baud

    def discard_input(self) -> None:
        with self._plugged_in():
            termios.tcflush(self._fd, termios.TCIFLUSH)

    def send(self, packet: bytes) -> None:
        with self._plugged_in():
            with suppress(BlockingIOError):
                if os.write(self._fd, packet) == len(packet):
                    return
            termios.tcflush(self._fd, termios.TCOFLUSH)  # Old goals must not go out later.
        raise DeviceError(f"{self.adapter.path} hangs: it takes no more data. Replug its cable.")

    def receive(self, until_ns: int) -> bytes:
        """Whatever arrives first, or nothing by `until_ns`."""
        with self._plugged_in():
            if not self._readable.poll(max(until_ns - self.now_ns(), 0) / 1e6):
                return b""
            with suppress(BlockingIOError):
                if data := os.read(self._fd, READ_BYTES):
                    return data
            termios.tcgetattr(self._fd)  # Fails after a hang-up; otherwise a rival took the bytes.
            return b""

    def now_ns(self) -> int:
        return time.monotonic_ns()

    def pause(self, duration_s: float) -> None:
        time.sleep(duration_s)

    def rivals(self) -> dict[int, str]:
        """The other processes that have it open. Root may open it in spite of the lock."""
        return other_holders(Path(self.adapter.path))

    def close(self) -> None:
        if self._serial.is_open:
            with suppress(OSError, termios.error):
                fcntl.ioctl(self._fd, termios.TIOCNXCL)
                termios.tcflush(self._fd, termios.TCOFLUSH)  # Or closing waits for a hung adapter.
            self._serial.close()
            self._fd = -1

    @contextmanager
    def _plugged_in(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, termios.error) as error:
            raise DeviceError(f"{self.adapter.path} was unplugged. Check its USB cable.") from error


def _explain_refusal(path: str, error: Exception) -> str:
    match getattr(error, "errno", None):
        case errno.EACCES | errno.EPERM:
            return (
                f"No permission to open {path}. "
                "Run `sudo usermod -aG dialout $USER`, then log in again."
            )
        case errno.EBUSY | errno.EAGAIN:
            return f"{path} is in use by another program. {ONE_OWNER}"
    return f"{path} cannot be opened as a serial port: {error}. Check the station file."
