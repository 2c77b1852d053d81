import time
from contextlib import closing

import cv2
import numpy as np
import pytest
from pydantic import ValidationError

from rigd.timing.clock import StreamClock
from rigd_drivers.cameras import silence
from rigd_drivers.cameras.realsense.settings import RealSenseSettings
from rigd_drivers.device import DeviceError, Site
from rigd_drivers.samples import Stamp, Trouble
from tests.cameras.pump import pumping
from tests.cameras.software_realsense import (
    HEIGHT,
    OPTION,
    WIDTH,
    WRAP,
    SoftwareCamera,
    rs,
    shared_context,
)
from tests.conformance.opening import open_device
from tests.conformance.suite import Bench, Conformance, collect, descriptions, failure, samples

TABLE = {"driver": "realsense", "serial": "123", "width": WIDTH, "height": HEIGHT, "depth": True}
BOTH = ("top", "top_depth")


@pytest.fixture
def context():
    with shared_context() as context:
        yield context


@pytest.fixture
def opened(context, tmp_path):
    site = Site(tmp_path, tmp_path)
    return lambda **keys: closing(open_device(RealSenseSettings(**TABLE | keys), "top", site))


def one_of_each(camera, device, readout_us=1_000_000):
    camera.send(readout_us)
    items = collect(device, BOTH, 1)
    return descriptions(items), {name: samples(items, name)[0].stamp for name in BOTH}


class TestConformance(Conformance):
    @pytest.fixture(params=["D435", "D405"])
    def bench(self, request, context, tmp_path):
        cameras = [SoftwareCamera(context, model=request.param)]
        with pumping(lambda: cameras[-1].send(time.monotonic_ns() // 1000)):
            yield Bench(
                RealSenseSettings(**TABLE),
                Site(tmp_path, tmp_path),
                identity="123",
                unplug=cameras[0].unplug,
                plug=lambda: cameras.append(SoftwareCamera(context, model=request.param)),
                hang=lambda: setattr(cameras[0], "hung", True),
                wake=lambda: setattr(cameras[0], "hung", False),
            )


@pytest.mark.parametrize(
    ("metadata", "sources", "seq", "warning"),
    [
        ("full", ("device", "device"), 1001, None),
        ("header", ("device", "host"), 1, "not its frame counter"),
        (None, ("arrival", "host"), 1, "stamped on arrival. Install librealsense's kernel module"),
    ],
)
def test_each_level_of_metadata(context, opened, metadata, sources, seq, warning):
    camera = SoftwareCamera(context, metadata=metadata)
    with opened(exposure_ms=10) as device:
        streams, stamps = one_of_each(camera, device, readout_us=123_456_789)
    for name in BOTH:
        assert (streams[name].clock_source, streams[name].seq_source) == sources
        assert (stamps[name].seq, stamps[name].device_ns) == (seq, metadata and 123_456_789_000)
        assert [warning in text for text in streams[name].warnings] == ([True] if warning else [])


def test_losing_metadata_mid_stream_is_described(context, opened):
    camera = SoftwareCamera(context)
    with opened() as device:
        assert one_of_each(camera, device)[0]["top"].clock_source == "device"
        camera.metadata = None
        assert one_of_each(camera, device)[0]["top"].clock_source == "arrival"


def test_time_runs_evenly_through_the_wrap_at_71_minutes(context, opened):
    camera = SoftwareCamera(context)
    readouts_us = [WRAP + 1000 + 33_333 * step for step in range(-30, 30)]
    with opened() as device:
        for readout_us in readouts_us:
            camera.send(readout_us, ["depth"])
        items = collect(device, ["top_depth"], len(readouts_us))
    stamps = [frame.stamp for frame in samples(items, "top_depth")]
    assert stamps[30].device_ns == 1_000_000, "exposed before the wrap, and read out after it"
    assert {stamp.to_event_ns for stamp in stamps} == {-3_000_000}
    clock = StreamClock(descriptions(items)["top_depth"])
    mapped = [
        clock.map(Stamp(host_ns=us * 1000, seq=stamp.seq, device_ns=stamp.device_ns))
        for us, stamp in zip(readouts_us, stamps, strict=True)
    ]
    assert not any(each.reset for each in mapped)
    assert np.diff([each.time_ns for each in mapped]) == pytest.approx(33_333_000, abs=1000)


def test_automatic_colour_exposure_is_not_believed(context, opened):
    camera = SoftwareCamera(context)
    with opened() as device:
        streams, stamps = one_of_each(camera, device)
    assert (stamps["top"].exposure_ns, stamps["top"].to_event_ns) == (None, 0)
    assert "Set exposure_ms" in streams["top"].warnings[0]
    assert camera.colour.get_option(OPTION.auto_exposure_priority) == 0


@pytest.mark.parametrize(("model", "steps", "scale_m"), [("D455", 60, 1e-3), ("D405", 6000, 1e-4)])
def test_fixed_exposure_and_depth_scale_are_in_each_model_s_units(
    context, opened, model, steps, scale_m
):
    camera = SoftwareCamera(context, model=model)
    with opened(exposure_ms=6, gain=20) as device:
        streams, stamps = one_of_each(camera, device)
    options = (OPTION.enable_auto_exposure, OPTION.exposure, OPTION.gain)
    assert [camera.colour.get_option(option) for option in options] == [0, steps, 20]
    assert (stamps["top"].exposure_ns, stamps["top"].to_event_ns) == (6_000_000, -3_000_000)
    assert streams["top_depth"].scale_m == scale_m


def test_a_value_out_of_range_names_its_key(context, opened):
    _camera = SoftwareCamera(context)
    with pytest.raises(DeviceError, match=r"RealSense 123 does not start.*refuses gain = 999"):
        opened(exposure_ms=6, gain=999)


@pytest.mark.parametrize(
    ("model", "sync", "mode", "colour_sync"),
    [("D435", None, 0, None), ("D435", "master", 1, None), ("D415", "slave", 2, "slave")],
)
def test_sync(context, opened, model, sync, mode, colour_sync):
    camera = SoftwareCamera(context, model=model)
    with opened(sync=sync) as device:
        assert one_of_each(camera, device)[0]["top"].sync == colour_sync
    assert camera.depth.get_option(OPTION.inter_cam_sync_mode) == mode


def test_sync_needs_a_connector_and_depth(context, opened):
    _camera = SoftwareCamera(context, model="D405")
    with pytest.raises(DeviceError, match="D405 has no sync connector"):
        opened(sync="slave")
    with pytest.raises(ValidationError, match="Set depth = true"):
        opened(sync="slave", depth=False)


def test_geometry_agrees_with_the_sdk_s_own_projection(context, opened):
    camera = SoftwareCamera(context)
    with opened() as device:
        streams, _ = one_of_each(camera, device)
    point = [0.2, -0.1, 0.7]
    moved = (np.array(streams["top_depth"].camera_from_depth) @ [*point, 1])[:3]
    assert moved == pytest.approx(
        rs.rs2_transform_point_to_point(camera.extrinsics, point), abs=1e-6
    )
    lens, still = streams["top"].intrinsics, np.zeros(3)
    pixel = cv2.projectPoints(
        moved, still, still, np.array(lens.matrix), np.array(lens.distortion)
    )[0]
    assert pixel.ravel() == pytest.approx(
        rs.rs2_project_point_to_pixel(camera.lens, moved), abs=0.01
    )


def test_usb_2_is_a_warning_and_explains_a_missing_mode(context, opened):
    camera = SoftwareCamera(context, usb="2.1")
    with opened() as device:
        assert "USB 2 link" in one_of_each(camera, device)[0]["top"].warnings[0]
    with pytest.raises(DeviceError, match=r"and 60 fps. It is on a USB 2 link.*64x48 at 30"):
        opened(fps=60)


def test_cameras_are_bound_by_serial(context, opened):
    from rigd_drivers.cameras.realsense.finding import find_cameras

    _other, wanted = SoftwareCamera(context, serial="456", model="D405"), SoftwareCamera(context)
    assert {found.serial for found in find_cameras()} == {"123", "456"}
    with opened() as device:
        assert "D435" in one_of_each(wanted, device)[0]["top"].hardware.model
    with pytest.raises(DeviceError, match=r'serial 789.*D405 \(serial = "456"\)'):
        opened(serial=789)


def test_held_frames_do_not_starve_the_sdk_and_a_backlog_is_counted(context, opened):
    camera = SoftwareCamera(context)
    with opened(depth=False) as device:
        camera.colour.set_option(OPTION.frames_queue_size, 16)
        for step in range(125):
            camera.send(step * 33_333, ["colour"])
        items = device.read(0)
    assert [frame.pixels[0, 0, 0] for frame in samples(items, "top")] == list(range(1, 121))
    assert [item.counter for item in items if isinstance(item, Trouble)] == ["overflows"] * 5


def test_one_stream_that_hangs_is_named(context, opened, monkeypatch):
    monkeypatch.setattr(silence, "FIRST_FRAME_S", 0)
    camera = SoftwareCamera(context)
    with opened() as device, pumping(lambda: camera.send(0, ["colour"])):
        camera.send(0, ["colour"])
        assert "RealSense 123 sends no frames for top_depth" in failure(device)


def test_a_real_d435_recording_and_a_real_removal_event(context, opened, shared_data):
    bag = str(shared_data / "realsense/single_depth_color_640x480.bag")
    playback = context.load_device(bag)
    with opened(serial="728612070259", width=640, height=480, fps=6) as device:
        items = collect(device, BOTH, 1)
        context.unload_device(bag)
        assert "728612070259 was unplugged" in failure(device)
    del playback
    streams, depth, colour = (
        descriptions(items),
        samples(items, "top_depth")[0],
        samples(items, "top")[0],
    )
    assert (colour.stamp.seq, colour.stamp.device_ns) == (162, 360_713_523_000)
    assert (depth.stamp.exposure_ns, depth.stamp.to_event_ns) == (6_452_000, -3_226_000)
    assert (colour.pixel_format, colour.pixels.shape) == ("rgb", (480, 640, 3))
    assert 0.3 < np.median(depth.pixels[depth.pixels > 0]) * streams["top_depth"].scale_m < 6
    assert streams["top"].intrinsics.matrix[0][0] == pytest.approx(613.204, abs=0.001)
    assert streams["top_depth"].camera_from_depth[0][3] == pytest.approx(0.015, abs=0.001)
    assert "refuses a constant frame rate" in streams["top"].warnings[0]
