"""A switch on a serial port's modem lines."""

import errno
import fcntl
import struct
import termios
import time
from collections.abc import Mapping
from pathlib import Path

import serial

from rigd_drivers.device import DeviceError
from rigd_drivers.pedals.input_node import cannot_open
from rigd_drivers.pedals.presses import Action, Pedal, Press
from rigd_drivers.pedals.settings import Line

LINES: dict[Line, int] = {
    "cts": termios.TIOCM_CTS,
    "dsr": termios.TIOCM_DSR,
    "dcd": termios.TIOCM_CD,
    "ri": termios.TIOCM_RI,
}
POLL_S = 0.005
BITS = struct.Struct("i")


class SerialSwitch(Pedal):
    """Polls the input lines. An open port raises RTS and DTR, which power the switch."""

    def __init__(self, port: Path, keys: Mapping[Line, Action], *, normally_closed: bool) -> None:
        super().__init__()
        self._port = port
        self._actions = {LINES[line]: keys.get(line, "pedal") for line in keys or LINES}
        self._inversion = -1 if normally_closed else 0
        self._serial = serial.Serial(exclusive=True)
        self._serial.port = str(port)
        try:
            self._serial.open()
            time.sleep(POLL_S)  # The input lines follow a moment later.
            self._pressed = self._previous = self._poll()
        except (OSError, termios.error) as error:
            self.close()
            raise _refusal(port, getattr(error, "errno", None)) from None
        self._previous_ns = time.monotonic_ns()

    def close(self) -> None:
        self._serial.close()

    def _wait(self, timeout_s: float) -> None:
        time.sleep(max(0, min(timeout_s, POLL_S)))

    def _read_edges(self) -> list[Press]:
        try:
            pressed = self._poll()
        except (OSError, ValueError):
            raise DeviceError(f"{self._port} was unplugged. Plug it in again.") from None
        # A long wire picks up spikes, so a change counts only when two polls agree.
        changed = (pressed ^ self._pressed) & (self._previous ^ self._pressed)
        presses: list[Press] = []
        for line, action in self._actions.items():
            if changed & pressed & line:
                presses += self._debouncer.down(line, action, self._previous_ns)
            elif changed & line:
                self._debouncer.up(line, self._previous_ns)
        self._pressed ^= changed
        self._previous, self._previous_ns = pressed, time.monotonic_ns()
        return presses

    def _poll(self) -> int:
        bits = fcntl.ioctl(self._serial.fileno(), termios.TIOCMGET, bytes(BITS.size))
        return int(BITS.unpack(bits)[0]) ^ self._inversion


def _refusal(port: Path, code: int | None) -> DeviceError:
    if code == errno.EAGAIN:
        return DeviceError(f"Another program holds {port}. Stop it: `fuser -v` names it.")
    if code in (None, errno.ENOTTY, errno.EINVAL):
        return DeviceError(f"{port} has no modem lines. Use a serial adapter that has RTS and CTS.")
    return cannot_open(port, code, group="dialout")
