"""What `rigd init` makes of the devices that it finds."""

import sys
import tomllib

import pytest

from rigd.plugins import Plugins
from rigd.setup.attached import find_attached
from rigd.setup.new_station import arms, dialogue
from rigd_drivers.cameras.found import FoundCamera, Mode
from rigd_drivers.cameras.uvc import finding
from rigd_drivers.cameras.uvc.plugin import UVC
from rigd_drivers.device import DeviceError
from rigd_drivers.pedals.keys import Chord
from rigd_drivers.pedals.learn import LearnedPress
from rigd_drivers.servos.adapters import Adapter
from rigd_drivers.servos.identify import KOCH_FOLLOWER, KOCH_LEADER, FoundArm
from rigd_drivers.servos.settings import TeleopSettings
from tests.cameras.v4l2_kernel import stand_in_kernel
from tests.cameras.webcam import Webcam


class Scripted:
    is_live = True

    def __init__(self, *answers):
        self.answers, self.said = list(answers), []

    def say(self, text):
        self.said.append(text)

    def ask(self, question, default=""):
        return self.answers.pop(0)

    def forget_typing(self):
        pass


@pytest.mark.parametrize(
    ("modes", "chosen"),
    [
        ([(1920, 1080, 30), (640, 480, 60), (640, 480, 30), (320, 240, 30)], (640, 480, 30)),
        ([(640, 480, 15), (1280, 720, 29.97)], (1280, 720, 29.97)),
        ([(1344, 376, 30), (1344, 376, 100), (2560, 720, 30)], (672, 376, 30, True)),
        ([(641, 481, 30), (800, 600, 30)], (800, 600, 30)),
        ([], (640, 480, 30)),
    ],
)
def test_the_mode(modes, chosen, monkeypatch):
    camera = FoundCamera("Cam", "S", "port", tuple(Mode(*mode) for mode in modes))
    monkeypatch.setattr(finding, "find_cameras", lambda: [camera])
    assert [tuple(found.table.values()) for found in UVC.discover()] == [("S", *chosen)]


def test_a_camera_whose_sdk_is_missing_is_named_and_hides_no_other(tmp_path, monkeypatch):
    for sdk in ("pyrealsense2", "depthai"):
        monkeypatch.setitem(sys.modules, sdk, None)
    with stand_in_kernel(tmp_path) as kernel:
        kernel.plug(Webcam(), port=1)
        kernel.plug(Webcam(product="Intel(R) RealSense(TM) 435"), port=2, vendor="8086")
        kernel.plug(Webcam(product="Movidius MyriadX", modes=()), port=3, vendor="03e7")
        attached = find_attached(Plugins())
    (webcam,), (oak, realsense) = attached.devices, attached.problems
    assert webcam.found.title.startswith("Webcam C1")
    assert "'.[realsense]'" in realsense
    assert "'.[oak]'" in oak


def planned(monkeypatch, *found, dialogue=None, edit=str):
    adapters = {Adapter(f"/dev/tty{n}", "SAME", f"1-{n}"): arm for n, arm in enumerate(found)}

    def identify(adapter):
        if isinstance(adapters[adapter], DeviceError):
            raise adapters[adapter]
        return adapters[adapter]

    monkeypatch.setattr(arms, "identify_arm", identify)
    monkeypatch.setattr(arms, "list_adapters", lambda: list(adapters))
    return tomllib.loads(edit(arms.plan_arms(list(adapters), dialogue or Scripted()).text))


def arm(models, driver="dynamixel", baud=1_000_000):
    return FoundArm(driver, baud, dict(enumerate(models, 1)))


def test_a_koch_pair_needs_no_question_and_twin_adapters_are_bound_by_port(monkeypatch):
    pair = planned(monkeypatch, arm(KOCH_FOLLOWER), arm(KOCH_LEADER, baud=57600))["teleop"]["main"]
    assert pair["leader"] == {"usb_port": "1-1", "baud": 57600}
    assert pair["follower"] == {"usb_port": "1-0"}
    assert pair["model"] == "koch"


def test_a_pair_whose_servos_have_no_ids_yet_is_offered_its_table(monkeypatch):
    def uncomment(text):
        return text[text.index("# [teleop") :].replace("# ", "").replace("#", "")

    found = None, arm(["STS3215"], "feetech")
    assert list(planned(monkeypatch, *found)) == ["tap"]
    pair = TeleopSettings(**planned(monkeypatch, *found, edit=uncomment)["teleop"]["main"])
    assert (pair.driver, pair.allow_motion, pair.follower.usb_port) == ("feetech", False, "1-1")


def test_if_nothing_was_unplugged_no_leader_is_guessed(monkeypatch):
    so101 = arm(6 * ["STS3215"], "feetech")
    tables = planned(monkeypatch, so101, so101, dialogue=Scripted(""))
    assert list(tables) == ["tap", "arms"]
    assert tables["arms"] == {"main": {"driver": "tap", "model": "so101"}}


@pytest.mark.parametrize(
    ("found", "count"),
    [
        ([], 1),
        ([None, DeviceError("It is open in lerobot.")], 1),
        ([arm(7 * ["XL330-M288"])], 3),
        (4 * [arm(9 * ["XM430-W350"])], 6),
    ],
    ids=["none", "silent or held", "gello", "aloha"],
)
def test_other_arms_come_through_the_tap(monkeypatch, found, count):
    assert len(planned(monkeypatch, *found)["tap"]["required"]) == count


@pytest.mark.parametrize(
    ("key", "answers", "driver"),
    [
        ("enter", [], None),
        ("b", ["n"], None),
        ("b", ["Yes"], "pedal"),
        ("ctrl+alt+s", [], "keyboard"),
    ],
)
def test_a_keyboard_is_never_grabbed_unasked(monkeypatch, key, answers, driver):
    learned = LearnedPress("Some keyboard", "Some keyboard", Chord.parse(key), is_pedal=False)
    monkeypatch.setattr(dialogue, "wait_for_press", lambda timeout_s: learned)
    pedals = tomllib.loads(dialogue.pedal_text(Scripted(*answers))).get("pedals")
    assert (pedals and pedals["foot"]["driver"]) == driver
