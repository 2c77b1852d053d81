"""A pty has no modem lines, so these stand in at the system call. The QEMU lane has a UART."""

import contextlib
import errno
import fcntl
import os
import struct
import termios
from types import SimpleNamespace

import pytest

from rigd_drivers.device import DeviceError
from rigd_drivers.pedals.settings import SerialSwitchSettings

CTS, DSR = termios.TIOCM_CTS, termios.TIOCM_DSR


@pytest.fixture
def port():
    master, slave = os.openpty()
    yield os.ttyname(slave)
    os.close(master)
    os.close(slave)


@pytest.fixture
def wires(monkeypatch):
    """`closed` holds the lines that a switch joins to RTS."""
    wires = SimpleNamespace(closed=0, driven=0, plugged=True)

    def ioctl(_, request, argument):
        if not wires.plugged:
            raise OSError(errno.EIO, "")
        if request == termios.TIOCMBIS:
            wires.driven |= struct.unpack("i", argument)[0]
        return struct.pack("i", wires.closed if wires.driven & termios.TIOCM_RTS else 0)

    monkeypatch.setattr(fcntl, "ioctl", ioctl)
    return wires


def opened(port, **table):
    return contextlib.closing(SerialSwitchSettings(port=port, **table).open())


@pytest.mark.parametrize(("normally_closed", "rest", "pressed"), [(False, 0, DSR), (True, DSR, 0)])
def test_a_press_and_its_release(port, wires, normally_closed, rest, pressed):
    wires.closed = rest
    with opened(port, keys={"dsr": "mark"}, normally_closed=normally_closed) as switch:
        wires.closed = pressed
        (down,) = switch.read(30)
        wires.closed = rest
        (up,) = switch.read(30)
    assert [(press.action, press.down) for press in (down, up)] == [("mark", True), ("mark", False)]


def test_a_spike_and_a_line_that_is_always_high_do_nothing(port, wires):
    wires.closed = DSR
    with opened(port) as switch:
        for wires.closed in (DSR, DSR | CTS, DSR, DSR):
            assert switch.read(0) == []
        wires.closed |= CTS
        assert [press.action for press in switch.read(30)] == ["pedal"]


def test_an_unplug_and_a_second_owner_are_errors(port, wires):
    with opened(port) as switch:
        with pytest.raises(DeviceError, match="Another program"):
            opened(port)
        wires.plugged = False
        with pytest.raises(DeviceError, match="unplugged"):
            switch.read(0)


def test_a_port_with_no_modem_lines_says_so(port):
    with pytest.raises(DeviceError, match="no modem lines"):
        opened(port)
