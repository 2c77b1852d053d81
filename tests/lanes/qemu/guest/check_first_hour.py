"""`rigd init` and `rigd doctor` with nothing stood in for above the USB wire."""

import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import cv2

from rigd.config.station import load_station
from tests.cameras.pump import pumping
from tests.cameras.webcam import Webcam
from tests.lanes.qemu.guest.check_pedal import NAME, plugged
from tests.lanes.qemu.guest.usb_webcam import UsbWebcam
from tests.pedals.fifo import KEY_B
from tests.setup.desks import at_a_terminal

MODES = (("mjpeg", 160, 120, 5),)  # All that an emulated processor can encode twice over.
NOBODY = 65534


def doctor(folder, **options):
    command = [sys.executable, "-m", "rigd", "doctor", "--config", folder, "--json"]
    result = subprocess.run(command, stdout=subprocess.PIPE, **options)
    return json.loads(result.stdout)["findings"]


def messages(findings, check, subject):
    return " ".join(
        f["message"] for f in findings if (f["check"], f["subject"]) == (check, subject)
    )


def test_twin_webcams_and_a_pedal(tmp_path, capsys):
    twins = [UsbWebcam(Webcam(serial="0001", modes=MODES), port) for port in (0, 1)]
    with twins[0], twins[1], plugged() as set_key:
        with at_a_terminal("init", tmp_path) as terminal:
            terminal.answer("Name camera_1", "top")
            terminal.answer("Name camera_2", "wrist")
            terminal.expect("Press the pedal")
            with pumping(lambda: [set_key(KEY_B, value) for value in (1, 0)], period_s=0.5):
                terminal.expect("Next: rigd doctor")
        print(terminal.shown)
        station = load_station(tmp_path)
        assert [camera.usb_port for camera in station.cameras.values()] == [
            t.bus_info for t in twins
        ]
        assert station.pedals["foot"].device == NAME
        assert cv2.imread(str(tmp_path / "camera-views/top.jpg")).shape == (120, 160, 3)

        alias = Path("/dev/as_in_a_container")
        os.mknod(alias, stat.S_IFCHR, Path("/dev/video0").stat().st_rdev)
        with alias.open():
            findings = doctor(tmp_path)
    with capsys.disabled():
        print(f"\n{station.file.read_text()}")
        print(*(" | ".join(map(str, finding.values())) for finding in findings), sep="\n")
    assert "delivers samples" in messages(findings, "device", "wrist")
    assert "480 Mbit/s" in messages(findings, "usb", "top")
    assert "shared with wrist" in messages(findings, "usb", "top")
    assert f"(process {os.getpid()})" in messages(findings, "holders", "top")
    assert messages(findings, "pedal", "foot") == "It opens."


def test_a_user_outside_the_groups_is_told_which_to_join():
    folder = Path("/srv/station")  # Others may read it, unlike pytest's folders.
    folder.mkdir()
    (folder / "station.toml").write_text(
        '[cameras.top]\ndriver = "uvc"\nserial = "A1B2"\n'
        f'[pedals.foot]\ndriver = "pedal"\ndevice = "{NAME}"\n'
    )
    with UsbWebcam(Webcam(modes=MODES)), plugged():
        findings = doctor(folder, user=NOBODY, group=NOBODY, extra_groups=[])
    assert "usermod -aG video" in messages(findings, "device", "top")
    assert "usermod -aG input" in messages(findings, "pedal", "foot")
    assert "Cannot write" in messages(findings, "disk", str(folder))
