"""`rigd init` and `rigd doctor` as a user runs them."""

import json
from contextlib import closing

import cv2
import pytest
import tomli_w

from rigd.cli.commands.init import init
from rigd.config.station import load_station
from rigd.errors import RigdError
from tests.cameras.offline import require_offline
from tests.cameras.pump import pumping
from tests.daemon.station import eventually, running
from tests.pedals.fifo import FifoPedal
from tests.setup.desks import Desk, at_a_terminal
from tests.tap.rig import publishing

require_offline()


@pytest.fixture
def desk(tmp_path):
    with Desk(tmp_path / "desk") as desk:
        yield desk


def findings(result):
    report = json.loads(result.stdout)
    assert (report["verdict"], result.returncode) in (("pass", 0), ("fail", 1))
    return [" | ".join(map(str, finding.values())) for finding in report["findings"]]


def has(lines, *parts):
    return any(all(part in line for part in parts) for line in lines)


def test_a_new_so101_at_a_terminal(desk, tmp_path):
    desk.add_webcam(serial="SN0001")
    desk.add_webcam(serial="SN0001", product='Evil "\x1b[2J\n[tap]')
    desk.add_so101("FOLLOWER")
    leader = desk.add_so101("LEADER")
    pedal = FifoPedal(desk.folder / "input/event3")
    (desk.folder / "sys_input/event3/device").mkdir(parents=True)
    (desk.folder / "sys_input/event3/device/name").write_text("PCsensor FootSwitch\n")
    folder = tmp_path / "my rig"

    with closing(pedal), at_a_terminal("init", folder, env=desk.environment()) as terminal:
        terminal.expect("Unplug the USB cable of the leader")
        leader.unplug()
        terminal.answer("press Enter.")
        terminal.answer("Plug it into the same socket")
        terminal.answer("Name camera_1", "Top view")
        terminal.answer("Name camera_2", "top_view")
        terminal.answer("That name is taken", "3d")
        terminal.answer("begin with a letter", "wrist")
        terminal.expect("Press the pedal")
        with pumping(pedal.down, period_s=0.2):
            terminal.expect("Next: rigd doctor")

    station = load_station(folder)
    assert "\x1b" not in terminal.shown
    assert (station.name, station.preset, station.tap) == ("my rig", "webcam", None)
    assert {name: (c.usb_port[-1], c.serial, c.arm) for name, c in station.cameras.items()} == {
        "top_view": ("1", None, None),
        "wrist": ("2", None, "main"),
    }
    pair = station.teleop["main"]
    assert (pair.leader.serial, pair.follower.serial, pair.allow_motion) == (
        "LEADER",
        "FOLLOWER",
        False,
    )
    assert station.pedals["foot"].device == "PCsensor FootSwitch"
    assert cv2.imread(str(folder / "camera-views/wrist.jpg")).shape == (120, 160, 3)
    assert len(station.file.read_text().splitlines()) < 50


def test_with_no_terminal_nothing_is_guessed_or_overwritten(desk, tmp_path):
    desk.add_webcam(serial="LAPTOP", removable="fixed")
    desk.add_webcam(serial="ZED", modes=[["yuyv", 320, 90, 30]])
    desk.add_so101("A")
    desk.add_so101("B")
    (tmp_path / "camera-views").mkdir()

    assert desk.rigd("init", tmp_path).returncode == 0
    station = load_station(tmp_path)
    assert not station.teleop
    assert station.required_streams == (
        "camera_2_left", "camera_2_right", "main_leader", "main_command", "main_state",
    )  # fmt: skip
    assert not list((tmp_path / "camera-views").iterdir())
    text = station.file.read_text()
    assert '# serial = "LAPTOP"' in text
    assert "# [teleop.main.leader]" in text
    assert "no printed board and no URDF" in text

    with pytest.raises(RigdError, match="exists already"):
        init(tmp_path)
    assert station.file.read_text() == text


def test_the_doctor_runs_everything_together(desk, tmp_path):
    desk.add_webcam(stuck=[0x9A090C])
    small = {"driver": "uvc", "width": 160, "height": 120}
    table = {
        "cameras": {"top": small | {"serial": "A1B2"}, "gone": small | {"serial": "NOPE"}},
        "tap": {"required": ["arm_state", "arm_command"]},
        "pedals": {"foot": {"driver": "pedal", "device": "Absent pedal"}},
        "check": {"require_ptp": True},
    }
    (tmp_path / "station.toml").write_text(tomli_w.dumps(table))
    with publishing("/run/tap.sock"):
        lines = findings(desk.rigd("doctor", "--config", tmp_path, "--json"))
    assert has(lines, "attached", 'serial = "A1B2"')
    assert has(lines, "device | top | ok")
    assert has(lines, "device | top | warning", "focus will not lock")
    assert has(lines, "device | gone | problem", "No camera has serial NOPE")
    assert has(lines, "device | tap | problem", "arm_command", "Start your teleoperation loop")
    assert has(lines, "rate | top")
    assert has(lines, "sync | top", "no sync connector")
    assert has(lines, "pedal | foot | warning")
    assert has(lines, "cpu", "cores")
    assert has(lines, "disk", "MB/s")
    assert has(lines, "clock | None | problem", "start ptp4l")
    assert {path.name for path in tmp_path.iterdir()} == {"desk", "station.toml"}


@pytest.fixture(scope="module")
def webcam_daemon(tmp_path_factory):
    """A desk with one webcam, and a daemon that records it."""
    folder = tmp_path_factory.mktemp("webcam")
    top = {"driver": "uvc", "serial": "A1B2", "width": 160, "height": 120, "latency_ms": 40}
    with Desk(folder / "desk") as desk:
        desk.add_webcam()
        with running(folder / "rig", desk.environment(), cameras={"top": top}) as daemon:
            yield desk, daemon


def test_the_doctor_leaves_a_running_daemon_its_devices(webcam_daemon):
    desk, daemon = webcam_daemon
    before = daemon.until(lambda status: status["streams"].get("top", {}).get("flowing"))
    result = desk.rigd("doctor", "--config", daemon.config)
    assert daemon.request("status")["processes"] == before["processes"]
    assert "It is running" in result.stdout
    assert "top: " in result.stdout
    assert "Opening" not in result.stderr


def test_a_webcam_s_exposure_follows_the_light_only_between_shifts(webcam_daemon):
    desk, daemon = webcam_daemon
    lock_file = daemon.station.site.run_dir / "top.lock.json"
    daemon.begin_shift()
    (desk.folder / "dusk").touch()
    daemon.until(lambda status: "much darker" in str(status["warnings"]))
    assert daemon.take(1.5)["saved"]
    assert ":120," in lock_file.read_text()
    daemon.request("end_shift")
    eventually(lambda: ":320," in lock_file.read_text())
