import os
import subprocess
import sys
import time
from contextlib import closing
from datetime import timedelta

import cv2
import numpy as np
import pytest

from rigd_drivers.cameras import silence
from rigd_drivers.cameras.oak.settings import OakSettings
from rigd_drivers.device import DeviceError, Site
from tests.cameras.host_oak import (
    COLOUR,
    DISTORTION,
    HEIGHT,
    LEFT,
    MATRIX,
    RIGHT,
    WIDTH,
    HostOak,
    dai,
    plugged_in,
)
from tests.cameras.pump import pumping
from tests.conformance.opening import open_device
from tests.conformance.suite import (
    Bench,
    Conformance,
    collect,
    descriptions,
    failure,
    read_until,
    samples,
)

TABLE = {"driver": "oak", "serial": "14442C10", "width": WIDTH, "height": HEIGHT}
SYNC = dai.CameraControl.FrameSyncMode


@pytest.fixture
def oak(monkeypatch):
    monkeypatch.setenv("DEPTHAI_PROTOCOL", "usb")
    with plugged_in(HostOak()) as oak:
        yield oak


@pytest.fixture
def opened(tmp_path):
    return lambda **keys: closing(
        open_device(OakSettings(**TABLE | keys), "top", Site(tmp_path, tmp_path))
    )


def one(oak, device, stream="top", end_ns=None, **options):
    oak.send(end_ns or time.monotonic_ns(), 5_000_000_000, **options)
    items = collect(device, [stream], 1)
    return descriptions(items).get(stream), samples(items, stream)[0]


class TestConformance(Conformance):
    @pytest.fixture
    def bench(self, oak, tmp_path):
        with pumping(lambda: oak.send(now_ns := time.monotonic_ns(), now_ns - 10**9)):
            yield Bench(
                OakSettings(**TABLE, depth=True),
                Site(tmp_path, tmp_path),
                identity="14442C10",
                unplug=oak.unplug,
                plug=lambda: setattr(oak, "plugged", True),
                hang=lambda: setattr(oak, "hung", True),
                wake=lambda: setattr(oak, "hung", False),
            )


def test_nothing_is_left_on_when_the_sdk_is_imported():
    """The import is stopped where it begins, so the SDK never runs with the settings given here."""
    code = """
import os, sys
def audit(event, arguments):
    if event == "import" and arguments[0] == "depthai":
        ours = [f"{k[8:]}={v}" for k, v in os.environ.items() if k.startswith("DEPTHAI_")]
        print(*sorted(ours), flush=True)
        os._exit(0)
sys.addaudithook(audit)
import rigd_drivers.cameras.oak.finding
"""
    bare = {key: value for key, value in os.environ.items() if not key.startswith("DEPTHAI_")}
    printed = subprocess.check_output([sys.executable, "-c", code], env=bare, text=True)
    assert printed.split() == [
        "AUTOCALIBRATION=OFF",
        "CRASHDUMP_TIMEOUT=0",
        "DISABLE_CRASHDUMP_COLLECTION=1",
        "DISABLE_FEEDBACK=1",
        "DISABLE_STARTUP_NOTIFICATIONS=1",
        "PROTOCOL=usb",
        "TELEMETRY=0",
    ]


def test_the_stamp_is_the_sdk_s_own_mid_exposure(oak, opened):
    with opened() as device:
        stream, frame = one(oak, device)
    middle = oak.last_frame.getTimestamp(dai.CameraExposureOffset.MIDDLE)
    assert (
        timedelta(microseconds=(frame.stamp.station_ns + frame.stamp.to_event_ns) // 1000) == middle
    )
    assert (frame.stamp.device_ns, frame.stamp.exposure_ns) == (5_000_000_000, 8_000_000)
    assert (stream.clock_source, stream.warnings, oak.reconnections) == ("driver", (), 0)


@pytest.mark.parametrize("jump_ns", [-(10**9), 3600 * 10**9], ids=["backwards", "future"])
def test_when_the_sdk_s_sync_fails_the_camera_s_clock_takes_over(oak, opened, jump_ns):
    with opened() as device:
        _, good = one(oak, device)
        stream, frame = one(oak, device, end_ns=good.stamp.station_ns + jump_ns)
    assert (stream.clock_source, frame.stamp.station_ns) == ("device", None)
    assert "update depthai" in stream.warnings[0]


def test_padded_pixels_match_the_sdk_s_own_conversion(oak, opened):
    with opened() as device:
        _, frame = one(oak, device)
    assert oak.last_frame.getStride() > WIDTH
    ours = cv2.cvtColor(frame.pixels, cv2.COLOR_YUV2BGR_NV12)
    assert np.abs(ours.astype(int) - oak.last_frame.getCvFrame()).max() <= 1


def test_intrinsics_follow_each_frame(oak, opened):
    def crop(frame):
        frame.setTransformation(frame.getTransformation().addCrop(8, 0, WIDTH - 8, HEIGHT))

    with opened() as device:
        lens = one(oak, device)[0].intrinsics
        assert (np.array(lens.matrix).tolist(), list(lens.distortion)) == (MATRIX, DISTORTION)
        assert one(oak, device)[0] is None
        assert one(oak, device, edit=crop)[0].intrinsics.matrix[0][2] == MATRIX[0][2] - 8
        blank = dai.ImgTransformation(WIDTH, HEIGHT)
        assert one(oak, device, edit=lambda f: f.setTransformation(blank))[0].intrinsics is None


@pytest.mark.parametrize(
    ("platform", "aligner"), [(dai.Platform.RVC2, "StereoDepth"), (dai.Platform.RVC4, "ImageAlign")]
)
def test_depth_is_in_millimetres_and_aligned_to_colour(oak, opened, platform, aligner):
    oak.platform = platform
    with opened(depth=True) as device:
        stream, frame = one(oak, device, "top_depth")
    assert (frame.pixels * stream.scale_m == 1.5).all()
    assert {("CAM_A", f"{aligner}.inputAlignTo"), ("CAM_B", "StereoDepth.left")} <= set(oak.links)


def test_exposure_and_focus_are_fixed(oak, opened):
    with opened(exposure_ms=4, iso=800):
        control = oak.controls[COLOUR]
    assert (control.expManual.exposureTimeUs, control.expManual.sensitivityIso) == (4000, 800)
    assert control.getLensPosition() == 135


@pytest.mark.parametrize(
    ("sync", "modes"),
    [("master", [SYNC.INPUT, SYNC.OUTPUT, SYNC.INPUT]), ("slave", [SYNC.INPUT] * 3)],
)
def test_frame_sync(oak, opened, sync, modes):
    with opened(sync=sync, depth=True) as device:
        assert one(oak, device)[0].sync == sync
    assert [oak.controls[socket].frameSyncMode for socket in (COLOUR, LEFT, RIGHT)] == modes


def test_frame_sync_on_the_newer_platform(oak, opened):
    oak.platform = dai.Platform.RVC4
    with opened(sync="slave"):
        assert oak.role == dai.ExternalFrameSyncRole.SLAVE


def test_a_trigger_that_never_comes_is_named(oak, opened, monkeypatch):
    monkeypatch.setattr(silence, "FIRST_FRAME_S", 0)
    monkeypatch.setattr(silence, "SILENCE_S", 0.2)
    with opened(sync="trigger") as device:
        assert oak.controls[COLOUR].getCommand(dai.CameraControl.Command.EXTERNAL_TRIGGER)
        assert "pulses reach its sync input" in failure(device)


def test_a_cut_frame_is_counted(oak, opened):
    with opened() as device:
        oak.send(time.monotonic_ns(), 1, edit=lambda frame: frame.setData(bytes(100)))
        assert [item.counter for item in read_until(device, bool)] == ["damaged_frames"]


def test_usb_2_is_a_warning(oak, opened):
    oak.speed = dai.UsbSpeed.HIGH
    with opened() as device:
        assert "USB 2 link" in one(oak, device)[0].warnings[0]


@pytest.mark.parametrize(
    ("state", "keys", "message"),
    [
        ({}, {"serial": "99"}, r'No OAK has the serial 99.*serial = "14442C10"'),
        ({}, {"serial": "99", "address": "127.0.0.1"}, "has the serial 14442C10, not 99"),
        ({}, {"socket": "CAM_D"}, "one of: CAM_A, CAM_B, CAM_C"),
        ({}, {"sync": "master"}, "Only an OV9282 or OV9782 can drive"),
        ({"sensors": {COLOUR: "IMX378"}}, {"depth": True}, "no calibrated stereo pair"),
        ({"lens_position": 0}, {}, "Set focus"),
        ({"state": dai.XLinkDeviceState.X_LINK_BOOTED}, {}, "in use by another program"),
    ],
)
def test_what_cannot_work_says_why(oak, opened, state, keys, message):
    vars(oak).update(state)
    with pytest.raises(DeviceError, match=message):
        opened(**keys)
