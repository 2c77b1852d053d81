import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from rigd_drivers.cameras.oak.settings import OakSettings
from rigd_drivers.cameras.realsense.settings import RealSenseSettings
from rigd_drivers.device import DeviceError, Site
from tests.cameras.offline import run_offline
from tests.conformance.opening import open_device

SDKS = {"realsense": "pyrealsense2", "oak": "depthai"}


@pytest.mark.parametrize("extra", SDKS)
def test_driver_on_its_real_sdk(extra, tmp_path):
    if find_spec(SDKS[extra]) is None:
        pytest.skip(f"needs the extra '{extra}'")
    run_offline(Path(__file__).with_name(f"check_{extra}.py"), tmp_path)


@pytest.mark.parametrize(
    ("extra", "kind"), [("realsense", RealSenseSettings), ("oak", OakSettings)]
)
def test_a_missing_extra_names_its_install_command(extra, kind, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, SDKS[extra], None)
    with pytest.raises(DeviceError, match=rf"{SDKS[extra]} is not.*pip install '\.\[{extra}\]'"):
        open_device(kind(driver=extra, serial="1"), "top", Site(tmp_path, tmp_path))
