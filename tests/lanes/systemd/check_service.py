"""One station's life under a real systemd, from install to uninstall. The order matters."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
import tomllib
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest
import tomli_w

from rigd import open_episode
from rigd.config.location import run_dir
from rigd.daemon.client import Client
from rigd.errors import NoDaemonError
from rigd.setup.templates import simulated_station
from rigd.store.store import Store
from tests.daemon.station import QUICK, eventually
from tests.pedals.fifo import FifoPedal
from tests.teleop.station import emulated_station

RIGD = "/opt/rigd/bin/rigd"
FOLDER = Path("/var/lib/rigd/bench 100%")
CONFIG = FOLDER / "station.toml"
STORE = Store(FOLDER)
PEDAL = Path("/dev/pedal")
ARCHIVE = Path("/srv/archive")
TABLE = QUICK | {
    "pedals": {"foot": {"driver": "pedal", "device": str(PEDAL)}},
    "offload": {"to": str(ARCHIVE)},
}
ACCOUNTS = ("passwd", "group", "shadow", "gshadow", "subuid", "subgid", ".pwd.lock")


def request(command, **arguments):
    return Client(run_dir(FOLDER)).send({"command": command, **arguments})


def run(*command, user=None, check=True):
    command = [*(["runuser", "-u", user, "--"] if user else []), *map(str, command)]
    environment = os.environ | {"RIGD_CONFIG": str(CONFIG)}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert not check or done.returncode == 0, done.stdout + done.stderr + journal()
    return done


def journal(unit="rigd*"):
    return run("journalctl", "--no-pager", "--no-hostname", "-u", unit).stdout


def show(key, unit="rigd"):
    return run("systemctl", "show", "--value", "-p", key, unit).stdout.strip()


def status():
    with suppress(NoDaemonError):
        return request("status")
    return {"state": None}


def until(state):
    eventually(lambda: status()["state"] == state, state)


def etc():
    return {path for path in Path("/etc").rglob("*") if not path.name.startswith(ACCOUNTS)}


def tap(pedal):
    pedal.down()
    time.sleep(0.1)
    pedal.up()


def start_by(pedal):
    until("ready")
    tap(pedal)
    take = eventually(lambda: status()["take"], "the take")
    time.sleep(3)
    return take["id"]


def cpu_s(pid):
    ticks = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def page_at(address):
    with suppress(OSError), urllib.request.urlopen(address) as page:
        return page.read().decode()


def command_lines():
    return run("sh", "-c", "cat /proc/[0-9]*/cmdline", check=False).stdout


def sleep_locks():
    return run("systemd-inhibit", "--list", "--no-legend").stdout


@pytest.fixture(scope="module", autouse=True)
def etc_before():
    FOLDER.mkdir(parents=True)
    CONFIG.write_text(tomli_w.dumps(TABLE))
    return etc()


@pytest.fixture(scope="module")
def pedal():
    pedal = FifoPedal(PEDAL)
    shutil.chown(PEDAL, group="input")
    PEDAL.chmod(0o660)
    eventually(lambda: not any("Pedal" in warning for warning in status()["warnings"]))
    return pedal


def test_install_shows_its_changes_and_waits_for_a_yes(etc_before):
    declined = run(RIGD, "service", "install", check=False)
    print(declined.stdout)
    assert (declined.returncode, etc()) == (1, etc_before)
    assert "create /etc/systemd/system/rigd.service" in declined.stdout


def test_it_starts_without_privileges_and_without_its_pedal():
    said = run(RIGD, "service", "install", "--yes").stdout
    address = re.search(r"http://\S+", said)[0]
    assert "main.js" in eventually(lambda: page_at(address))
    assert address.partition("=")[2] not in journal() + command_lines()
    assert Path("/etc/rigd/offload.env").stat().st_mode & 0o777 == 0o600
    assert (show("ActiveState"), show("StatusText")) == ("active", "idle")
    process = Path("/proc", show("MainPID"))
    assert process.owner() == "rigd"
    assert "CapBnd:\t0000000000000000" in (process / "status").read_text()
    eventually(lambda: any("Pedal" in warning for warning in status()["warnings"]))
    units = [unit for unit in Path("/etc/systemd/system").glob("rigd*") if unit.is_file()]
    verified = run("systemd-analyze", "verify", *units)
    assert verified.stdout + verified.stderr == ""
    print(run("systemd-analyze", "security", "rigd").stdout.splitlines()[-1])


@pytest.mark.parametrize(
    "table", [TABLE | tomllib.loads(simulated_station()), TABLE], ids=["3 cameras", "1 camera"]
)
def test_it_is_ready_within_five_seconds_once_caches_are_warm(table):
    CONFIG.write_text(tomli_w.dumps(table))
    for _ in ("to warm the caches", "to measure"):
        run("systemctl", "restart", "rigd")
    began_us, ready_us = (
        int(show(f"{e}TimestampMonotonic")) for e in ("InactiveExit", "ActiveEnter")
    )
    ready_s = (ready_us - began_us) / 1e6
    used_s = {name: cpu_s(pid) for name, pid in status()["processes"].items()}
    print(f"ready in {ready_s:.1f} s at load {os.getloadavg()[0]:.1f}; CPU seconds: {used_s}")
    assert ready_s < 5


def test_a_pedal_records_and_the_shift_keeps_the_machine_awake(pedal):
    run("useradd", "--groups", "rigd", "member")
    assert "rigd" not in sleep_locks()
    run(RIGD, "shift", "start", "--operator", "op1", user="member")
    eventually(lambda: "A shift is open" in sleep_locks(), "the inhibitor")
    take_id = start_by(pedal)
    tap(pedal)
    with open_episode(eventually(lambda: STORE.locate(take_id))) as episode:
        assert (episode.verdict["saved"], episode.meta["outcome"]) == (True, "success")
        assert episode.meta["host_clock"]["kernel_synchronised"] is not None


def test_the_service_can_add_to_a_label_log_that_a_member_began():
    run(RIGD, "label", "last", "--notes", "by a member", user="member")
    request("press", action="flip")
    last = STORE.root / STORE.find("last")

    def labels():
        with open_episode(last) as episode:
            return episode.meta["notes"], episode.meta["outcome"]

    eventually(lambda: labels() == ("by a member", "failure"), "both labels")


@pytest.mark.parametrize("blow", ["kill", "freeze", "stop"])
def test_a_blow_in_mid_take_loses_nothing(pedal, blow):
    earlier = {path: path.read_bytes() for path in STORE.episodes()}
    take_id = start_by(pedal)
    pids, struck_ns = status()["processes"], time.monotonic_ns()
    if blow == "stop":
        run("systemctl", "stop", "rigd")
        print(f"stopped in {(time.monotonic_ns() - struck_ns) / 1e9:.1f} s", end=", ")
        assert (show("Result"), STORE.unfinished()) == ("success", [])
        eventually(lambda: "rigd" not in sleep_locks())
        run("systemctl", "start", "rigd")
    else:
        os.kill(pids["rigd"], {"kill": signal.SIGKILL, "freeze": signal.SIGSTOP}[blow])
    eventually(lambda: int(show("MainPID")) not in (0, pids["rigd"]), "a new daemon")
    until("ready")
    print(f"ready again after {(time.monotonic_ns() - struck_ns) / 1e9:.1f} s", end=", ")
    with open_episode(eventually(lambda: STORE.locate(take_id))) as episode:
        assert (episode.verdict["saved"], episode.meta["termination"]) == (False, "interrupted")
        top = episode.cameras["top"]
        missing_s = (struck_ns - top.time_ns[-1]) / 1e9
        print(f"last frame {-missing_s:+.2f} s from the blow", end=" ")
        assert missing_s < 1
        assert sum(1 for _ in top.frames()) == len(top)
    assert all(path.read_bytes() == content for path, content in earlier.items())
    assert not any(Path(f"/proc/{pid}").exists() for pid in pids.values())
    assert blow != "freeze" or "Watchdog timeout" in journal()
    eventually(lambda: sleep_locks().count("A shift is open") == 1, "one inhibitor")
    run(RIGD, "verify", FOLDER)


def test_the_end_of_the_shift_lets_the_machine_sleep():
    request("end_shift")
    eventually(lambda: "rigd" not in sleep_locks())
    print(journal("rigd"))
    assert "Traceback" not in journal()
    assert "<6>" not in journal()  # The journal took it as the priority.


def test_only_the_group_reaches_the_station():
    run("useradd", "stranger")
    token_file = "/etc/rigd/console.env"
    for command in ([RIGD, "status"], ["cksum", STORE.episodes()[0]], ["cat", token_file]):
        assert run(*command, user="stranger", check=False).returncode != 0
        allowed = run(*command, user="member")
    url, token = "http://127.0.0.1:8470/api/status", allowed.stdout.split("=")[-1].strip()
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(url)
    asked = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"})
    assert json.load(urllib.request.urlopen(asked))["state"] == "idle"


def test_the_offload_timers_job_runs_in_the_sandbox():
    assert show("ActiveState", "rigd-offload.timer") == "active"
    run("install", "-d", "-o", "rigd", ARCHIVE)
    run(RIGD, "offload", "--init", user="rigd")
    run("systemctl", "start", "rigd-offload")
    assert {p.name for p in Store(ARCHIVE).episodes()} == {p.name for p in STORE.episodes()}


def test_the_report_timers_job_runs_in_the_sandbox():
    assert show("ActiveState", "rigd-report.timer") == "active"
    run("systemctl", "start", "rigd-report")
    assert list(FOLDER.glob("reports/*.html"))


def test_teleoperation_has_priority_and_outlives_the_recorder():
    unit = "rigd-teleop@main"
    with emulated_station(FOLDER) as station:
        for arm in (station.leader, station.follower):
            shutil.chown(arm.path, group="dialout")
            Path(arm.path).chmod(0o660)
        pair = CONFIG.read_text().partition("\n\n")[2]  # Without its own socket.
        CONFIG.write_text(pair + '[cameras.absent]\ndriver = "uvc"\nserial = "none"\n')
        run(RIGD, "service", "install", "--yes")
        assert show("ActiveState", "rigd-offload.timer") == "inactive"
        station.wave()
        eventually(lambda: "main_command" in station.flowing(), "the commands")
        pid = int(show("MainPID", unit))
        assert os.sched_getscheduler(pid) == os.SCHED_FIFO
        assert run("test", "-w", "/run/rigd/tap.sock", user="stranger", check=False).returncode
        run("test", "-w", "/run/rigd/tap.sock", user="member")
        run("systemctl", "stop", "rigd")
        goals = len(station.goals)
        eventually(lambda: len(station.goals) > goals + 20, "more goals")
        run("systemctl", "start", "rigd")
        eventually(lambda: "main_command" in station.flowing(), "the commands, again")
        assert int(show("MainPID", unit)) == pid
        os.kill(pid, signal.SIGKILL)  # Nothing may move the arm again unasked.
        eventually(lambda: show("ActiveState", unit) == "failed", "teleoperation to stay down")


def test_uninstall_leaves_only_the_user_and_the_store(etc_before):
    episodes = STORE.episodes()
    run(RIGD, "service", "uninstall", "--yes")
    assert {path for path in etc() ^ etc_before if not path.is_dir()} == set()
    assert STORE.episodes() == episodes
    assert run("systemctl", "list-units", "--no-legend", "--state=active", "rigd*").stdout == ""
    assert "not installed" in run(RIGD, "service", "uninstall").stdout
