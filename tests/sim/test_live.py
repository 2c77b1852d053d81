import subprocess
import sys
import time

import numpy as np
import pytest
from pydantic import ValidationError

from rigd_drivers.device import DeviceError, Site
from rigd_drivers.sim import events
from rigd_drivers.sim.settings import SimArm, SimCamera
from tests.conformance.opening import open_device
from tests.sim.stations import take

CAMERA = SimCamera(width=64, height=48, fps=50)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path, tmp_path / "run")


def test_streams_are_described_first(site):
    for name, settings in {"top": SimCamera(depth=True), "arm": SimArm()}.items():
        described = open_device(settings, name, site).read(1)
        assert tuple(stream.name for stream in described) == settings.streams(name)


def test_a_late_reader_loses_nothing(site):
    device = open_device(CAMERA, "top", site)
    frames = take(device, 2)
    time.sleep(0.2)
    frames += take(device, 12)
    assert set(np.diff([frame.stamp.seq for frame in frames])) == {1}
    assert frames[2].stamp.host_ns - frames[1].stamp.host_ns >= 200e6


def test_no_frame_comes_before_its_delay_has_passed(site):
    device = open_device(SimCamera(width=64, height=48, delay_ms=300), "top", site)
    opened_ns = events.EventLog(site.run_dir).events[0].time_ns
    assert take(device, 1)[0].stamp.host_ns - opened_ns >= 300e6


def test_reopening_cures_a_hang(site):
    device = open_device(CAMERA, "top", site)
    take(device, 1)
    events.append(site.run_dir, "hang", "top")
    while device.read(0.2):
        pass
    assert not device.read(0.2)
    device.close()
    assert take(open_device(CAMERA, "top", site), 2)


def test_an_unplugged_device_opens_again_once_it_is_cleared(site):
    device = open_device(SimArm(), "arm", site)
    take(device, 1)
    events.append(site.run_dir, "unplug", "arm")
    for attempt in (lambda: device.read(1), lambda: open_device(SimArm(), "arm", site)):
        with pytest.raises(DeviceError, match="rigd sim clear arm"):
            attempt()
    events.append(site.run_dir, "clear")
    assert take(open_device(SimArm(), "arm", site), 1)


def test_processes_share_events_without_loss(site):
    script = (
        "import sys, pathlib; from rigd_drivers.sim.events import append\n"
        "for i in range(200): append(pathlib.Path(sys.argv[1]), 'skew', sys.argv[2], i)"
    )
    log = events.EventLog(site.run_dir)
    writers = [subprocess.Popen([sys.executable, "-c", script, site.run_dir, n]) for n in "ab"]
    while any(writer.poll() is None for writer in writers):
        log.refresh()
        time.sleep(0.005)
    log.refresh()
    for name in "ab":
        assert [e.amount for e in log.events if e.device == name] == list(range(200))


def test_a_half_written_line_waits_and_a_damaged_one_is_skipped(site):
    site.run_dir.mkdir()
    path = site.run_dir / events.FILE_NAME
    path.write_bytes(b'\xff{]\n{"time_ns": 1, "ki')
    log = events.EventLog(site.run_dir)
    assert log.events == []
    path.write_bytes(path.read_bytes() + b'nd": "rest"}\n')
    assert log.refresh() and [event.kind for event in log.events] == ["rest"]


@pytest.mark.parametrize("table", [{"view": "wrist"}, {"view": "top", "arm": "arm"}])
def test_a_view_must_fit_its_mount(table):
    with pytest.raises(ValidationError, match="arm"):
        SimCamera(**table)
