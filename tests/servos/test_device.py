"""The driver on a real pty."""

import errno
import fcntl
import os
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
import serial
from serial.tools.list_ports_common import ListPortInfo

from rigd_drivers.device import DeviceError, Site
from rigd_drivers.holders import holders
from rigd_drivers.samples import Reading, Trouble
from rigd_drivers.servos import adapters
from rigd_drivers.servos.device import next_due_ns
from rigd_drivers.servos.settings import BusSettings, ServoSettings
from rigd_drivers.streams import JointStream
from tests.conformance.opening import open_device
from tests.servos.chain import Chain, Dxl
from tests.servos.emulator import Emulator, emulated_arm

PATIENCE_S = 60
TIOCGEXCL = 0x80045440


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path, tmp_path)


@pytest.fixture(params=["feetech", "dynamixel"])
def arm(request, tmp_path):
    with emulated_arm(request.param, tmp_path) as settings_and_emulator:
        yield settings_and_emulator


def read_until(device, kind, count=1):
    items, deadline_s = [], time.monotonic() + PATIENCE_S
    while sum(isinstance(item, kind) for item in items) < count:
        assert time.monotonic() < deadline_s
        items += device.read(0.1)
    return items


def only(kind, items):
    return [item for item in items if isinstance(item, kind)]


@contextmanager
def another_owner(path):
    command = [sys.executable, "-I", "-S", "-c", "input()"]
    terminal = os.open(path, os.O_RDWR | os.O_NOCTTY)
    with subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[terminal]) as process:
        os.close(terminal)
        try:
            yield process
        finally:
            process.kill()


def is_closed_to_other_users(path):
    try:
        terminal = os.open(path, os.O_RDWR | os.O_NOCTTY)
    except OSError as error:
        return error.errno == errno.EBUSY
    with os.fdopen(terminal):  # Root gets in anyway.
        return any(fcntl.ioctl(terminal, TIOCGEXCL, bytes(4)))


def test_each_reading_is_bracketed_and_nothing_is_written(arm, site):
    settings, emulator = arm
    sampled_ns = []
    emulator.servos[0].motion = lambda time_s: sampled_ns.append(round(time_s * 1e9)) or 2000
    with closing(open_device(settings, "main", site)) as device:
        items = read_until(device, Reading, 10)
    stream, readings = only(JointStream, items)[0], only(Reading, items)
    assert (stream.name,) == settings.streams("main") == ("main_state",)
    assert items.index(stream) < [isinstance(item, Reading) for item in items].index(True)
    assert [reading.stamp.seq for reading in readings] == list(range(10))
    for stamp in (reading.stamp for reading in readings):
        assert any(stamp.request_ns <= at_ns <= stamp.host_ns for at_ns in sampled_ns)
        assert (stamp.device_ns is not None) == (settings.driver == "dynamixel")
    assert not any(servo.writes for servo in emulator.servos)


def test_garbage_is_counted_and_survived(arm, site):
    settings, emulator = arm
    with closing(open_device(settings, "main", site)) as device:
        emulator.chain.mishaps.extend([lambda data: data[::-1]] * 3)
        troubles = only(Trouble, read_until(device, Reading))
    assert ("main_state", "retries") in {(t.stream, t.counter) for t in troubles}


def test_unplugging_is_named_and_the_arm_opens_again(arm, site):
    settings, emulator = arm
    with closing(open_device(settings, "main", site)) as device:
        before = only(JointStream, read_until(device, Reading))[0]
        emulator.unplug()
        with pytest.raises(DeviceError, match=r"/dev/pts/\d+ was unplugged"):
            read_until(device, Reading)
        device.close()
    with pytest.raises(DeviceError, match="does not exist"):
        open_device(settings, "main", site)
    emulator.chain.power_cycle()
    emulator.plug()
    with closing(open_device(settings, "main", site)) as device:
        assert only(JointStream, read_until(device, Reading))[0] == before


def test_a_reset_clock_starts_the_stream_anew(site):
    with (
        emulated_arm("dynamixel", site.config_dir) as (settings, emulator),
        closing(open_device(settings, "main", site)) as device,
    ):
        read_until(device, Reading)
        emulator.servos[0].booted_ns += 16_000_000_000
        assert "restarts" in [t.counter for t in only(Trouble, read_until(device, JointStream))]


def test_a_port_with_another_owner_is_refused_and_left_alone(arm, site):
    settings, emulator = arm
    with another_owner(emulator.path) as owner:
        with pytest.raises(DeviceError, match=rf"in use by python\S* \(process {owner.pid}\)"):
            open_device(settings, "main", site)
        assert owner.poll() is None
    with closing(open_device(settings, "main", site)):
        with pytest.raises(serial.SerialException):
            serial.Serial(str(emulator.path), exclusive=True)
        assert is_closed_to_other_users(emulator.path)
        with pytest.raises(DeviceError, match="in use"):
            open_device(settings, "other", site)


def test_a_failed_open_releases_the_port(arm, site):
    settings, emulator = arm
    emulator.servos[0].memory[0:5] = bytes(5)
    with pytest.raises(DeviceError, match="model 0") as caught:
        open_device(settings, "main", site)
    assert (
        caught.value and holders(Path(adapters.find_adapter(settings, site.config_dir).path)) == {}
    )


def test_a_file_is_not_a_port(site):
    (site.config_dir / "notes").write_text("mine")
    with pytest.raises(DeviceError, match="cannot be opened as a serial port"):
        open_device(ServoSettings(driver="dynamixel", path="notes", joint_ids=(1,)), "main", site)
    assert (site.config_dir / "notes").read_text() == "mine"


def test_a_gello_at_its_default_baud_declares_the_rate_that_it_can_keep(site):
    ids = tuple(range(1, 8))
    settings = ServoSettings(
        driver="dynamixel", path="port", baud=57_600, joint_ids=ids, role="leader", arm="ur"
    )
    with (
        Emulator(Chain(Dxl(i, baud=57_600) for i in ids), site.config_dir / "port"),
        closing(open_device(settings, "gello", site)) as device,
    ):
        stream = only(JointStream, read_until(device, Reading))[0]
    assert (stream.name, stream.rate_hz) == ("ur_leader", 24)
    assert "Raise the servos' baud rate" in stream.warnings[0]


def test_a_stall_is_not_made_up_with_a_burst():
    assert next_due_ns(100, started_ns=104, period_ns=10) == 110
    assert next_due_ns(100, started_ns=155, period_ns=10) == 165


@pytest.fixture
def usb(monkeypatch, tmp_path):
    ports = []
    rows = [("ACM0", "X", "1-2:1.0"), ("ACM1", "X", "1-3:1.0"), ("USB0", "F", "3-1.4"), ("S0",) * 3]
    for name, number, location in rows:
        ports.append(ListPortInfo(f"/dev/tty{name}", skip_link_detection=True))
        if name != "S0":
            ports[-1].serial_number, ports[-1].location = number, location
    monkeypatch.setattr(adapters.list_ports, "comports", lambda: ports)
    monkeypatch.setattr(adapters, "USB_SERIAL_SYSFS", tmp_path)
    (tmp_path / "ttyUSB0").mkdir()
    (tmp_path / "ttyUSB0/latency_timer").write_text("16\n")
    return lambda **keys: adapters.find_adapter(BusSettings(**keys), tmp_path)


def test_adapters_are_bound_by_serial_or_usb_port(usb):
    assert usb(serial="F").path == "/dev/ttyUSB0"
    assert usb(usb_port="1-3").path == usb(serial="X", usb_port="1-3").path == "/dev/ttyACM1"
    with pytest.raises(DeviceError, match='usb_port = "1-2" or usb_port = "1-3"'):
        usb(serial="X")
    with pytest.raises(DeviceError, match=r"serial G.*ttyUSB0 \(serial F, USB port 3-1.4\)\.$"):
        usb(serial="G")


def test_a_latency_timer_is_a_warning_with_its_fix(usb):
    assert "16 ms. Run: echo 1 | sudo tee" in usb(serial="F").latency_warning()
    assert usb(usb_port="1-2").latency_warning() is None
