"""A fault costs an episode, never the shift."""

import errno
import json
import os
import shutil
import signal
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
import zmq

from rigd.daemon.child import REPORTS, new_socket
from rigd.daemon.run_dir import Sockets
from tests.daemon.station import QUICK, eventually, running
from tests.faults import oracle, shim

pytestmark = shim.needs_compiler

# Longer than any pause of a busy machine, and shorter than any of these faults.
GATES = QUICK["gates"] | {"frame_gap": {"limit": 1900}}
DAY_S = 86_400


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("station")
    knobs, environment = shim.build(folder / "shim", folder / "journal")
    with running(folder, environment, gates=GATES) as daemon:
        daemon.knobs = knobs
        daemon.begin_shift()
        yield daemon


def lose_a_take_with(daemon, process, how):
    take_id = daemon.start_and_journal(process)
    pid = daemon.request("status")["processes"][process]
    os.kill(pid, how)
    daemon.until(lambda status: status["take"]["lost"])
    daemon.until(lambda status: status["processes"].get(process, pid) != pid)
    daemon.request("stop", outcome="success")
    refused = daemon.verdict(take_id)
    assert refused["gate"] == "complete" and process in refused["reason"]


@pytest.mark.parametrize(("process", "how"), [("top", signal.SIGKILL), ("main", signal.SIGSTOP)])
def test_a_dead_or_frozen_worker_loses_its_take_and_comes_back(daemon, process, how):
    lose_a_take_with(daemon, process, how)
    assert daemon.take()["saved"]


def test_a_worker_that_stalls_and_catches_up_raises_no_alarm(daemon):
    take_id = daemon.start_and_journal("main")
    pid = daemon.request("status")["processes"]["main"]
    os.kill(pid, signal.SIGSTOP)
    daemon.until(lambda status: not status["streams"]["main_state"]["flowing"])
    time.sleep(1.5)  # The monitor has looked at the silence by then.
    os.kill(pid, signal.SIGCONT)
    status = daemon.until(lambda status: status["streams"]["main_state"]["flowing"])
    daemon.request("stop", outcome="success")
    assert status["take"]["lost"] is None and daemon.verdict(take_id)["saved"]


def test_a_dead_finalizer_only_delays_the_verdict(daemon):
    take_id = daemon.start()
    with daemon.stopped_but_not_filed(take_id) as finalizer:
        assert daemon.request("status")["episodes"][-1]["saved"] is None
        os.kill(finalizer, signal.SIGKILL)
    assert daemon.verdict(take_id)["saved"]


@pytest.mark.parametrize(("fault", "cause"), [("unplug", "unplugged"), ("hang", "stopped sending")])
def test_a_lost_device_is_named_and_reopened(daemon, fault, cause):
    take_id = daemon.start_and_journal("top")
    assert daemon.rigd("sim", fault, "top", *["--for", 3] * (fault == "unplug")).returncode == 0
    daemon.until(lambda status: status["take"]["lost"] or cause in daemon.log)
    daemon.until(
        lambda _: daemon.log.rpartition(cause)[2].count("flowing again") and cause in daemon.log
    )
    daemon.request("stop", outcome="success")
    refused = daemon.verdict(take_id)
    assert (refused["gate"], refused["stream"]) == ("frame_gap", "top")
    assert cause in refused["reason"]
    assert daemon.take()["saved"]


def test_a_disk_that_fails_in_mid_take_is_named_and_costs_only_that_take(daemon):
    take_id, error = daemon.start_and_journal("top"), errno.EIO
    with daemon.knobs.armed(error=error):
        daemon.until(lambda status: os.strerror(error) in (status["take"]["lost"] or ""))
        daemon.request("stop", outcome="success")
        daemon.until(lambda status: os.strerror(error) in str(status["reasons"]))
    refusal = oracle.read(Path(daemon.verdict(take_id)["path"])).refusal
    assert refusal["name"] == "complete" and os.strerror(error) in refusal["message"]
    assert daemon.take()["saved"]


def test_a_stepped_wall_clock_moves_no_sample_and_ends_no_check(daemon):
    ids = []
    for step_s in (400 * DAY_S, -DAY_S, 0):
        daemon.until("ready")
        before_ns, wall_s = time.monotonic_ns(), datetime.now(UTC).timestamp()
        wall_s += daemon.knobs.wall_step_s
        ids.append(daemon.start(0.4))
        daemon.knobs.wall_step_s = step_s
        time.sleep(0.4)
        daemon.request("stop", outcome="success")
        after_ns = time.monotonic_ns()
        episode = oracle.read(Path(daemon.verdict(ids[-1])["path"]))
        start_ns, stop_ns = episode.meta["start_ns"], episode.meta["stop_ns"]
        assert episode.is_saved and before_ns < start_ns < stop_ns - 0.8e9 < after_ns - 0.8e9
        episode.assert_unbroken()
        began_s = datetime.fromisoformat(episode.meta["started_at"]).timestamp()
        assert -1 < began_s - wall_s < (after_ns - before_ns) / 1e9
    assert ids == sorted(ids)


def test_deleted_sockets_come_back_and_a_deleted_lock_admits_no_second_daemon(daemon):
    take_id, run_dir = daemon.start_and_journal("top"), daemon.station.site.run_dir
    (run_dir / "control.sock").unlink()
    daemon.until("recording")
    (daemon.folder / ".lock").unlink()
    second = daemon.rigd_in_a_process("run")
    assert second.returncode == 2 and "already runs" in second.stderr
    shutil.rmtree(run_dir.rename(daemon.folder / "trash"))
    daemon.until("recording")
    daemon.request("stop", outcome="success")
    assert daemon.verdict(take_id)["saved"]
    # A new monitor has to find the station, the supervisor and every worker.
    lose_a_take_with(daemon, "rigd-monitor", signal.SIGKILL)
    assert daemon.take()["saved"]
    daemon.until(lambda status: status["arms"])


def test_a_bad_report_is_counted_and_dropped(daemon):
    signed = {"name": "top", "pid": daemon.request("status")["processes"]["top"]}
    bad = [b"", b"\xc1", b"1", b"{", json.dumps(signed | {"report": {"kind": "x"}}).encode()]
    with closing(Sockets(daemon.station.site.run_dir)) as sockets, new_socket(zmq.PUSH) as reports:
        reports.connect(sockets.endpoint(REPORTS))
        for message in bad:
            reports.send(message)
        daemon.until(lambda status: status["counters"]["rigd"].get("bad_reports") == len(bad))


def test_a_stopped_daemon_leaves_no_orphan_and_loses_nothing(daemon):
    """One that is killed is in test_random_kills.py."""
    take_id = daemon.start_and_journal("top", "main")
    folder = daemon.folder / "journal" / take_id
    daemon.request("mark", text="last words")
    eventually(lambda: any(b"last words" in p.read_bytes() for p in folder.glob("rigd-s*.journal")))
    journalled = oracle.journalled(folder)
    assert daemon.close() == 0
    eventually(lambda: not oracle.processes_of(daemon.folder), "the children to end")
    assert daemon.rigd("status").returncode == 3

    daemon.launch()
    eventually(lambda: not folder.exists(), "the take to be filed")
    episode = oracle.read(oracle.shelved(daemon.folder)[take_id])
    assert episode.refusal["name"] == "complete"
    assert episode.meta["marks"][0]["text"] == "last words"
    episode.assert_holds(journalled, episode.meta["stop_ns"])
    assert daemon.take()["saved"]  # The shift and its check still stand.
