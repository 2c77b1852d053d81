import errno
import subprocess
import time
from contextlib import closing
from unittest import mock

import cv2
import pytest
from pydantic import ValidationError

from rigd_drivers.cameras import silence
from rigd_drivers.cameras.uvc import abi, locking
from rigd_drivers.cameras.uvc.abi import Cid
from rigd_drivers.cameras.uvc.finding import find_cameras
from rigd_drivers.cameras.uvc.settings import UvcSettings
from rigd_drivers.device import DeviceError, Site
from rigd_drivers.samples import LIGHT_CHANGED, Trouble
from tests.cameras.v4l2_kernel import stand_in_kernel
from tests.cameras.webcam import FACTORY, RIGHT_HALF_TINT, WELL_EXPOSED, Webcam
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

SIZE = {"driver": "uvc", "width": 160, "height": 120}


@pytest.fixture
def kernel(tmp_path):
    with stand_in_kernel(tmp_path) as kernel:
        yield kernel


@pytest.fixture
def camera(kernel, tmp_path):
    def open_camera(**keys):
        settings = UvcSettings(**SIZE | {"serial": "A1B2"} | keys)
        return closing(open_device(settings, "top", Site(tmp_path, tmp_path)))

    return open_camera


def first(device, stream="top"):
    items = collect(device, [stream], 1)
    return descriptions(items)[stream], samples(items, stream)[0]


class TestConformance(Conformance):
    @pytest.fixture(params=[{}, {"format": "yuyv"}, {"side_by_side": True, "width": 80}], ids=str)
    def bench(self, request, kernel, tmp_path):
        socket = kernel.plug(Webcam())
        return Bench(
            UvcSettings(**SIZE | {"serial": "A1B2"} | request.param),
            Site(tmp_path, tmp_path),
            identity="A1B2",
            unplug=lambda: kernel.unplug(socket),
            plug=lambda: kernel.plug(Webcam()),
            hang=socket.hang,
            wake=socket.wake,
        )


def test_twins_are_an_error_that_names_their_ports_and_a_port_tells_them_apart(kernel, camera):
    kernel.plug(Webcam(product="Far"), port=4)
    kernel.plug(Webcam(product="Near"), port=2)
    with pytest.raises(
        DeviceError, match=r'2 cameras have serial A1B2.*14.0-2" or usb_port = .*14.0-4"'
    ):
        camera()
    for port in ("usb-0000:00:14.0-4", "1-4"):
        with camera(usb_port=port) as device:
            assert first(device)[0].hardware.model == "Far"


def test_a_udev_link_binds_too(kernel, camera):
    kernel.plug(Webcam(product="Other"), port=1)
    (kernel.dev / "CAM_HIGH").symlink_to(kernel.plug(Webcam(product="High"), port=2).path.name)
    with camera(serial=None, usb_port=str(kernel.dev / "CAM_HIGH")) as device:
        assert first(device)[0].hardware.model == "High"


def test_an_absent_camera_lists_those_present(kernel, camera):
    kernel.plug(Webcam(serial="ZZ"))
    with pytest.raises(DeviceError, match=r'No camera has serial A1B2.*Webcam C1 \(serial = "ZZ"'):
        camera()


def test_finding_skips_metadata_nodes_and_realsense(kernel):
    kernel.plug(Webcam())
    kernel.plug(Webcam(product="Intel(R) RealSense(TM) Depth Camera 435"), port=2)
    [found] = find_cameras()
    assert (found.serial, found.modes) == ("A1B2", ((160, 120, 15), (160, 120, 30)))


@pytest.mark.parametrize("keys", [{}, {"usb_port": "/dev/video2"}, {"usb_port": "0"}])
def test_enumeration_order_binds_nothing(keys):
    with pytest.raises(ValidationError, match=r"serial or usb_port"):
        UvcSettings(driver="uvc", **keys)


def test_mjpeg_is_preferred_and_yuyv_is_used_where_only_it_has_the_rate(kernel, camera):
    kernel.plug(Webcam())
    for fps, expected in ((30, "mjpeg"), (29.97, "mjpeg"), (15, "yuyv")):
        with camera(fps=fps) as device:
            assert first(device)[1].pixel_format == expected


def test_a_mode_that_it_lacks_lists_its_modes_and_its_link(kernel, camera):
    kernel.plug(Webcam())
    with pytest.raises(DeviceError, match=r"at 160x120 and 60 fps.*480 Mbit/s.*160x120 at 15, 30"):
        camera(fps=60)


def test_padded_rows_are_dropped(kernel, camera):
    kernel.plug(Webcam()).padding = 64
    with camera(format="yuyv") as device:
        pixels = first(device)[1].pixels
    assert (pixels[1:, :80] == (WELL_EXPOSED, 128)).all()


@pytest.mark.parametrize("pixel_format", ["mjpeg", "yuyv"])
def test_side_by_side_gives_two_views_with_one_stamp(kernel, camera, pixel_format):
    kernel.plug(Webcam())
    with camera(side_by_side=True, width=80, format=pixel_format) as device:
        items = collect(device, ["top_left", "top_right"], 1)
    [left], [right] = samples(items, "top_left"), samples(items, "top_right")
    assert left.stamp == right.stamp
    assert int(left.pixels[60, 40, 0]) == pytest.approx(WELL_EXPOSED, abs=1)
    assert int(right.pixels[60, 40, 0]) == pytest.approx(WELL_EXPOSED + RIGHT_HALF_TINT, abs=1)


def test_controls_lock_where_they_settled_and_are_released_on_close(kernel, camera):
    webcam = kernel.plug(Webcam()).webcam
    with camera() as device:
        stream, frame = first(device)
        assert webcam.controls == {
            Cid.EXPOSURE_AUTO: 1,
            Cid.EXPOSURE_ABSOLUTE: 120,
            Cid.EXPOSURE_AUTO_PRIORITY: 0,
            Cid.AUTO_WHITE_BALANCE: 0,
            Cid.WHITE_BALANCE_TEMPERATURE: 4000,
            Cid.FOCUS_AUTO: 0,
            Cid.FOCUS_ABSOLUTE: 35,
        }
    assert ["set focus" in warning for warning in stream.warnings] == [True]
    assert (frame.stamp.exposure_ns, frame.stamp.to_event_ns) == (12_000_000, -6_000_000)
    assert webcam.controls == FACTORY | {Cid.EXPOSURE_ABSOLUTE: 120, Cid.FOCUS_ABSOLUTE: 35}


def test_a_camera_that_misreports_its_exposure_still_locks_at_the_right_brightness(kernel, camera):
    kernel.plug(Webcam(reports_exposure=False, right_exposure=40))
    with camera() as device:
        stream, frame = first(device)
    luma = cv2.imdecode(frame.pixels, cv2.IMREAD_GRAYSCALE)
    assert int(luma[60, 40]) == pytest.approx(WELL_EXPOSED, rel=0.12)
    assert ["set focus" in warning for warning in stream.warnings] == [True]


def test_in_the_dark_exposure_stops_at_the_frame_period_and_says_so(kernel, camera):
    kernel.plug(Webcam(right_exposure=1500))
    with camera() as device:
        stream, frame = first(device)
    assert frame.stamp.exposure_ns == 33_300_000
    assert "darker" in stream.warnings[0]


def test_a_camera_that_returns_gets_the_same_lock(kernel, camera):
    socket = kernel.plug(Webcam())
    with camera():
        kernel.unplug(socket)
    webcam = kernel.plug(Webcam(right_exposure=200, sharp_focus=90)).webcam
    with camera():
        assert (webcam.controls[Cid.EXPOSURE_ABSOLUTE], webcam.controls[Cid.FOCUS_ABSOLUTE]) == (
            120,
            35,
        )


def test_a_lock_made_in_the_dark_is_made_again_when_the_light_comes_on(kernel, camera):
    webcam = kernel.plug(Webcam()).webcam
    with mock.patch.object(webcam, "brightness", return_value=5):
        device = camera().thing
        first(device)
    with closing(device):
        assert "has light now" in failure(device)
    with camera() as device:
        assert first(device)[1].stamp.exposure_ns == 12_000_000


def test_after_the_light_has_changed_exposure_is_locked_anew_and_focus_stays(
    kernel, camera, monkeypatch
):
    monkeypatch.setattr(locking, "OTHER_LIGHT_NS", 0)
    monkeypatch.setattr(locking, "LOOK_PERIOD_NS", 0)
    webcam = kernel.plug(Webcam()).webcam
    with camera() as device:
        assert not any(isinstance(item, Trouble) for item in collect(device, ["top"], 5))
        webcam.right_exposure, webcam.sharp_focus = 320, 90
        *_, trouble = read_until(device, lambda items: items and isinstance(items[-1], Trouble))
        assert trouble.counter == LIGHT_CHANGED and "much darker" in trouble.message
        assert webcam.controls[Cid.EXPOSURE_ABSOLUTE] == 120
    with camera() as device:
        assert not any(isinstance(item, Trouble) for item in collect(device, ["top"], 5))
        held = [webcam.controls[cid] for cid in (Cid.EXPOSURE_ABSOLUTE, Cid.FOCUS_ABSOLUTE)]
    assert held == [320, 35]


@pytest.mark.parametrize(
    ("each_second", "change"),
    [
        ([100] + [60] * 15, "darker"),
        ([100] + [150] * 15, "brighter"),
        ([100] + [60] * 14, None),
        ([100] + ([60] * 10 + [90]) * 5 + [60], None),
        ([100] + [130] * 60, None),
        ([100] + [16] * 60, None),
        ([100] + [60] * 20 + [100], None),
    ],
)
def test_only_a_lasting_change_of_light_counts(each_second, change):
    watch = locking.LightWatch(100)
    for second, brightness in enumerate(each_second):
        watch.look(second * 10**9, brightness)
    assert watch.change == change


def test_inputs_that_share_a_port_are_found_by_their_links(kernel, camera):
    (kernel.dev / "v4l/by-path").mkdir(parents=True)
    ports = ["PCI:0000:03:00.0", "PCI:0000:03:00.0", "platform:isp", "platform:isp"]
    for number, port in enumerate(ports):
        socket = kernel.plug(Webcam(serial=None), number)
        socket.port = port
        (kernel.dev / f"v4l/by-path/input{number}").symlink_to(socket.path)
    assert [found.port[-6:] for found in find_cameras()] == ["input0", "input1"]
    with pytest.raises(
        DeviceError, match=r'apart with usb_port = ".*input0" or usb_port = ".*input1"'
    ):
        camera(serial=None, usb_port=ports[0])


def test_the_chosen_focus_is_a_setting_and_the_user_is_told_to_keep_it(kernel, camera, tmp_path):
    webcam = kernel.plug(Webcam()).webcam

    def restarted(**keys):
        (tmp_path / "top.lock.json").unlink(missing_ok=True)
        with camera(**keys) as device:
            return first(device)[0]

    before = restarted()
    assert before.hardware.settings["focus"] == 35 and "set focus = 35" in before.warnings[0]
    webcam.sharp_focus = 90
    assert restarted().hardware.settings["focus"] == 90
    kept = restarted(focus=35)
    assert (kept.hardware, kept.warnings) == (before.hardware, ())


def test_declared_exposure_and_focus_win(kernel, camera):
    webcam = kernel.plug(Webcam()).webcam
    with camera(exposure_ms=8, focus=10) as device:
        assert not first(device)[0].warnings
        assert (webcam.controls[Cid.EXPOSURE_ABSOLUTE], webcam.controls[Cid.FOCUS_ABSOLUTE]) == (
            80,
            10,
        )


@pytest.mark.parametrize(
    ("stuck", "name"),
    [
        (Cid.EXPOSURE_AUTO, "exposure"),
        (Cid.FOCUS_AUTO, "focus"),
        (Cid.AUTO_WHITE_BALANCE, "white balance"),
        (Cid.EXPOSURE_AUTO_PRIORITY, "frame rate"),
    ],
)
def test_a_control_that_will_not_lock_is_a_warning(kernel, camera, stuck, name):
    kernel.plug(Webcam(stuck=(stuck,)))
    with camera(focus=35) as device:
        stream, frame = first(device)
    assert [warning.split(",")[0] for warning in stream.warnings] == [f"Its {name} will not lock"]
    assert (frame.stamp.exposure_ns is None) == (name == "exposure")


def test_a_capture_card_has_no_controls_and_no_rate(kernel, camera):
    kernel.plug(Webcam(controls={})).errors[abi.S_PARM] = errno.ENOTTY
    with camera(focus=3) as device:
        rate, focus = first(device)[0].warnings
    assert "rate cannot be set" in rate
    assert "does not take focus = 3" in focus


def test_hardware_stamps_mark_the_start_of_exposure(kernel, camera):
    parameters = kernel.sysfs / "module/uvcvideo/parameters"
    parameters.mkdir(parents=True)
    (parameters / "hwtimestamps").write_text("1\n")
    kernel.plug(Webcam())
    with camera() as device:
        stream, frame = first(device)
    assert (stream.hardware.settings["hwtimestamps"], frame.stamp.to_event_ns) == (True, 6_000_000)


@pytest.mark.parametrize("clock", [time.time_ns, lambda: 0], ids=["wall clock", "none"])
def test_falling_back_to_arrival_time_is_reported_with_the_fix(kernel, camera, clock):
    socket = kernel.plug(Webcam())
    with camera() as device:
        assert first(device)[0].clock_source == "driver"
        socket.clock = clock
        stream, frame = first(device)
    assert (stream.clock_source, frame.stamp.station_ns) == ("arrival", None)
    assert "echo -n monotonic" in stream.warnings[-1]


def test_a_driver_that_does_not_count_is_counted_for(kernel, camera):
    kernel.plug(Webcam()).sequence_step = 0
    with camera() as device:
        items = collect(device, ["top"], 4)
    assert [frame.stamp.seq for frame in samples(items, "top")] == [0, 1, 2, 3]
    assert descriptions(items)["top"].seq_source == "host"


@pytest.mark.parametrize("pixel_format", ["mjpeg", "yuyv"])
@pytest.mark.parametrize(
    "damage",
    [(abi.FLAG_ERROR, bytes), (0, lambda data: data[: len(data) // 2]), (0, lambda data: b"")],
    ids=["flagged", "cut", "empty"],
)
def test_a_damaged_frame_is_counted_and_leaves_a_gap(kernel, camera, pixel_format, damage):
    socket = kernel.plug(Webcam())
    with camera(format=pixel_format) as device:
        before = first(device)[1]
        socket.damage.append(damage)
        trouble, after = collect(device, ["top"], 1)
    assert isinstance(trouble, Trouble)
    assert (trouble.counter, after.stamp.seq - before.stamp.seq) == ("damaged_frames", 2)


def test_padding_after_a_jpeg_is_cut(kernel, camera):
    socket = kernel.plug(Webcam())
    with camera() as device:
        socket.damage.append((0, lambda data: data + bytes(500)))
        assert first(device)[1].pixels[-2:].tobytes() == b"\xff\xd9"


def test_a_hang_is_an_error_that_names_the_camera(kernel, camera, monkeypatch):
    monkeypatch.setattr(silence, "SILENCE_S", 0.3)
    socket = kernel.plug(Webcam())
    with camera() as device:
        socket.hang()
        assert "Webcam C1 (serial A1B2) sends no frames" in failure(device)


def test_a_stalled_host_is_not_blamed_on_the_camera():
    watch = silence.SilenceWatch(["a", "b"], fps=30)
    watch.heard("a")
    assert watch.silent_after(waited_s=60, timeout_s=1) is None
    assert watch.silent_after(waited_s=1, timeout_s=1) == "a"


def test_a_full_bus_says_so(kernel, camera):
    kernel.plug(Webcam()).errors[abi.STREAMON] = errno.ENOSPC
    with pytest.raises(DeviceError, match=r"no bandwidth left. Move it to another USB controller"):
        camera()


def test_a_busy_camera_names_its_holder(kernel, camera):
    socket = kernel.plug(Webcam())
    socket.errors[abi.S_FMT] = errno.EBUSY
    with (
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=[socket.fifo]) as holder,
        pytest.raises(DeviceError, match=rf"in use by \w+ \(process {holder.pid}\)"),
    ):
        camera()


def test_a_forbidden_node_names_the_group(kernel, camera):
    kernel.plug(Webcam()).errors[abi.QUERYCAP] = errno.EACCES
    with pytest.raises(DeviceError, match=r"may not open .*video0. Run `sudo usermod -aG video"):
        camera()
