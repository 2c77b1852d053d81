import errno
import os
import shutil
import sys
from itertools import count

import numpy as np
import pytest

import rigd
from rigd.episode.assembly import TAKE_JOURNAL
from rigd.episode.evidence import read_recording, rules_of
from rigd.episode.filing import file_take
from rigd.episode.journal import Journal, read_journal
from rigd.episode.reader import open_file
from rigd.episode.store import Store
from rigd.episode.verify import problem_with
from rigd.gates.judge import judge
from rigd_drivers.sim.events import Event
from tests.episode.takes import LEAD_IN_S, SECOND_NS, TINY, journal, record

ONE_CAMERA = {"top": TINY}


def refusals(path):
    with rigd.open_episode(path) as episode:
        return [g for g in episode.verdict["gates"] if g["effect"] == "refuse"]


def test_a_saved_take_leaves_one_file_and_no_journal(episode_path):
    root = episode_path.parents[2]
    assert [path for path in root.rglob("*") if path.is_file()] == [episode_path]
    assert episode_path.relative_to(root).parts[:2] == ("episodes", "2026-03-02")


def test_the_file_alone_gives_the_same_verdict_again(tmp_path):
    drops = Event(time_ns=0, kind="drops", device="top", amount=20)
    path = record(tmp_path, cameras=ONE_CAMERA, events=[drops])
    with open_file(path) as file, rigd.open_episode(path) as episode:
        meta, recording = read_recording(file)
        assert judge(recording, rules_of(meta)).model_dump(mode="json") == episode.verdict
    assert "dropped_frames" in [gate["name"] for gate in refusals(path)]
    assert path.parent.parent.name == "refused"


@pytest.mark.parametrize(
    ("ending", "is_saved"),
    [
        ({"outcome": "failure", "failure_class": "task_failure"}, True),
        ({"outcome": None}, True),
        ({"outcome": None, "termination": "discarded"}, False),
        ({"outcome": None, "termination": "interrupted"}, False),
        ({"seconds": 0}, False),
    ],
)
def test_how_a_take_ends_decides_its_shelf(tmp_path, ending, is_saved):
    path = record(tmp_path, cameras=ONE_CAMERA, **{"seconds": 0.5} | ending)
    assert path.parent.parent.name == ("episodes" if is_saved else "refused")
    assert problem_with(path) is None


@pytest.mark.parametrize("supervisor_journal", ["kept", "lost"])
def test_a_crashed_take_is_recovered_with_every_journalled_frame(tmp_path, supervisor_journal):
    take_id = journal(tmp_path, cameras=ONE_CAMERA, stop=False)
    folder = Store(tmp_path).journals / take_id
    frames = sum(r["type"] == "rows" for r in read_journal(folder / "top.0.journal"))
    if supervisor_journal == "lost":
        (folder / TAKE_JOURNAL).write_bytes(b"")
    path = file_take(Store(tmp_path), take_id)
    assert refusals(path)[0]["name"] == "complete"
    with rigd.open_episode(path) as episode:
        assert len(list(episode.cameras["top"].frames())) == frames >= 29
        assert episode.meta["outcome"] is None


def test_a_worker_that_died_refuses_a_take_that_was_stopped_well(tmp_path):
    take_id = journal(tmp_path, cameras=ONE_CAMERA)
    own = Store(tmp_path).journals / take_id / "top.0.journal"
    own.write_bytes(own.read_bytes().rstrip(b"\0")[:-1])
    assert "the process of top ended" in refusals(file_take(Store(tmp_path), take_id))[0]["message"]


def test_an_empty_journal_is_cleared_away(tmp_path):
    store = Store(tmp_path)
    (store.journals / "20260302T090000000Z-00000000").mkdir(parents=True)
    assert file_take(store, store.unfinished()[0]) is None
    assert store.unfinished() == store.episodes() == []


def file_until_killed(store, take_id, calls):
    """Kill the filing just ahead of a call to the disk. True if it had ended by then."""
    watched = {
        "write",
        "flush",
        "close",
        "fsync",
        "replace",
        "mkdir",
        "unlink",
        "rmdir",
        "truncate",
    }
    left = count(calls, -1)

    def kill_in_time(frame, event, function):
        if event == "c_call" and function.__name__ in watched and next(left) == 0:
            os._exit(9)

    if (pid := os.fork()) == 0:
        try:
            sys.setprofile(kill_in_time)
            file_take(store, take_id)
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert status in (0, 9)
    return status == 0


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_kill_at_every_step_of_filing_loses_nothing(tmp_path):
    take_id = journal(tmp_path / "original", cameras=ONE_CAMERA, seconds=0.3)
    for own in (tmp_path / "original").rglob("*.journal"):
        own.write_bytes(own.read_bytes()[:200_000])
    whole = file_take(Store(shutil.copytree(tmp_path / "original", tmp_path / "whole")), take_id)
    for calls in count():
        store = Store(shutil.copytree(tmp_path / "original", tmp_path / str(calls)))
        has_ended = file_until_killed(store, take_id, calls)
        assert all(problem_with(path) is None for path in store.root.glob("episodes/*/*"))
        for unfinished in store.unfinished():
            file_take(store, unfinished)
        assert [path.read_bytes() for path in store.episodes()] == [whole.read_bytes()]
        assert store.unfinished() == []
        if has_ended:
            break
    assert calls > 12


def test_a_full_disk_keeps_the_journal_for_a_later_try(tmp_path, monkeypatch):
    def fail(fd):
        raise OSError(errno.ENOSPC, "No space left on device")

    store, take_id = Store(tmp_path), journal(tmp_path, cameras=ONE_CAMERA, seconds=0.3)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", fail)
        file_take(store, take_id)
    assert store.episodes() == list(tmp_path.rglob("*.partial")) == []
    assert problem_with(file_take(store, take_id)) is None


@pytest.mark.parametrize(("slip_ms", "verdict"), [(0, "pass"), (50, "fail")])
def test_the_monitors_windows_decide_the_skew(tmp_path, slip_ms, verdict):
    slip = Event(time_ns=(LEAD_IN_S - 1) * SECOND_NS, kind="skew", device="wrist", amount=slip_ms)
    wrist = {"driver": "sim", "width": 320, "height": 240, "arm": "main"}
    table = {"preset": "webcam"}
    path = record(
        tmp_path, seconds=9, cameras={"wrist": wrist}, table=table, events=[slip], monitor=True
    )
    with rigd.open_episode(path) as episode:
        (gate,) = (gate for gate in episode.verdict["gates"] if gate["name"] == "skew")
        assert (gate["verdict"], episode.verdict["saved"]) == (verdict, verdict == "pass")
        assert np.abs(gate["value"] - slip_ms) < 6


def test_with_no_evidence_of_skew_a_take_is_refused(tmp_path):
    (gate, *_) = refusals(record(tmp_path, cameras=ONE_CAMERA, table={"gates": {}}))
    assert (gate["name"], gate["reason"]) == ("skew", "no_evidence")


@pytest.mark.parametrize(("slip_ms", "verdict"), [(0, "pass"), (120, "fail")])
def test_sync_events_at_both_ends_gate_the_drift(tmp_path, slip_ms, verdict):
    events = [
        Event(time_ns=0, kind="gripper_snap"),
        Event(time_ns=(LEAD_IN_S + 5) * SECOND_NS, kind="skew", device="wrist", amount=slip_ms),
    ]
    path = record(
        tmp_path,
        seconds=10,
        cameras={"wrist": {"driver": "sim", "width": 160, "height": 120, "arm": "main"}},
        table={"preset": "webcam"},
        events=events,
        check=[{"part": "sync", "verdict": "pass"}],
    )
    with rigd.open_episode(path) as episode:
        (gate,) = (gate for gate in episode.verdict["gates"] if gate["name"] == "sync_drift")
    assert gate["verdict"] == verdict and abs(gate["value"] - slip_ms) < 12


def test_a_convention_that_changes_in_mid_take_refuses_it(tmp_path):
    take_id = journal(tmp_path, cameras=ONE_CAMERA)
    folder = Store(tmp_path).journals / take_id
    first = next(r for r in read_journal(folder / "main.0.journal") if r["type"] == "stream")
    later = Journal(folder / "main.1.journal")
    later.append(first | {"stream": first["stream"] | {"convention": "delta"}})
    later.append({"type": "end", "counters": {}})
    later.close()
    assert "conventions changed" in refusals(file_take(Store(tmp_path), take_id))[0]["message"]
