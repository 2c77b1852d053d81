"""The UVC driver on the kernel's virtual capture cards. v4l2-ctl works their fault controls."""

import subprocess
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import pytest

from rigd.timing.clock import StreamClock
from rigd_drivers.cameras.uvc.finding import bind, find_cameras
from rigd_drivers.cameras.uvc.settings import UvcSettings
from rigd_drivers.device import DeviceError, Site
from rigd_drivers.samples import Trouble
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

PORT = "platform:vivid-001"
TABLE = {"driver": "uvc", "usb_port": PORT, "width": 320, "height": 180, "fps": 10}
DRIVER = Path("/sys/bus/platform/drivers/vivid")
START_OF_EXPOSURE = 1


def control(**values):
    settings = ",".join(f"{name}={value}" for name, value in values.items())
    path = bind(UvcSettings(**TABLE)).path
    subprocess.run(["v4l2-ctl", "--device", path, "--set-ctrl", settings], check=True)


def settle():
    subprocess.run(["udevadm", "settle"], check=True)


@pytest.fixture(autouse=True)
def vivid():
    options = ["n_devs=2", "node_types=1,1", "num_inputs=1,1", "input_types=0,0"]
    subprocess.run(["modprobe", "vivid", *options], check=True)
    settle()
    control(timestamp_source=START_OF_EXPOSURE)
    yield
    settle()
    subprocess.run(["rmmod", "vivid"], check=True)


@pytest.fixture
def opened(tmp_path):
    return lambda **keys: closing(
        open_device(UvcSettings(**TABLE | keys), "top", Site(tmp_path, tmp_path))
    )


class TestConformance(Conformance):
    @pytest.fixture
    def bench(self, tmp_path):
        return Bench(
            UvcSettings(**TABLE),
            Site(tmp_path, tmp_path),
            identity=PORT,
            unplug=lambda: (DRIVER / "unbind").write_text("vivid.0"),
            plug=lambda: (DRIVER / "bind").write_text("vivid.0"),
            hang=lambda: control(percentage_of_dropped_buffers=100),
            wake=lambda: control(percentage_of_dropped_buffers=0),
        )


def test_both_cards_are_found():
    assert [found.port for found in find_cameras()] == ["platform:vivid-000", PORT]


def test_frames_carry_the_kernel_s_stamps_and_its_picture(opened):
    control(test_pattern=6)  # All white.
    with opened() as device:
        items = collect(device, ["top"], 5)
    stream, frame = descriptions(items)["top"], samples(items, "top")[-1]
    assert (stream.clock_source, stream.seq_source, stream.warnings) == ("driver", "driver", ())
    assert 0 < frame.stamp.host_ns - frame.stamp.station_ns < 5e9
    assert frame.pixel_format == "yuyv"
    assert frame.pixels[-1, -1].tolist() == pytest.approx([235, 128], abs=1)


def test_lost_buffers_leave_gaps(opened):
    with opened() as device:
        control(percentage_of_dropped_buffers=50)
        frames = samples(collect(device, ["top"], 30), "top")
    assert frames[-1].stamp.seq - frames[0].stamp.seq > 35


def test_a_flagged_buffer_is_counted_and_not_delivered(opened):
    with opened() as device:
        control(inject_v4l2_buf_flag_error=1)
        items = read_until(device, lambda items: any(isinstance(i, Trouble) for i in items))
        assert items[-1].counter == "damaged_frames"
        collect(device, ["top"], 1)


def test_the_sequence_wraps(opened):
    control(wrap_sequence_number=1)
    with opened(fps=15) as device:
        items = read_until(device, lambda items: items and items[-1].stamp.seq < 1000)
    stamps = [frame.stamp for frame in samples(items, "top")]
    assert stamps[0].seq > 2**31
    mapped = list(map(StreamClock(descriptions(items)["top"]).map, stamps))
    assert all(0 < after.seq - before.seq < 100 for before, after in pairwise(mapped))


def test_a_disconnect_is_named(opened):
    with opened() as device:
        control(disconnect=1)
        assert f"(usb_port {PORT}) was unplugged" in failure(device)


def test_the_holder_of_a_busy_card_is_named(opened):
    path = bind(UvcSettings(**TABLE)).path
    command = ["v4l2-ctl", "--device", path, "--stream-mmap", "--stream-to=-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as holder:
        holder.stdout.read(1)
        try:
            with pytest.raises(DeviceError, match=rf"in use by v4l2-ctl \(process {holder.pid}\)"):
                opened()
        finally:
            holder.kill()


def test_side_by_side(opened):
    with opened(side_by_side=True, width=160) as device:
        items = collect(device, ["top_left", "top_right"], 1)
    left, right = (samples(items, f"top_{side}")[0].pixels for side in ("left", "right"))
    assert left[-1, 0, 0] > 150 > 50 > right[-1, -1, 0], "colour bars run from white to black"
