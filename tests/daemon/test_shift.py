"""One daemon, worked from the command line as its users would."""

import json
import os
import pty
import select
import socket
import subprocess
import sys
from contextlib import closing

import pytest

import rigd
from rigd.daemon.run_dir import CONTROL, Sockets
from rigd.errors import RigdError
from tests.daemon.station import CAMERA, QUICK, Daemon, eventually, running

OPERATOR = "../李 [bold]Ånn\x1b[2J"
TASK = "ضع المكعب في الوعاء; rm -rf /\n'two' lines"


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    # Far longer than a socket's path may be.
    folder = tmp_path_factory.mktemp("station") / ("深い folder " * 12)
    for name in ("run", "journal", "episodes", "shifts", "labels"):
        (folder / name).mkdir(parents=True)
        (folder / name / "mine.txt").write_text("kept")
    (folder / "labels").chmod(0o755)
    with running(folder, cameras={"top": CAMERA | {"depth": True}}) as daemon:
        assert daemon.json("status")["state"] == "idle"
        early = daemon.rigd("start")
        assert early.returncode == 2 and "rigd shift start" in early.stderr
        assert daemon.json("shift", "start", "--operator", OPERATOR)["verdict"] == "pass"
        yield daemon


def test_a_take_is_recorded_judged_listed_shown_labelled_and_verified(daemon):
    daemon.until("ready")
    take_id = daemon.rigd_in_a_process("start", "--task", TASK).stdout.strip()
    assert daemon.rigd("mark", "grasp\u3000\u200c").returncode == 0
    daemon.until(lambda status: status["take"]["elapsed_s"] > 1)
    stopped = daemon.rigd("stop", "--failure", "--class", "collision", "--wait")
    assert (stopped.returncode, stopped.stdout) == (0, f"{take_id}\n"), stopped.stderr

    (row,) = (row for row in daemon.json("ls") if row["id"] == take_id)
    assert (row["saved"], row["outcome"], row["task"]) == (True, "failure", TASK)
    assert daemon.rigd("label", take_id[-8:], "--success", "--notes", "it held").returncode == 0
    shown = daemon.rigd("show", take_id).stdout
    assert (
        "saved, success" in shown
        and "grasp\u3000\u200c" in shown
        and "\x1b" not in shown + daemon.log
    )
    assert daemon.rigd("verify", daemon.folder).returncode == 0
    with rigd.open_episode(row["path"]) as episode:
        assert (episode.meta["operator"], episode.meta["notes"]) == (OPERATOR, "it held")
        assert (
            episode.meta["software"]["rigd"] and "kernel_synchronised" in episode.meta["host_clock"]
        )
        assert episode.cameras["top"].frame(0).shape == (64, 96, 3)
        assert episode.depth["top_depth"].frame(0).any()
    assert os.stat(row["path"]).st_mode & 0o007 == 0  # noqa: PTH116


def test_a_discarded_take_is_kept_under_refused_whatever_its_label(daemon):
    take_id = daemon.start(0.3)
    stopped = daemon.rigd("stop", "--discard", "--wait", "--json")
    assert (stopped.returncode, json.loads(stopped.stdout)["gate"]) == (1, "complete")
    assert f"`rigd restore {take_id} --success`" in stopped.stderr
    eventually(lambda: f"rigd restore {take_id}" in daemon.log)
    daemon.rigd("label", take_id, "--success")
    shown = daemon.json("show", take_id)
    assert "/refused/" in shown["path"] and not shown["saved"]


def test_timed_takes_count_down_and_stop_with_no_outcome(daemon):
    daemon.until("ready")
    run = daemon.rigd("start", "--countdown", 1, "--duration", 0.5, "--takes", 2)
    assert run.stderr == "1...\n" * 2
    assert daemon.rigd("show", run.stdout.split()[-1]).returncode == 0
    assert [daemon.verdict(take_id)["outcome"] for take_id in run.stdout.split()] == [None, None]


def test_keys_work_in_the_watch(daemon):
    daemon.until("ready")
    terminal, side = pty.openpty()
    command = [sys.executable, "-m", "rigd", "status", "--watch", "--config", daemon.config]
    watch = subprocess.Popen(command, stdin=side, stdout=side, env=os.environ | {"TERM": "xterm"})

    def shows(text):
        return select.select([terminal], [], [], 1)[0] and text in os.read(terminal, 1 << 16)

    try:
        for seen, key in [(b"READY", b" "), (b"RECORDING", b"f"), (b"READY", b"l")]:
            eventually(lambda seen=seen: shows(seen), seen)
            os.write(terminal, key)
        status = daemon.until(
            lambda s: shows(b"") is None or s["episodes"][-1]["outcome"] == "success"
        )
        assert status["episodes"][-1]["termination"] == "operator"
        os.write(terminal, b"q")
        eventually(lambda: shows(b"") is None or watch.poll() is not None)
        assert watch.returncode == 0
    finally:
        watch.kill()
        os.close(terminal)
        os.close(side)


def test_bad_requests_are_counted_and_do_no_harm(daemon):
    bad = [
        b"\xff\x00",
        b"[]",
        b'{"command": "nope"}',
        b'{"command": "stop", "outcome": 1}',
        b"x" * 70_000,
    ]
    before = daemon.request("status")["counters"]["rigd"].get("bad_requests", 0)
    for line in bad:
        with (
            closing(Sockets(daemon.station.site.run_dir)) as sockets,
            socket.socket(socket.AF_UNIX) as connection,
        ):
            connection.connect(sockets.path(CONTROL))
            connection.sendall(line + b"\n")
            assert "error" in json.loads(connection.recv(4096))
    assert daemon.until("ready")["counters"]["rigd"]["bad_requests"] == before + len(bad)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["stop", "--success"], "rigd start"),
        (["stop", "--success", "--failure"], "only one"),
        (["stop", "--failure", "--class", "oops"], "operator_mistake"),
        (["shift", "operator", " "], "may not be empty"),
        (["start", "--task", "caf\udce9"], "not UTF-8"),
        (["show", "nothing"], "rigd ls"),
    ],
)
def test_a_mistake_gets_a_sentence_and_status_2(daemon, arguments, words):
    run = daemon.rigd(*arguments)
    assert (run.returncode, run.stdout) == (2, "")
    assert words in run.stderr


def test_with_no_daemon_the_status_is_3(tmp_path):
    run = Daemon(tmp_path, QUICK).rigd_in_a_process("status", "--json")
    assert (run.returncode, run.stdout) == (3, "")
    assert "rigd run" in run.stderr


def test_the_daemon_deletes_nothing_of_the_users_and_hides_names_from_others(daemon):
    assert [file.read_text() for file in daemon.folder.glob("*/mine.txt")] == ["kept"] * 5
    modes = [(daemon.folder / name).stat().st_mode & 0o777 for name in ("labels", "index")]
    assert modes == [0o750, 0o770]


def test_a_withdrawn_operator_is_not_recorded_nor_named_in_the_log(daemon):
    daemon.request("hand_over", operator="annabel", consent="FORM-1")
    take_id = daemon.start(0)
    daemon.rigd("recall", "--consent", "form-1", "--why", "She asked.", "--yes")
    assert "was withdrawn" in daemon.verdict(take_id)["reason"]
    for command, arguments in [("start", {}), ("start_shift", {"operator": "Annabel"})]:
        with pytest.raises(RigdError, match="was withdrawn"):
            daemon.request(command, **arguments)
    daemon.request("hand_over", operator="op1")
    daemon.until("ready")
    assert not any(word in daemon.log.lower() for word in ("annabel", "form-1"))
