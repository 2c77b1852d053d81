"""One episode's audit, and the report made of several."""

import io
import json
import multiprocessing
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from rich.console import Console

from rigd.audit import inputs
from rigd.audit.episode import audit_episode, track_episode
from rigd.audit.jobs import AuditOptions, find_jobs
from rigd.audit.order import audit_in_order
from rigd.audit.page import render
from rigd.audit.report import AuditReport, print_report
from rigd.audit.workers import run_jobs
from rigd.store.reading import open_episode
from rigd_drivers.datasets.episode import ReadOptions
from tests.audit.rigs import filmed
from tests.datasets import sets

GOLDEN = Path(__file__).parents[1] / "episode/golden/version-1.h5"
ROWS = 80
STATE = sets.path(6, ROWS)
JOINTS = {"observation.state": STATE, "action": sets.path(6, ROWS, 2)}


def report_on(path, **options):
    report = AuditReport(io.BytesIO())
    for job in find_jobs(path, AuditOptions(with_figures=True, **options)):
        report.add(audit_episode(job))
    return report


def only(report):
    (episode,) = json.loads("".join(report.json()))["episodes"]
    assert not episode["damaged"]
    assert render(report, "set").endswith("</html>")
    return episode, {g["name"]: g for g in reversed(episode["gates"])}


def audit(folder, columns, **options):
    return only(report_on(sets.write_lerobot(folder, {0: columns}), **options))


@pytest.mark.parametrize("shift", [0, -1])
def test_an_action_that_copies_the_state_has_no_lag(tmp_path, shift):
    episode, gates = audit(tmp_path, JOINTS | {"action": np.roll(STATE, shift, axis=0)})
    assert gates["copied_command"]["verdict"] == "fail"
    assert episode["lag_ms"] is None


def test_quick_fingers_do_not_hide_a_slow_arm(tmp_path):
    names = ["shoulder", "elbow", "wrist", *(f"finger_{i}" for i in range(6))]
    action = np.hstack([sets.path(9, 300, 12)[:, :3], sets.path(9, 300, 1)[:, 3:]])
    columns = {"observation.state": sets.path(9, 300), "action": action}
    episode, _ = only(report_on(sets.write_lerobot(tmp_path, {0: columns}, names=names)))
    assert episode["lag_ms"] == pytest.approx(400, abs=10)


def test_a_missing_action_is_unknown_and_no_fault(tmp_path):
    episode, gates = audit(tmp_path, {"observation.state": STATE})
    assert episode["saved"] and "No action was found" in episode["notes"][0]
    assert "No camera was found" in episode["notes"][-1]
    assert {gates[name]["verdict"] for name in ("lag", "offset", "joint_gap")} == {"unknown"}


def test_measured_times_show_the_real_rate_and_a_gap(tmp_path):
    time_s = np.arange(ROWS) / 24 + 0.3 * (np.arange(ROWS) > 40)
    columns = JOINTS | {"timestamp": time_s, sets.TOP: sets.numbered(rows=ROWS)}
    _, gates = audit(tmp_path, columns)
    assert gates["frame_rate"]["verdict"] == "fail"
    assert gates["frame_rate"]["value"] == pytest.approx(20, abs=0.5)
    assert gates["frame_gap"]["value"] == pytest.approx(341.7, abs=0.1)


def test_the_real_rate_can_be_given(tmp_path):
    episode, _ = audit(tmp_path, JOINTS, reading=ReadOptions(fps=20))
    assert episode["lag_ms"] == pytest.approx(100, abs=3)


@pytest.mark.parametrize("frames", [ROWS - 3, ROWS + 3])
def test_a_video_of_another_length(tmp_path, frames):
    _, gates = audit(tmp_path, JOINTS | {sets.TOP: sets.numbered(rows=frames)})
    assert (gates["video_frames"]["effect"], gates["video_frames"]["value"]) == (
        "refuse",
        frames - ROWS,
    )


@pytest.mark.parametrize(
    ("gate", "columns"),
    [
        (
            "non_finite",
            {"observation.state": np.where(np.arange(ROWS)[:, None] == 9, np.nan, STATE)},
        ),
        ("non_finite", {"observation.state": STATE * np.nan}),
        ("time_order", {"timestamp": np.r_[0:40, 30:70] / 30}),
    ],
)
def test_broken_numbers_are_a_finding_and_not_damage(tmp_path, gate, columns):
    _, gates = audit(tmp_path, JOINTS | {sets.TOP: sets.numbered(rows=ROWS)} | columns)
    assert gates[gate]["effect"] == "refuse"


def test_a_lost_video_leaves_the_rest_of_its_episode_to_be_judged(tmp_path):
    cameras = dict.fromkeys((sets.TOP, "observation.images.wrist"), sets.numbered(rows=ROWS))
    root = sets.write_lerobot(tmp_path, {0: JOINTS | cameras})
    next(root.glob("videos/*/*wrist/*.mp4")).unlink()
    (result,) = (each.result for each in report_on(root).episodes())
    assert "wrist/episode_000000.mp4 is missing" in result.damaged and not result.saved
    assert result.lag_ms == pytest.approx(67, abs=3)
    assert ("video_frames", "top") in [(f.name, f.stream) for f in result.gates]
    assert result.cameras["wrist"].reason == "no_evidence"


def test_a_state_that_never_changes_under_a_moving_action_is_refused(tmp_path):
    episode, gates = audit(tmp_path, JOINTS | {"observation.state": np.zeros_like(STATE)})
    assert not episode["saved"] and gates["frozen_joints"]["verdict"] == "fail"


def test_a_hole_in_a_video_is_damage_though_a_player_would_hide_it(tmp_path):
    rows = 12
    root = sets.write_lerobot(tmp_path, {0: sets.episode(rows=rows)})
    (video,) = root.rglob("*.mp4")
    damaged = 0
    for seed in range(20):  # Zeros may happen to decode, and then no error is reported.
        noise = np.random.default_rng(seed).integers(0, 256, (rows, 64, 64, 3), np.uint8)
        sets.write_video(video, noise, codec="libx264", crf=23)
        with av.open(video) as container:
            start, size = [(packet.pos, packet.size) for packet in container.demux(video=0)][10]
        with video.open("r+b") as file:
            file.seek(start + size // 2)
            file.write(bytes(size // 2))
        with av.open(video) as player:
            assert len(list(player.decode(video=0))) == rows
        damaged += report_on(root).counts["damaged"]
        if damaged == 5:
            break
    assert damaged == 5


def test_a_single_row(tmp_path):
    assert audit(tmp_path, sets.episode(rows=1))[1]["min_duration"]["verdict"] == "fail"


def test_aloha_with_depth(tmp_path):
    depth = {"observations/images_depth/cam_high": np.zeros((ROWS, 8, 8), np.uint16)}
    sets.write_aloha(tmp_path / "episode_0.hdf5", sets.numbered(rows=ROWS), compress=True, **depth)
    episode, gates = only(report_on(tmp_path))
    assert list(episode["cameras"]) == ["cam_high"]
    assert gates["empty_depth"]["verdict"] == "fail"


def test_our_own_episode_stands_beside_its_stored_verdict(tmp_path):
    with open_episode(GOLDEN) as opened:
        stored, cameras = opened.verdict, list(opened.cameras)
    episode, gates = only(report_on(GOLDEN))
    assert episode["stored"]["saved"] == stored["saved"]
    assert sorted(episode["cameras"]) == sorted(cameras)
    assert gates["video_frames"]["verdict"] == "pass"


@pytest.mark.parametrize(("watch", "effect"), [(True, "refuse"), (False, "flag")])
def test_a_move_refuses_only_at_a_station_that_watches_its_cameras(monkeypatch, watch, effect):
    def with_key(episode, options):
        episode.meta["configuration"]["check"]["watch"] = watch
        return origin(episode, options)

    origin = inputs._origin
    monkeypatch.setattr(inputs, "_origin", with_key)
    (job,) = find_jobs(GOLDEN, AuditOptions())
    assert set(audit_episode(job).seen.effects.values()) == {effect}


def test_an_altered_episode_of_ours_is_damaged_and_stops_no_other(tmp_path):
    shutil.copy(GOLDEN, tmp_path / "b.h5")
    (tmp_path / "a.h5").write_bytes(GOLDEN.read_bytes() + b"\0")
    (tmp_path / "20260101T000000000Z-00000000.h5").write_bytes(b"junk")
    report = report_on(tmp_path)
    assert [bool(each.result.damaged) for each in report.episodes()] == [True, True, False]
    screen = io.StringIO()
    print_report(report, Console(file=screen))
    assert "stored" in screen.getvalue() and "Damage spoils 2 of 3" in screen.getvalue()


def test_a_worker_that_dies_costs_no_sound_episode(tmp_path):
    root = sets.write_lerobot(tmp_path, dict.fromkeys(range(6), JOINTS))
    others, results = set(multiprocessing.active_children()), []
    for done in run_jobs(find_jobs(root, AuditOptions()), 1):
        if not results:
            (worker,) = set(multiprocessing.active_children()) - others
            worker.kill()
            worker.join()
        results.append(done.result)
    assert [(result.episode, result.damaged) for result in results] == [(i, None) for i in range(6)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("g1_inspire", {"repeated_frames"}),
        ("piper_leader_follower", {"offset", "idle"}),  # It stands for 4.5 s at first.
        ("droid_cosmos_v3", {"gripper_idle"}),  # Its gripper's state is zero throughout.
    ],
)
def test_real_recordings_draw_only_true_complaints(shared_data, name, expected):
    job = find_jobs(shared_data / "real" / name, AuditOptions())[0]
    result = audit_episode(job).result
    assert {finding.name for finding in result.complaints} - {"skew", "camera_skew"} == expected


def test_a_long_episode_is_learned_from_its_start_and_judged_whole(tmp_path, monkeypatch):
    names, columns = filmed(1, skew_ms=0, width=64)
    jobs = find_jobs(sets.write_lerobot(tmp_path, {0: columns}, names=names), AuditOptions())
    whole = next(audit_in_order(jobs, map)).result
    monkeypatch.setattr("rigd.audit.episode.LONG_SAMPLE_FRAMES", 20)
    monkeypatch.setattr("rigd.audit.episode.CUT_SAMPLE_FRAMES", 10)
    assert len(track_episode(jobs[0], is_sample=True).pictures["top"].frames) == 10
    assert next(audit_in_order(jobs, map)).result == whole


def test_a_discarded_tail_is_no_fault_once_the_camera_is_timed(tmp_path):
    names, columns = filmed(7, skew_ms=0)
    columns[sets.TOP] += columns[sets.TOP][:45]
    root = sets.write_lerobot(tmp_path, {0: columns}, names=names, codec="libx264", crf=20)
    episode, gates = only(report_on(root))
    assert episode["saved"] and gates["video_frames"]["value"] == 45
