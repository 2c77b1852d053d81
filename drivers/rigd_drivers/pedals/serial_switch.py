"""A switch on a serial port's modem lines."""

import fcntl
import os
import struct
import termios
import time
from collections.abc import Mapping
from pathlib import Path

from rigd_drivers.device import DeviceError
from rigd_drivers.pedals.input_node import explained_open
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
CONTROL_FLAGS = 2  # Their place in termios's list of attributes.


class SerialSwitch(Pedal):
    def __init__(self, port: Path, keys: Mapping[Line, Action], *, normally_closed: bool) -> None:
        super().__init__()
        self._port = port
        self._actions = {LINES[line]: keys.get(line, "pedal") for line in keys or LINES}
        self._inversion = -1 if normally_closed else 0
        self._fd = _open_port(port)
        try:
            _power_switch(self._fd)
            time.sleep(POLL_S)  # The input lines follow a moment later.
            self._pressed = self._previous = self._poll()
        except (OSError, termios.error):
            self.close()
            raise DeviceError(
                f"{port} has no modem lines. Use a serial adapter that has RTS and CTS."
            ) from None
        self._previous_ns = time.monotonic_ns()

    def close(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)
            self._fd = -1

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
        lines: int = BITS.unpack(fcntl.ioctl(self._fd, termios.TIOCMGET, bytes(BITS.size)))[0]
        return lines ^ self._inversion


def _open_port(port: Path) -> int:
    with explained_open(port, group="dialout"):
        fd = os.open(port, os.O_RDWR | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(fd)
        raise DeviceError(f"Another program holds {port}. Stop it: `fuser -v` names it.") from None
    return fd


def _power_switch(fd: int) -> None:
    attributes = termios.tcgetattr(fd)
    # Else a switch on DCD hangs the port up, and flow control takes RTS from us.
    attributes[CONTROL_FLAGS] = (attributes[CONTROL_FLAGS] | termios.CLOCAL) & ~termios.CRTSCTS
    termios.tcsetattr(fd, termios.TCSANOW, attributes)
    fcntl.ioctl(fd, termios.TIOCMBIS, BITS.pack(termios.TIOCM_RTS | termios.TIOCM_DTR))
