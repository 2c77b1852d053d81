"""The real daemon on a real file system that fills, turns read-only, stalls or loses power."""

import errno
import os
import random
import signal
import statistics
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

from rigd.store.filing import file_take
from rigd.store.store import Store
from tests.daemon.station import QUICK, Daemon, eventually, running
from tests.faults import oracle
from tests.faults.disk import Disk, needs_root
from tests.faults.size import IS_LONG, quick_or_long

pytestmark = needs_root

STALL_S = 5
POWER_CUTS = quick_or_long(1, 20)
MAY_LOSE_MS = 250


@pytest.fixture(scope="module")
def disk(tmp_path_factory):
    with Disk.new(tmp_path_factory.mktemp("disk")).mounted() as disk:
        yield disk


@pytest.fixture(scope="module")
def daemon(disk):
    recording = QUICK["recording"] | {"min_free_gb": 0.03}
    store = str(disk.folder / "store")
    with running(disk.folder.with_name("station"), store=store, recording=recording) as daemon:
        daemon.begin_shift()
        yield daemon


def filed(daemon, take_id):
    return oracle.read(Path(daemon.verdict(take_id)["path"]))


def saved_whole(daemon, take_id):
    episode = filed(daemon, take_id)
    assert episode.is_saved, episode.refusal
    episode.assert_unbroken()
    return episode


def test_a_disk_that_fills_ends_the_take_which_is_filed_once_there_is_room(daemon, disk):
    take_id = daemon.start_and_journal("top", "main")
    with disk.full():
        assert "Free some space" in daemon.until("blocked")["reasons"][0]
        daemon.until(lambda status: "No space left" in str(status["episodes"][-1]["problem"]))
        start = daemon.rigd("start")
        assert start.returncode == 1 and "Free some space" in start.stderr
        journalled = oracle.journalled(daemon.station.store_root / "journal" / take_id)
    episode = filed(daemon, take_id)
    assert episode.refusal["name"] == "complete" and "disk" in episode.refusal["message"]
    episode.assert_holds(journalled, episode.meta["stop_ns"])
    assert daemon.take()["saved"]


def test_a_disk_that_fills_after_the_stop_only_delays_the_verdict(daemon, disk):
    take_id = daemon.start_and_journal("top", "main", "rigd-monitor")
    with daemon.stopped_but_not_filed(take_id) as finalizer, disk.full():
        os.kill(finalizer, signal.SIGCONT)
        held_up = f"Take {take_id} cannot be written yet ({os.strerror(errno.ENOSPC)})"
        assert (
            daemon.until(lambda s: held_up in str(s["warnings"]))["episodes"][-1]["saved"] is None
        )
    saved_whole(daemon, take_id)


def test_a_read_only_disk_blocks_recording_and_holds_the_last_take_back(daemon, disk):
    take_id = daemon.start_and_journal("top", "main", "rigd-monitor")
    with disk.read_only():
        stop = daemon.rigd("stop", "--success", "--wait")
        assert stop.returncode == 1 and os.strerror(errno.EROFS) in stop.stderr
        assert os.strerror(errno.EROFS) in daemon.until("blocked")["reasons"][0]
        daemon.request("hand_over", operator="while read-only")
    saved_whole(daemon, take_id)
    (log,) = daemon.station.store_root.glob("shifts/*.jsonl")
    eventually(lambda: "while read-only" in log.read_text())
    assert daemon.take()["saved"]


@pytest.mark.parametrize(("state", "error"), [("full", errno.ENOSPC), ("read_only", errno.EROFS)])
def test_a_daemon_that_cannot_write_says_so_and_does_not_start(disk, tmp_path, state, error):
    (store := disk.folder / state).mkdir()
    with getattr(disk, state)():
        run = Daemon(tmp_path, QUICK | {"store": str(store)}).rigd_in_a_process("run")
    assert run.returncode == 2 and f"{store}: {os.strerror(error)}" in run.stderr


def test_a_stalled_disk_is_named_and_costs_nothing(daemon, disk):
    pids = daemon.until("ready")["processes"]
    take_id = daemon.start_and_journal("top", "main")
    with disk.stalled():
        time.sleep(STALL_S)
        daemon.until(lambda status: "The disk does not answer" in str(status["warnings"]))
        daemon.request("mark", text="stalled")
        daemon.request("stop", outcome="success")
    assert saved_whole(daemon, take_id).meta["marks"][0]["text"] == "stalled"
    assert daemon.until("ready")["processes"] == pids


@contextmanager
def stopped(daemon):
    """Yields when its first process was stopped."""
    pids = daemon.request("status")["processes"].values()

    def has_stopped(pid):
        threads = Path(f"/proc/{pid}/task").glob("*/stat")
        return all(stat.read_text().rpartition(") ")[2][0] == "T" for stat in threads)

    try:
        stopped_ns = time.monotonic_ns()
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        eventually(lambda: all(map(has_stopped, pids)))
        yield stopped_ns
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def cut_power(daemon, disk):
    """When it was cut, and every episode that recovery then finds, by its ID."""
    with stopped(daemon) as cut_ns:
        copy = disk.after_power_cut()
    with copy.mounted():
        store = Store(copy.folder / "store")
        for take_id in store.unfinished():
            file_take(store, take_id)
        return cut_ns, {key: oracle.read(path) for key, path in oracle.shelved(store.root).items()}


def test_a_power_cut_loses_no_episode_that_was_reported_saved(daemon, disk):
    for _ in range(quick_or_long(1, 10)):
        told = daemon.take(0.3)
        _, episodes = cut_power(daemon, disk)
        assert told["saved"] and episodes[told["id"]].is_saved
        assert episodes.keys() == oracle.shelved(daemon.station.store_root).keys()


def test_a_power_cut_loses_little_of_the_take_in_progress(daemon, disk):
    dice, losses_ms = random.Random(1), []

    def loss_ms(take_id):
        cut_ns, episodes = cut_power(daemon, disk)
        streams = episodes[take_id].streams if take_id in episodes else {}
        if streams.keys() == set(daemon.station.required_streams):
            assert episodes[take_id].refusal["name"] == "complete"
            return (cut_ns - min(stream["host_ns"][-1] for stream in streams.values())) / 1e6
        return None

    for _ in range(POWER_CUTS):
        take_id = daemon.start_and_journal("top", "main")
        time.sleep(dice.uniform(0.5, 1.5))
        # A busy machine syncs late, so the quick form asks only that it syncs.
        losses_ms.append(loss_ms(take_id) if IS_LONG else eventually(partial(loss_ms, take_id)))
        daemon.request("stop", outcome="discard")
        Path(daemon.verdict(take_id)["path"]).unlink()
    print(f"\nLost: median {statistics.median(losses_ms):.0f} ms, worst {max(losses_ms):.0f} ms")
    assert not IS_LONG or max(losses_ms) <= MAY_LOSE_MS
