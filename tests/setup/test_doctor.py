"""The doctor's judgements, on invented measurements."""

import os
from pathlib import Path

import numpy as np
import pytest

from rigd.config.station import station_from
from rigd.episode.rows import Rows
from rigd.errors import NoDaemonError
from rigd.setup.doctor import machine, running, streams, wiring
from rigd.setup.probing.probe import ProbedDevice
from rigd.store.lock import hold_store
from rigd_drivers.cameras import usb
from rigd_drivers.host_clock import Chrony, HostClock, Ptp
from rigd_drivers.servos import adapters
from rigd_drivers.streams import CameraStream, Hardware

SECOND_NS = 10**9


@pytest.fixture
def station(tmp_path):
    return lambda **table: station_from(table, tmp_path / "station.toml")


def troubles(notes):
    return [(note.level, note.message) for note in notes if note.level != "ok"]


def probed_camera(rate_hz, lost=()):
    seq = np.delete(np.arange(round(8 * rate_hz)), lost)
    time_ns = (seq * SECOND_NS / rate_hz).astype(np.int64)
    error_ns = np.where(time_ns < SECOND_NS, 100_000_000, 0)  # A clock fit needs a moment.
    columns = {
        "time_ns": time_ns,
        "host_ns": time_ns + 40_000_000,
        "seq": seq,
        "clock_error_ns": error_ns,
    }
    stream = CameraStream(name="top", width=2, height=2, rate_hz=30, clock_source="device")
    return {
        "top": ProbedDevice(0, (), streams={"top": stream}, rows={"top": [Rows("top", columns)]})
    }


@pytest.mark.parametrize(
    ("preset", "camera", "complaint"),
    [
        ("standard", probed_camera(30), None),
        ("standard", probed_camera(15), "runs at 15.0 fps"),
        ("standard", probed_camera(30, lost=[100, 120]), "dropped 2 of"),
        ("webcam", probed_camera(30, lost=[100, 120]), None),
    ],
)
def test_rates_are_held_to_the_station_s_own_limits(station, preset, camera, complaint):
    notes = list(streams.timing_notes(station(preset=preset), camera, 2 * SECOND_NS, 6 * SECOND_NS))
    assert [(level, complaint in text) for level, text in troubles(notes)] == (
        [("problem", True)] if complaint else []
    )
    assert any("0.0 ms of jitter, 40.0 ms before arrival" in note.message for note in notes)


@pytest.mark.parametrize(
    ("speed", "buses", "warned"),
    [(480, "11", 2), (480, "13", 0), (5000, "22", 0), (5000, "2224", 3)],
)
def test_a_crowded_bus_is_a_warning(tmp_path, speed, buses, warned):
    links = {}
    for number, bus in enumerate(buses):
        links[f"cam{number}"] = usb.UsbDevice(tmp_path / f"{bus}-{number}")
        links[f"cam{number}"].path.mkdir()
        (tmp_path / f"{bus}-{number}/speed").write_text(f"{speed}\n")
        (tmp_path / f"{bus}-{number}/busnum").write_text(f"{bus}\n")
    notes = list(wiring.bus_notes(links, cameras=links))
    assert len(troubles(notes)) == warned
    assert [f"{speed} Mbit/s" in note.message for note in notes] == [True] * len(buses)


def test_a_slow_serial_adapter_and_an_absent_one(station, tmp_path, monkeypatch):
    (tmp_path / "ttyUSB0").mkdir()
    (tmp_path / "ttyUSB0/latency_timer").write_text("16\n")
    found = [adapters.Adapter(str(tmp_path / "ttyUSB0"), serial="A")]
    monkeypatch.setattr(adapters, "USB_SERIAL_SYSFS", tmp_path)
    monkeypatch.setattr(adapters, "list_adapters", lambda: found)
    pair = {"driver": "feetech", "leader": {"serial": "A"}, "follower": {"serial": "B"}}
    absent, slow = troubles(wiring.serial_notes(station(teleop={"main": pair}), found))
    assert (absent[0], slow[0]) == ("problem", "warning")
    assert "serial B" in absent[1]
    assert "echo 1 | sudo tee" in slow[1]


@pytest.mark.parametrize(
    ("roles", "complaint"),
    [
        (["master", "slave"], None),
        (["master", "master"], "are masters"),
        (["slave"], "No camera drives"),
    ],
)
def test_a_sync_wire_needs_one_master(station, roles, complaint):
    cameras = {
        f"c{n}": {"driver": "oak", "serial": n, "sync": role} for n, role in enumerate(roles)
    }
    found = troubles(wiring.sync_notes(station(cameras=cameras)))
    assert [complaint in text for _, text in found] == ([True] if complaint else [])


@pytest.mark.parametrize(
    ("model", "says"),
    [("D405", "no sync connector"), ("D435", "not its colour"), ("D415", "colour and depth")],
)
def test_what_a_wire_can_do_depends_on_the_model(station, model, says):
    cameras = {"top": {"driver": "realsense", "serial": "1"}}
    hardware = Hardware(model=f"Intel RealSense {model}")
    stream = CameraStream(name="top", width=2, height=2, hardware=hardware)
    [note] = wiring.driver_notes(station(cameras=cameras), "top", [stream])
    assert says in note.message


@pytest.mark.parametrize(
    ("machine_s", "ours_s", "fix"),
    [(12, 10, None), (39, 10, "Close other"), (36, 35, "Lower a camera")],
)
def test_cpu_headroom(machine_s, ours_s, fix):
    note = machine.cpu_note(
        machine.CpuTimes(0, 0, 0), machine.CpuTimes(10, machine_s, ours_s), cores=4
    )
    assert f"about {ours_s / 10:.1f} of 4 cores" in note.message
    assert (note.level == "ok") if fix is None else (fix in note.message)


def test_cpu_time_is_the_one_that_the_process_itself_sees():
    own_s = sum(os.times()[:2])
    assert machine.CpuTimes.read([os.getpid()]).ours_s == pytest.approx(own_s, abs=0.1)


@pytest.mark.parametrize(
    ("free_gb", "hours", "level"), [(500, 40, "ok"), (20, 3, "warning"), (1, 0, "problem")]
)
def test_room(station, free_gb, hours, level):
    assert machine.room_note(station(), free_gb * 1e9, hours).level == level


@pytest.mark.parametrize(("megabytes", "level"), [(100, "ok"), (20, "warning"), (5, "problem")])
def test_disk_speed(megabytes, level):
    assert machine.speed_note(Path(), megabytes * 1e6, 10e6).level == level


def test_a_store_that_cannot_be_written(station, tmp_path):
    (tmp_path / "file").touch()
    *_, note = machine.disk_notes(station(store="file/store"), [], 0)
    assert (note.level, "Change `store`" in note.message) == ("problem", True)


LOCKED = Ptp(port_state="SLAVE", grandmaster="g", offset_ns=40, path_delay_ns=900, receiving=True)
CHRONY = Chrony(synchronised=True, source="s", stratum=2, offset_ms=0, error_bound_ms=3)


@pytest.mark.parametrize(
    ("clock", "require_ptp", "levels"),
    [
        (HostClock(), False, ["warning"]),
        (HostClock(kernel_synchronised=True), False, ["ok"]),
        (HostClock(chrony=CHRONY), True, ["problem", "ok"]),
        (HostClock(chrony=CHRONY.model_copy(update={"synchronised": False})), False, ["warning"]),
        (HostClock(ptp=LOCKED), True, ["ok"]),
    ],
)
def test_clocks(clock, require_ptp, levels):
    assert [note.level for note in machine.clock_notes(clock, require_ptp)] == levels


def test_a_silent_daemon_is_not_fought_for_its_devices(station, tmp_path):
    assert running.daemon_status(station()) is None
    with hold_store(tmp_path), pytest.raises(NoDaemonError, match="does not answer"):
        running.daemon_status(station())


@pytest.mark.parametrize(("mode", "warned"), [(0o600, False), (0o644, True)])
def test_keys_that_every_user_can_read_are_named(station, tmp_path, mode, warned):
    (keys := tmp_path / "keys").touch()
    keys.chmod(mode)
    notes = machine.key_notes(station(offload={"credentials_file": "keys"}))
    assert (str(keys) in [note.subject for note in notes]) == warned
