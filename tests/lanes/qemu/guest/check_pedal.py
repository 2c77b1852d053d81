"""The pedal drivers against a real kernel: uinput, and a 16550 UART in loopback."""

import contextlib
import fcntl
import os
import struct
import termios
import threading
import time
from pathlib import Path

import pytest

from rigd_drivers.device import DeviceError
from rigd_drivers.pedals.input_node import find_node
from rigd_drivers.pedals.learn import wait_for_press
from rigd_drivers.pedals.opening import open_pedal
from rigd_drivers.pedals.settings import KeyboardSettings, SerialSwitchSettings, UsbPedalSettings
from tests.conformance.suite import PedalBench, PedalConformance
from tests.pedals.fifo import KEY_A, KEY_B, KEY_C, LEFT_CTRL, key_event

UI_SET_EVBIT, UI_SET_KEYBIT, UI_DEV_SETUP, UI_DEV_CREATE = (
    0x40045564,
    0x40045565,
    0x405C5503,
    0x5501,
)
EV_KEY, EV_REP, BUS_USB = 0x01, 0x14, 0x03
TIOCM_OUT1, TIOCM_LOOP = 0x2000, 0x8000
NAME = "PCsensor FootSwitch"
PEDAL = UsbPedalSettings(device=NAME, keys={"a": "start", "c": "discard"})
PATIENCE_S = 30


@contextlib.contextmanager
def plugged():
    """Gives a function that sets a key. The kernel itself repeats a held one."""
    with Path("/dev/uinput").open("wb", buffering=0) as uinput:
        for kind in (EV_KEY, EV_REP):
            fcntl.ioctl(uinput, UI_SET_EVBIT, kind)
        for code in (KEY_A, KEY_B, KEY_C, LEFT_CTRL):
            fcntl.ioctl(uinput, UI_SET_KEYBIT, code)
        setup = struct.pack("4H80sI", BUS_USB, 0x3553, 0xB001, 1, NAME.encode(), 0)
        fcntl.ioctl(uinput, UI_DEV_SETUP, setup)
        fcntl.ioctl(uinput, UI_DEV_CREATE)
        yield lambda code, value: uinput.write(key_event(code, value))


@contextlib.contextmanager
def bystander():
    """Another reader of the device, as a desktop is. Its `read` gives None if nothing came."""
    with find_node(NAME).open("rb", buffering=0) as node:
        os.set_blocking(node.fileno(), False)
        yield node


def meanings(presses):
    return [(press.action, press.down) for press in presses]


class TestConformance(PedalConformance):
    @pytest.fixture
    def bench(self):
        with contextlib.ExitStack() as socket:
            keys = [socket.enter_context(plugged())]
            yield PedalBench(
                PEDAL,
                f"{NAME}|/dev/input/event",
                unplug=socket.close,
                plug=lambda: keys.append(socket.enter_context(plugged())),
                foot=lambda down: keys[-1](KEY_B, int(down)),
            )


def test_a_long_hold_is_one_press_on_the_station_clock_and_nobody_else_sees_it():
    with plugged() as key, bystander() as desktop, contextlib.closing(open_pedal(PEDAL)) as pedal:
        before_ns = time.monotonic_ns() - 1000
        key(KEY_B, 1)
        after_ns = time.monotonic_ns()
        time.sleep(0.1)
        (down,) = pedal.read(PATIENCE_S)
        assert pedal.read(1.0) == []
        key(KEY_B, 0)
        assert meanings([down, *pedal.read(PATIENCE_S)]) == [("pedal", True), ("pedal", False)]
        assert before_ns <= down.time_ns <= after_ns
        assert desktop.read(24) is None
        with pytest.raises(DeviceError, match="has grabbed"):
            open_pedal(PEDAL)


def test_a_keyboard_is_not_grabbed_and_a_modifier_held_from_before_counts():
    settings = KeyboardSettings(device=NAME, keys={"ctrl+a": "mark"})
    with plugged() as key:
        key(LEFT_CTRL, 1)
        with contextlib.closing(open_pedal(settings)) as keyboard, bystander() as desktop:
            key(KEY_A, 1)
            assert meanings(keyboard.read(PATIENCE_S)) == [("mark", True)]
            assert desktop.read(24)


def test_after_a_real_overflow_the_keys_are_as_the_kernel_has_them():
    with plugged() as key, contextlib.closing(open_pedal(PEDAL)) as pedal:
        key(KEY_A, 1)
        assert meanings(pedal.read(PATIENCE_S)) == [("start", True)]
        key(KEY_A, 0)
        key(KEY_C, 1)
        for _ in range(500):  # Pushes both of those out of the kernel's queue.
            key(LEFT_CTRL, 1)
            key(LEFT_CTRL, 0)
        presses = pedal.read(PATIENCE_S) + pedal.read(1.0)
        assert sorted(meanings(presses)) == [("discard", True), ("start", False)]


def test_an_unplug_under_the_foot_gives_no_release_and_a_replug_works():
    for _ in range(2):
        with plugged() as key:
            pedal = open_pedal(PEDAL)
            key(KEY_B, 1)
            assert meanings(pedal.read(PATIENCE_S)) == [("pedal", True)]
        with contextlib.closing(pedal), pytest.raises(DeviceError, match="unplugged"):
            pedal.read(PATIENCE_S)
        with pytest.raises(DeviceError, match="Plug it in"):
            open_pedal(PEDAL)


def test_the_pedal_is_learned_from_a_press():
    learned = threading.Event()

    def keep_tapping(key):
        while not learned.wait(0.1):
            key(KEY_B, 1)
            key(KEY_B, 0)

    with plugged() as key:
        foot = threading.Thread(target=keep_tapping, args=[key], daemon=True)
        foot.start()
        found = wait_for_press(PATIENCE_S)
        learned.set()
        foot.join()
        assert (found.name, str(found.chord), found.is_pedal) == (NAME, "b", True)
        open_pedal(found.settings()).close()


def test_a_switch_on_a_real_uart():
    """In loopback the UART joins RTS to CTS, and its spare output OUT1 to RI."""
    settings = SerialSwitchSettings(device="/dev/ttyS1", keys={"ri": "flip"})
    port = os.open(settings.device, os.O_RDWR | os.O_NONBLOCK | os.O_NOCTTY)
    fcntl.ioctl(port, termios.TIOCMSET, struct.pack("i", TIOCM_LOOP))
    with contextlib.closing(open_pedal(settings)) as switch:
        assert (
            struct.unpack("i", fcntl.ioctl(port, termios.TIOCMGET, bytes(4)))[0] & termios.TIOCM_CTS
        )
        for request, down in ((termios.TIOCMBIS, True), (termios.TIOCMBIC, False)):
            fcntl.ioctl(port, request, struct.pack("i", TIOCM_OUT1))
            assert meanings(switch.read(PATIENCE_S)) == [("flip", down)]
    os.close(port)
