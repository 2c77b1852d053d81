"""Gives every Python process under a test the devices of a desk, in place of the machine's."""

import json
import os
import tempfile
from pathlib import Path
from types import SimpleNamespace

from serial.tools import list_ports

from rigd_drivers.cameras.uvc import locking
from rigd_drivers.pedals import input_node
from tests.cameras.v4l2_kernel import stand_in_kernel
from tests.cameras.webcam import Webcam

DESK = Path(os.environ["RIGD_TEST_DESK"])


def comports():
    listed = json.loads((DESK / "adapters.json").read_text())
    return [Port(**port) for port in listed if Path(port["device"]).exists()]


class Port(SimpleNamespace):
    def __lt__(self, other):
        return self.device < other.device


class DeskWebcam(Webcam):
    def brightness(self):
        if (DESK / "dusk").exists():
            self.right_exposure = 320
        return super().brightness()


locking.OTHER_LIGHT_NS = 0
list_ports.comports = comports
input_node.DEV_INPUT, input_node.SYS_INPUT = DESK / "input", DESK / "sys_input"
standing_in = stand_in_kernel(Path(tempfile.mkdtemp(dir=DESK)))
kernel = standing_in.__enter__()
for number, entry in enumerate(json.loads((DESK / "webcams.json").read_text()), 1):
    socket = kernel.plug(DeskWebcam(**entry["webcam"]), number, vendor=entry.get("vendor", "046d"))
    socket.period_s = 1 / 30
    (socket.usb_path / "removable").write_text(entry.get("removable", "removable"))
