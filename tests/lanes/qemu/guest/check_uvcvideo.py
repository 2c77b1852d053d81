"""The UVC driver on the kernel's own uvcvideo, in front of an emulated USB camera."""

import subprocess
import time
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import pytest

from rigd.capture.reader import DeviceLost, DeviceReader
from rigd_drivers.cameras.uvc.abi import Cid
from rigd_drivers.cameras.uvc.finding import find_cameras
from rigd_drivers.cameras.uvc.settings import UvcSettings
from rigd_drivers.device import DeviceError, Site
from rigd_drivers.samples import Frame, Trouble
from tests.cameras.webcam import Webcam
from tests.conformance.opening import open_device
from tests.conformance.suite import Bench, Conformance, collect, descriptions, failure, samples
from tests.lanes.qemu.guest.usb_webcam import UsbWebcam

MODES = (("mjpeg", 160, 120, 15), ("yuyv", 160, 120, 15))
TABLE = {"driver": "uvc", "serial": "A1B2", "width": 160, "height": 120, "fps": 15}
PARAMETERS = Path("/sys/module/uvcvideo/parameters")


@pytest.fixture
def usb():
    with UsbWebcam(Webcam(modes=MODES)) as usb:
        yield usb


@pytest.fixture
def opened(tmp_path):
    return lambda **keys: closing(
        open_device(UvcSettings(**TABLE | keys), "top", Site(tmp_path, tmp_path))
    )


@pytest.fixture
def parameter():
    before = {}

    def change(name, value):
        before[name] = (PARAMETERS / name).read_text().strip()
        (PARAMETERS / name).write_text(value)

    yield change
    for name, value in before.items():
        (PARAMETERS / name).write_text(value)


class TestConformance(Conformance):
    @pytest.fixture
    def bench(self, usb, tmp_path):
        return Bench(
            UvcSettings(**TABLE),
            Site(tmp_path, tmp_path),
            identity="A1B2",
            unplug=usb.unplug,
            plug=usb.plug,
            hang=lambda: setattr(usb, "hung", True),
            wake=lambda: setattr(usb, "hung", False),
        )


def test_it_is_found_once_with_its_identity(usb):
    [found] = find_cameras()
    assert (found.model, found.serial, found.port) == ("Webcam C1", "A1B2", usb.bus_info)
    assert found.modes == ((160, 120, 15),)


@pytest.mark.parametrize("pixel_format", ["mjpeg", "yuyv"])
def test_bytes_arrive_as_the_camera_sent_them(usb, opened, pixel_format):
    with opened(format=pixel_format, focus=35) as device:
        items = collect(device, ["top"], 20)
        sent = {usb.webcam.picture(pixel_format, 160, 120, count) for count in range(256)}
    stream, frame = descriptions(items)["top"], samples(items, "top")[-1]
    assert frame.pixels.tobytes() in sent
    assert (stream.clock_source, stream.hardware.firmware, stream.warnings) == (
        "driver",
        "0107",
        (),
    )
    assert frame.stamp.station_ns <= frame.stamp.host_ns


def test_the_lock_reaches_the_camera(usb, opened):
    with opened() as device:
        frame = samples(collect(device, ["top"], 1), "top")[0]
        held = dict(usb.webcam.controls)
    automatic = (Cid.EXPOSURE_AUTO_PRIORITY, Cid.AUTO_WHITE_BALANCE, Cid.FOCUS_AUTO)
    assert [held[cid] for cid in (Cid.EXPOSURE_AUTO, *automatic)] == [1, 0, 0, 0]
    assert (held[Cid.EXPOSURE_ABSOLUTE], held[Cid.FOCUS_ABSOLUTE]) == (120, 35)
    assert frame.stamp.exposure_ns == 12_000_000
    assert [usb.webcam.controls[cid] for cid in (Cid.EXPOSURE_AUTO, *automatic)] == [3, 1, 1, 1]


def test_a_control_that_will_not_lock_is_a_warning(opened):
    with UsbWebcam(Webcam(modes=MODES, stuck=(Cid.FOCUS_AUTO,))), opened() as device:
        assert "focus will not lock" in descriptions(collect(device, ["top"], 1))["top"].warnings[0]


def test_twins_are_told_apart_by_port(usb, opened):
    with UsbWebcam(Webcam(product="Twin", modes=MODES), port=1) as twin:
        with pytest.raises(DeviceError, match=f'2 cameras.*usb_port = "{twin.bus_info}"'):
            opened()
        with opened(usb_port=twin.bus_info) as device:
            assert descriptions(collect(device, ["top"], 1))["top"].hardware.model == "Twin"


def test_udev_s_link_binds(usb, opened):
    [link] = Path("/dev/v4l/by-id").glob("*index0")
    with opened(serial=None, usb_port=str(link)) as device:
        assert descriptions(collect(device, ["top"], 1))["top"].hardware.serial == "A1B2"


@pytest.mark.parametrize("nodrop", ["0", "1"])
def test_a_damaged_frame_leaves_a_gap(opened, parameter, nodrop):
    parameter("nodrop", nodrop)  # It is read when a camera is plugged in.
    with UsbWebcam(Webcam(modes=MODES)) as usb, opened() as device:
        items = collect(device, ["top"], 2)
        usb.frames_to_damage = 3
        items += collect(device, ["top"], 25)
    steps = [b.stamp.seq - a.stamp.seq for a, b in pairwise(samples(items, "top"))]
    assert max(steps) >= 4
    assert sum(isinstance(item, Trouble) for item in items) == 3 * int(nodrop)


def test_a_kernel_on_the_wall_clock_is_reported_and_the_fix_works(usb, opened, parameter):
    parameter("clock", "realtime")
    with opened(focus=35) as device:
        stream = descriptions(collect(device, ["top"], 1))["top"]
    assert stream.clock_source == "arrival"
    subprocess.run(
        stream.warnings[0].split("run: ")[1].replace("sudo ", ""),
        shell=True,
        check=True,
        executable="bash",
    )
    with opened(focus=35) as device:
        assert descriptions(collect(device, ["top"], 1))["top"].clock_source == "driver"


def test_a_hang_is_named(usb, opened):
    with opened() as device:
        usb.hung = True
        assert "Webcam C1 (serial A1B2) sends no frames" in failure(device)


def test_the_daemon_s_reader_takes_it_back_with_no_new_settling(usb, tmp_path, capsys):
    def wait_for(kind):
        while not any(isinstance(item, kind) for item in reader.take(0.05)):
            pass

    reader = DeviceReader(
        lambda: open_device(UvcSettings(**TABLE), "top", Site(tmp_path, tmp_path)), ["top"]
    )
    with closing(reader):
        wait_for(Frame)
        usb.unplug()
        wait_for(DeviceLost)
        usb.webcam = Webcam(modes=MODES, right_exposure=60)
        plugged_s = time.monotonic()
        usb.plug()
        wait_for(Frame)
        took_s = time.monotonic() - plugged_s
        assert usb.webcam.controls[Cid.EXPOSURE_ABSOLUTE] == 120
    with capsys.disabled():
        print(f"\nFrames flowed {took_s:.1f} s after the plug went in.")
