"""`run --all`, `demo --console`, and what the daemon tells systemd, with real processes."""

import errno
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from rigd import open_episode
from rigd.cli.commands.run import run as run_command
from rigd.cli.status_text import status_lines
from rigd.daemon import supervisor, systemd
from rigd.errors import RigdError
from rigd.setup.service import plan
from tests.daemon.station import QUICK, Daemon, eventually, running
from tests.shift.cards.test_deck import EXAMPLES
from tests.teleop.station import emulated_station, read_until


def status_at(output):
    printed = httpx.URL(re.search(r"http://127\S+", output)[0])
    with httpx.Client(base_url=printed.copy_with(query=None), trust_env=False) as client:
        assert client.get("/api/status").status_code == 401
        assert "main.js" in client.get(printed).text
        return client.get("/api/status").json()


def test_run_all_starts_all_three_and_teleoperation_outlives_the_recorder(tmp_path):
    with emulated_station(tmp_path) as station:
        station.wave()
        try:
            with station.rigd("run", "--all", "--port", "0", start_new_session=True) as first:
                output = read_until(first, "teleop: ")
                eventually(lambda: "main_command" in station.flowing())
                assert status_at(output)["processes"]["rigd"] == first.pid
                os.killpg(first.pid, signal.SIGKILL)
                first.stdout.read()  # It ends when the console and the workers have.
            goals = len(station.goals)
            eventually(lambda: len(station.goals) > goals + 10)
            with station.rigd("run", "--all", "--port", "0") as second:
                assert "already driven" in read_until(second, "records into")
                second.send_signal(signal.SIGINT)
                pid = int(re.search(r"STILL DRIVEN.*kill (\d+)", second.stdout.read())[1])
                assert second.wait() == 0
            assert b"teleop\0main" in Path(f"/proc/{pid}/cmdline").read_bytes()
        finally:
            with suppress(OSError):
                os.kill(int((tmp_path / "teleop-main.log").read_text().split()[0]), signal.SIGTERM)


def test_run_all_moves_nothing_when_the_console_cannot_start(tmp_path):
    with emulated_station(tmp_path) as station, socket.create_server(("127.0.0.1", 0)) as taken:
        with station.rigd("run", "--all", "--port", str(taken.getsockname()[1])) as run:
            assert "Choose one with --port" in run.stdout.read()
            assert run.wait() == 2
        assert not (tmp_path / "teleop-main.log").exists()


def test_the_demo_stays_up_until_it_is_ended(tmp_path):
    command = [sys.executable, "-m", "rigd", "demo", "--console", "--port=0", "--store", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            status = status_at(read_until(demo, "Ctrl-C"))
        finally:
            demo.terminate()
    assert (status["state"], demo.returncode) == ("idle", 0)
    assert status["card"]["id"] == "block_transfer"
    assert not any(Path(f"/proc/{pid}").exists() for pid in status["processes"].values())


def test_a_failure_of_the_machine_has_a_status_that_the_unit_restarts_on(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr(supervisor, "run", fail)
    with pytest.raises(RigdError, match="Too many open files") as failure:
        run_command(config=Daemon(tmp_path, QUICK).config)
    unit = (plan.SOURCE / "rigd.service").read_text()
    assert re.findall(r"RestartPreventExitStatus=(.*)", unit) == [str(RigdError.exit_status)]
    assert failure.value.exit_status not in (0, RigdError.exit_status)


@pytest.fixture
def manager(monkeypatch):
    """The messages that have come to a socket such as systemd's."""
    name = f"rigd-test-{os.getpid()}"
    monkeypatch.setenv("NOTIFY_SOCKET", f"@{name}")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as inbox:
        inbox.bind(f"\0{name}")

        def messages():
            with suppress(BlockingIOError):
                while True:
                    yield inbox.recv(4096).decode().splitlines()

        yield lambda: list(messages())


def test_readiness_waits_for_the_start_and_a_reason_cannot_forge_a_message(manager):
    notifier = systemd.SystemdNotifier()
    for time_ns in range(0, 10**9 + 1, 10**8):
        notifier.progress("starting", [], time_ns)
    notifier.progress("blocked", ["a\nSTOPPING=1"], time_ns)
    assert manager() == [
        *[["WATCHDOG=1", "STATUS=starting"]] * 2,
        ["READY=1", "WATCHDOG=1", "STATUS=blocked: a\\nSTOPPING=1"],
    ]


def test_a_real_daemon_deals_cards_and_reports_to_its_manager(tmp_path, manager):
    with running(tmp_path, cards=str(EXAMPLES)) as daemon:
        eventually(lambda: any("READY=1" in message for message in manager()))
        daemon.rigd("shift", "start", "--operator", "op1", "--held-out")
        dealt = daemon.json("card", "cup_on_shelf")
        take = daemon.take()
        with open_episode(take["path"]) as episode:
            meta = episode.meta
        assert (meta["task"], meta["variation"]) == (dealt["instruction"], dealt["variation"])
        assert meta["held_out"]
        status = daemon.until(lambda status: status["card"]["done"] == 1)
        assert "Card cup_on_shelf: 1 of 120 done" in status_lines(status)
        eventually(lambda: "1 / 120" in daemon.rigd("card").stdout)
        daemon.rigd("label", "last", "--failure")
        daemon.until(lambda status: status["card"] == dealt)
        manager()
    assert any("STOPPING=1" in message for message in manager())


def test_a_refused_sleep_lock_is_logged_once(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(systemd, "BOOTED", tmp_path)
    monkeypatch.setattr(systemd, "INHIBIT", ("sh", "-c", "echo Access denied >&2; exit 1"))
    inhibitor = systemd.SleepInhibitor()
    eventually(lambda: inhibitor.keep(True) or caplog.messages)
    inhibitor.keep(True)
    inhibitor.keep(False)
    assert ["Access denied" in message for message in caplog.messages] == [True]


def test_only_the_journal_is_given_priorities(tmp_path):
    code = "from rigd.daemon.logs import *; log_to_stderr('top'); logging.warning('lost')"
    with (tmp_path / "journal").open("w+") as journal:
        stream = os.fstat(journal.fileno())
        environment = os.environ | {"JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"}
        subprocess.run([sys.executable, "-c", code], stderr=journal, env=environment)
    elsewhere = subprocess.run([sys.executable, "-c", code], capture_output=True, env=environment)
    assert (tmp_path / "journal").read_text() == "<4>top: lost\n"
    assert re.fullmatch(rb"[\d:]{8} top: lost\n", elsewhere.stderr)
