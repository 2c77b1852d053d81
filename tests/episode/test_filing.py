import shutil

import h5py
import numpy as np
import pytest

import rigd
from rigd.episode.evidence import read_recording, rules_of
from rigd.episode.journal import encode, read_journal
from rigd.episode.meta import Latency
from rigd.episode.reader import problem_with
from rigd.gates.judge import judge
from rigd.store.filing import file_take
from rigd.store.store import TAKE_JOURNAL, Store
from rigd_drivers.sim.events import Event
from tests.episode.takes import LEAD_IN_S, LENIENT, SECOND_NS, TINY, journal, record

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
    with h5py.File(path) as file, rigd.open_episode(path) as episode:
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


@pytest.mark.parametrize(("slip_ms", "verdict"), [(0, "pass"), (50, "fail")])
def test_the_monitors_windows_decide_the_skew(tmp_path, slip_ms, verdict):
    slip = Event(time_ns=(LEAD_IN_S - 1) * SECOND_NS, kind="skew", device="wrist", amount=slip_ms)
    wrist = {"driver": "sim", "width": 320, "height": 240, "arm": "main"}
    table = {"preset": "webcam"}
    store = Store(tmp_path / "watched")
    take_id = journal(
        store.root, seconds=9, cameras={"wrist": wrist}, table=table, events=[slip], monitor=True
    )
    unwatched = Store(shutil.copytree(store.root, tmp_path / "unwatched"))
    with rigd.open_episode(file_take(store, take_id)) as episode:
        (gate,) = (gate for gate in episode.verdict["gates"] if gate["name"] == "skew")
        assert (gate["verdict"], episode.verdict["saved"]) == (verdict, verdict == "pass")
        assert np.abs(gate["value"] - slip_ms) < 6

    # As if the monitor had been frozen for the last four seconds. What it saw still fails a take.
    evidence = unwatched.journals / take_id / "rigd-monitor.0.journal"
    seen = [
        each
        for each in read_journal(evidence)
        if all(w["start_ns"] < (LEAD_IN_S + 5) * SECOND_NS for w in each.get("windows", ()))
    ]
    evidence.write_bytes(b"".join(map(encode, seen)))
    (gate, *_) = refusals(path := file_take(unwatched, take_id))
    assert (gate["name"], gate["reason"]) == ("skew", None if slip_ms else "no_evidence")
    with h5py.File(path) as file:
        meta, recording = read_recording(file)
    wider = rules_of(meta.model_copy(update={"task_gates": {"skew": {"limit": 200}}}))
    assert ("skew", "no_evidence") in [(g.name, g.reason) for g in judge(recording, wider).refusals]


def test_with_no_evidence_of_skew_a_take_is_refused(tmp_path):
    (gate, *_) = refusals(record(tmp_path, cameras=ONE_CAMERA, table={"gates": {}}))
    assert (gate["name"], gate["reason"]) == ("skew", "no_evidence")


@pytest.mark.parametrize(("slip_ms", "verdict"), [(0, "pass"), (250, "fail")])
def test_sync_events_at_both_ends_gate_the_drift(tmp_path, slip_ms, verdict):
    events = [
        Event(time_ns=0, kind="gripper_snap"),
        Event(time_ns=(LEAD_IN_S + 5) * SECOND_NS, kind="skew", device="wrist", amount=slip_ms),
    ]
    path = record(
        tmp_path,
        seconds=10,
        cameras={"wrist": {"driver": "sim", "width": 160, "height": 120, "arm": "main"}},
        # In so small a picture, a snap may be known only to 40 ms.
        table={"preset": "webcam", "gates": LENIENT | {"sync_drift": {"limit": 100}}},
        events=events,
        check=[{"part": "sync", "verdict": "pass"}],
    )
    with rigd.open_episode(path) as episode, h5py.File(path) as file:
        (gate,) = (gate for gate in episode.verdict["gates"] if gate["name"] == "sync_drift")
        low_ms, high_ms = read_recording(file)[1].sync_drifts["wrist"].interval_ms
    assert gate["verdict"] == verdict and low_ms < slip_ms < high_ms


def test_a_convention_that_changes_in_mid_take_refuses_it(tmp_path):
    take_id = journal(tmp_path, cameras=ONE_CAMERA)
    folder = Store(tmp_path).journals / take_id
    first = next(r for r in read_journal(folder / "main.0.journal") if r["type"] == "stream")
    later = first | {"stream": first["stream"] | {"convention": "delta"}}
    (folder / "main.1.journal").write_bytes(encode(later) + encode({"type": "end", "counters": {}}))
    assert "conventions changed" in refusals(file_take(Store(tmp_path), take_id))[0]["message"]


@pytest.mark.parametrize(
    ("activity", "followed", "is_refused"),
    [("wipe", ("main",), True), ("wipe", (), False), ("rest", ("main",), False)],
)
def test_after_a_reopening_a_skew_without_a_number_confirms_nothing(
    tmp_path, activity, followed, is_refused
):
    unsure = Latency(latency_ms=45, source="measured", confirmed=False, followed_arms=followed)
    events = [Event(time_ns=0, kind=activity)]
    path = record(
        tmp_path, cameras=ONE_CAMERA, events=events, monitor=True, latencies={"top": unsure}
    )
    with h5py.File(path) as file:
        assert read_recording(file)[1].skews["top"].skew_ms is None
    assert any("was reopened" in gate["message"] for gate in refusals(path)) == is_refused


@pytest.mark.parametrize(("step", "shelf"), [("lags_of", "refused"), ("segments", "episodes")])
def test_a_take_is_filed_though_a_measurement_raises(tmp_path, monkeypatch, step, shelf):
    monkeypatch.setattr(f"rigd.store.filing.{step}", lambda _: 1 / 0)
    table = {"gates": {"blur": {"effect": "none"}}}
    path = record(tmp_path, cameras=ONE_CAMERA, monitor=True, table=table)
    assert path.parent.parent.name == shelf and problem_with(path) is None


def test_the_file_keeps_whether_the_pictures_followed_the_joints(tmp_path):
    cameras = {"top": {"driver": "sim", "width": 320, "height": 240}}
    path = record(tmp_path, seconds=3, cameras=cameras, monitor=True)
    with h5py.File(path) as file:
        meta, recording = read_recording(file)
    verdicts = {gate.name: gate.verdict for gate in judge(recording, rules_of(meta)).gates}
    assert {verdicts[name] for name in ("torn_frames", "frame_order", "foreign_video")} == {"pass"}
