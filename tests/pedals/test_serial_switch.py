import contextlib

import pytest

from rigd_drivers.device import DeviceError
from rigd_drivers.pedals.opening import open_pedal
from rigd_drivers.pedals.settings import SerialSwitchSettings
from tests.pedals.modem import CTS, DSR, pty, stand_in_modem


@pytest.fixture
def wires(tmp_path):
    with stand_in_modem(tmp_path / "switch") as modem:
        yield modem


def opened(port, **table):
    return contextlib.closing(open_pedal(SerialSwitchSettings(device=port, **table)))


@pytest.mark.parametrize(("normally_closed", "rest", "pressed"), [(False, 0, DSR), (True, DSR, 0)])
def test_a_press_and_its_release(wires, normally_closed, rest, pressed):
    wires.closed = rest
    with opened(wires.path, keys={"dsr": "mark"}, normally_closed=normally_closed) as switch:
        wires.closed = pressed
        (down,) = switch.read(30)
        wires.closed = rest
        (up,) = switch.read(30)
    assert [(press.action, press.down) for press in (down, up)] == [("mark", True), ("mark", False)]


def test_a_spike_and_a_line_that_is_always_high_do_nothing(wires):
    wires.closed = DSR
    with opened(wires.path) as switch:
        for wires.closed in (DSR, DSR | CTS, DSR, DSR):
            assert switch.read(0) == []
        wires.closed |= CTS
        assert [press.action for press in switch.read(30)] == ["pedal"]


def test_a_second_owner_is_refused(wires):
    with opened(wires.path), pytest.raises(DeviceError, match="Another program"):
        opened(wires.path)


def test_a_port_with_no_modem_lines_says_so():
    with pty() as port, pytest.raises(DeviceError, match="no modem lines"):
        opened(port)
