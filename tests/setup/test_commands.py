from pathlib import Path

import pytest
from serial.tools import list_ports

from rigd.cli.commands.doctor import doctor
from rigd.cli.commands.init import init
from rigd.errors import RigdError
from tests.cameras.offline import run_offline
from tests.cameras.v4l2_kernel import stand_in_kernel
from tests.cameras.webcam import Webcam


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    monkeypatch.setattr(list_ports, "comports", list)
    with stand_in_kernel(tmp_path) as kernel:
        yield kernel


@pytest.mark.timeout(1200)  # It holds several tests.
def test_init_and_doctor_as_processes(tmp_path):
    run_offline(Path(__file__).with_name("check_commands.py"), tmp_path)


def test_with_no_camera_nothing_is_written(kernel, tmp_path):
    with pytest.raises(RigdError, match=r"No camera was found.*--sim"):
        init(tmp_path / "rig")
    assert not (tmp_path / "rig").exists()


def test_a_bad_station_file_still_lists_what_is_plugged_in(kernel, tmp_path):
    kernel.plug(Webcam())
    (tmp_path / "station.toml").write_text(
        '[cameras.top]\ndriver = "uvc"\nusb_port = "/dev/video0"\n'
    )
    with pytest.raises(RigdError, match=r'(?s)two can swap.*serial = "A1B2", usb_port = "usb-0000'):
        doctor(tmp_path)
