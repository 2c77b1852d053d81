from contextlib import ExitStack, closing

import pytest

from rigd_drivers.device import DeviceError
from rigd_drivers.pedals import input_node
from rigd_drivers.pedals.learn import wait_for_press
from rigd_drivers.pedals.opening import open_pedal
from rigd_drivers.pedals.settings import KeyboardSettings, UsbPedalSettings
from tests.pedals.fifo import KEY_B, FifoPedal

ENTER, LEFT_CTRL, BTN_TOUCH = 28, 29, 0x14A


@pytest.fixture
def plug(tmp_path, monkeypatch):
    """Adds a device to a /dev/input and a /sys of our own."""
    monkeypatch.setattr(input_node, "DEV_INPUT", tmp_path)
    monkeypatch.setattr(input_node, "SYS_INPUT", tmp_path / "sys")

    def plug(number, name, usb_id="0001:0001", links=()):
        about = tmp_path / f"sys/event{number}/device"
        (about / "id").mkdir(parents=True)
        for file, text in zip(
            ("name", "id/vendor", "id/product"), [name, *usb_id.split(":")], strict=True
        ):
            (about / file).write_text(f"{text}\n")
        for link in links:
            (tmp_path / link).parent.mkdir(exist_ok=True)
            (tmp_path / link).symlink_to(f"../event{number}")
        return plugged.enter_context(closing(FifoPedal(tmp_path / f"event{number}")))

    with ExitStack() as plugged:
        yield plug


def test_the_pedal_is_learned_by_its_stable_link(plug, tmp_path):
    plug(0, "AT keyboard").up(ENTER)
    plug(1, "Touchpad").down(BTN_TOUCH)
    plug(2, "HID Keyboard", "1a86:e026", ["by-path/usb-1", "by-id/usb-1a86"]).down(KEY_B)
    learned = wait_for_press(30)
    assert str(learned.chord) == "b"
    assert learned.settings() == UsbPedalSettings(device=f"{tmp_path}/by-id/usb-1a86")


def test_twins_are_told_apart_only_by_their_ports(plug, tmp_path):
    plug(0, "FootSwitch", links=["by-path/usb-1"])
    plug(1, "FootSwitch", links=["by-path/usb-2", "by-id/usb-foot"]).down()
    assert wait_for_press(30).device == f"{tmp_path}/by-path/usb-2"
    with pytest.raises(DeviceError, match=r"2 input devices.*by-path"):
        open_pedal(UsbPedalSettings(device="FootSwitch"))


def test_a_keyboard_is_never_taken_for_a_pedal(plug):
    keyboard = plug(0, "AT keyboard")
    keyboard.down(ENTER)
    assert wait_for_press(30).settings() is None
    keyboard.down(LEFT_CTRL)
    keyboard.down(KEY_B)
    settings = wait_for_press(30).settings()
    assert settings == KeyboardSettings(device="AT keyboard", keys={"ctrl+b": "pedal"})
    open_pedal(settings.model_copy(update={"device": "AT\N{NO-BREAK SPACE}keyboard "})).close()


def test_no_press_and_no_device(plug):
    with pytest.raises(DeviceError, match="no input devices"):
        wait_for_press(30)
    plug(0, "AT keyboard")
    assert wait_for_press(0.01) is None
    with pytest.raises(DeviceError, match="present: 'AT keyboard'"):
        open_pedal(UsbPedalSettings(device="FootSwitch"))
