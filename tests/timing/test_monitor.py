import subprocess
import sys
import tracemalloc
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from rigd.config.station import station_from
from rigd.daemon.monitor_state import MonitorState
from rigd.timing.estimate import estimate
from rigd.timing.frames import Points
from rigd.timing.monitor import SkewMonitor, measure
from tests.timing.world import Case, simulate

SECOND_NS = 10**9
NO_POINTS = Points(np.zeros(0, np.uint32), np.zeros((0, 2), np.float32))


@pytest.fixture(scope="module")
def take():
    return simulate(Case(seconds=9, skew_ms=30))


def play(monitor, take, start_s=0, stop_s=99, late_ms=(("camera", 80),)):
    """Feed rows one at a time in the order of their arrival, as the daemon does."""
    rows = [
        (t, t, stream, q) for stream, ts, qs in take.joints for t, q in zip(ts, qs, strict=True)
    ]
    rows += [(t + ms * 10**6, t, name, points) for name, ms in late_ms for t, points in take.frames]
    windows = []
    for _, time_ns, source, value in sorted(rows, key=lambda row: row[0]):
        if start_s <= time_ns / 1e9 < stop_s:
            add = monitor.add_frame if isinstance(source, str) else monitor.add_joints
            add(source, time_ns, value)
            windows += monitor.solve()
    return windows


def test_live_gives_what_offline_gives_however_late_the_frames(take):
    monitor = SkewMonitor()
    windows = play(monitor, take, late_ms=[("quick", 20), ("slow", 900)])
    for camera in ("quick", "slow"):
        own = [w for w in windows if w.camera == camera] + monitor.flush(camera, 9 * SECOND_NS)
        assert all(a.stop_ns == b.start_ns for a, b in pairwise(own))
        assert estimate(own).skew_ms == pytest.approx(estimate(take.windows()).skew_ms, abs=0.5)


def test_a_flush_ends_a_window_at_the_stop_and_the_camera_goes_on(take):
    monitor, stop_ns = SkewMonitor(), 4_400_000_000
    windows = play(monitor, take, stop_s=4.9) + monitor.flush("camera", stop_ns)
    assert windows[-1].stop_ns == stop_ns and windows[-1].evidence
    assert monitor.flush("camera", stop_ns) == monitor.flush("unheard_of", stop_ns) == []
    assert play(monitor, take, start_s=4.9)[0].start_ns == stop_ns


@pytest.mark.parametrize("stream", ["camera", "arm0_state"])
def test_no_window_spans_a_cut(take, stream):
    monitor, cut_ns = SkewMonitor(), 4_500_000_000
    windows = play(monitor, take, stop_s=4.5)
    monitor.cut(stream)
    windows += play(monitor, take, start_s=4.5)
    later = [w.evidence for w in windows if w.evidence and w.stop_ns > cut_ns + SECOND_NS // 2]
    assert len(later) >= 2
    assert all(evidence.since_ns >= cut_ns for evidence in later)


def test_windows_still_come_when_the_joints_fall_silent(take):
    monitor = SkewMonitor()
    play(monitor, take, stop_s=3)
    for time_ns, points in take.frames[90:]:
        monitor.add_frame("camera", time_ns, points)
    assert estimate(monitor.solve()[-1:]).reason == "no_evidence"


def spoil(times, rows, flaw):
    times, rows = times.copy(), rows.copy()
    if flaw == "not finite":
        rows[::17, 2], rows[5::29] = np.nan, np.inf
    elif flaw == "garbage":
        rows[100] = 1e12
    elif flaw == "stamps out of order":
        times[::13] -= 30_000_000
    elif flaw == "a stamp from the future":
        times[20] += 10**15
    elif flaw == "a gap":
        times, rows = (np.delete(column, slice(400, 450), axis=0) for column in (times, rows))
    return times, rows


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "flaw", ["not finite", "garbage", "stamps out of order", "a stamp from the future", "a gap"]
)
def test_bad_joint_rows_do_no_harm(take, flaw):
    joints = [(stream, *spoil(times, rows, flaw)) for stream, times, rows in take.joints]
    assert estimate(measure(joints, "camera", take.frames)).skew_ms == pytest.approx(30, abs=6)


@pytest.mark.filterwarnings("error")
def test_bad_frames_do_no_harm(take):
    frames = list(take.frames)
    frames[29] = (frames[29][0], NO_POINTS)
    frames[59] = (frames[59][0], Points(frames[59][1].ids, frames[59][1].xy * np.nan))
    frames.insert(100, frames[95])
    assert estimate(measure(take.joints, "camera", frames)).skew_ms == pytest.approx(30, abs=6)


@pytest.mark.parametrize(("fps", "joint_hz"), [(10, 10), (15, 1000), (120, 120)])
def test_any_rates_serve(fps, joint_hz):
    cases = [Case(seed, seconds=7, skew_ms=70, fps=fps, joint_hz=joint_hz) for seed in range(3)]
    found_ms = [estimate(simulate(case).windows()).skew_ms for case in cases]
    assert sum(ms == pytest.approx(70, abs=12) for ms in found_ms) >= 2


def test_memory_stays_flat(take):
    monitor, stream, sizes = SkewMonitor(), take.joints[0][0], []
    tracemalloc.start()
    for second in range(120):
        start_ns = second * SECOND_NS
        monitor.add_joints(stream, start_ns + 5_000_000 * np.arange(200), np.zeros((200, 7)))
        for frame in range(10):
            monitor.add_frame("camera", start_ns + frame * SECOND_NS // 10, NO_POINTS)
        monitor.solve()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(sizes[80:]) < 1.3 * max(sizes[:40])


def test_workers_and_the_finalizer_import_neither_numba_nor_scipy():
    modules = "rigd.daemon.worker, rigd.daemon.frame_processor, rigd.daemon.finalizer"
    code = f"import sys, {modules}; print(sorted({{'numba', 'scipy'}} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize("mount", [{"arm": "arm0"}, {}])
def test_only_a_camera_that_is_not_on_a_wrist_may_be_taken_to_see_the_leader(mount):
    early = simulate(Case(seconds=8, wrist=True, skew_ms=-55))
    table = {"cameras": {"camera": {"driver": "sim", **mount}}, "arms": {"arm0": {"driver": "sim"}}}
    live = MonitorState(station_from({"name": "bench", **table}, Path("station.toml")))
    advantages = [w.evidence.command_advantage for w in play(live._skew, early) if w.evidence]
    assert advantages and (set(advantages) == {None}) == bool(mount)
