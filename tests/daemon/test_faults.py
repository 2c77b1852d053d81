"""A fault costs an episode, never the shift."""

import os
import signal
from pathlib import Path

import pytest

import rigd
from rigd.episode.journal import read_journal
from rigd.episode.store import Store
from rigd.episode.verify import problem_with
from tests.daemon.station import QUICK, eventually, running

# Longer than any pause of a busy machine, and shorter than any of these faults.
GATES = QUICK["gates"] | {"frame_gap": {"limit": 1900}}


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with running(tmp_path_factory.mktemp("station"), gates=GATES) as daemon:
        daemon.begin_shift()
        yield daemon


def start_and_journal(daemon, *writers):
    take_id = daemon.start(0)

    def has_written(writer):
        files = Store(daemon.folder).journals.glob(f"{take_id}/{writer}.*")
        return any(r["type"] in ("rows", "windows") for file in files for r in read_journal(file))

    eventually(lambda: all(map(has_written, writers)))
    return take_id


def is_alive(pid):
    stat = Path(f"/proc/{pid}/stat")
    try:
        return stat.read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize(
    ("process", "how"),
    [("top", signal.SIGKILL), ("main", signal.SIGSTOP), ("rigd-monitor", signal.SIGKILL)],
)
def test_a_dead_or_frozen_process_loses_its_take_and_comes_back(daemon, process, how):
    take_id = start_and_journal(daemon, process)
    pid = daemon.request("status")["processes"][process]
    os.kill(pid, how)
    daemon.until(lambda status: status["take"]["lost"])
    daemon.until(lambda status: status["processes"].get(process, pid) != pid)
    daemon.request("stop", outcome="success")
    refused = daemon.verdict(take_id)
    assert refused["gate"] == "complete" and process in refused["reason"]
    assert daemon.take()["saved"]


def test_a_dead_finalizer_only_delays_the_verdict(daemon):
    take_id = daemon.start()
    daemon.request("stop", outcome="success")
    os.kill(daemon.request("status")["processes"]["rigd-finalizer"], signal.SIGKILL)
    assert daemon.verdict(take_id)["saved"]


@pytest.mark.parametrize(("fault", "cause"), [("unplug", "unplugged"), ("hang", "stopped sending")])
def test_a_lost_device_is_named_and_reopened(daemon, fault, cause):
    take_id = start_and_journal(daemon, "top")
    assert daemon.rigd("sim", fault, "top", *["--for", 3] * (fault == "unplug")).returncode == 0
    daemon.until(lambda status: status["take"]["lost"] or cause in daemon.log)
    daemon.until(
        lambda _: daemon.log.rpartition(cause)[2].count("flowing again") and cause in daemon.log
    )
    daemon.request("stop", outcome="success")
    refused = daemon.verdict(take_id)
    assert (refused["gate"], refused["stream"]) == ("frame_gap", "top") and cause in refused[
        "reason"
    ]
    assert daemon.take()["saved"]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_an_ended_daemon_leaves_no_orphan_and_loses_nothing(daemon, how):
    take_id = start_and_journal(daemon, "top", "main")
    daemon.request("mark", text="last words")
    pids = daemon.request("status")["processes"].values()
    daemon.process.send_signal(how)
    assert daemon.process.wait() == (0 if how == signal.SIGTERM else -how)
    eventually(lambda: not any(map(is_alive, pids)), "the children to end")
    assert daemon.rigd("status").returncode == 3

    daemon.launch()
    store = Store(daemon.folder)
    eventually(lambda: not store.unfinished(), "recovery")
    with rigd.open_episode(store.path_of(take_id, saved=False)) as episode:
        assert episode.verdict["gates"][0]["name"] == "complete"
        assert episode.meta["marks"][0]["text"] == "last words"
        assert len(list(episode.cameras["top"].frames())) == len(episode.cameras["top"]) > 0
    assert [problem_with(path) for path in store.episodes()] == [None] * len(store.episodes())
    assert daemon.take()["saved"]  # The shift and its check still stand.
