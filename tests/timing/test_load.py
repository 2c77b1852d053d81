"""An overloaded computer may leave the monitor without an answer, but not with a wrong one."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rigd.capture.stamper import Stamper
from rigd.config.station import station_from
from rigd.daemon.monitor_state import MonitorState
from rigd.daemon.orders import Orders
from rigd.episode.records import TakeSpan
from rigd.timing.estimate import estimate
from rigd.timing.monitor import measure
from rigd.timing.results import half_width_ms
from rigd.timing.rig.learned import LearnedCamera
from rigd_drivers.samples import Frame, Reading, Stamp
from rigd_drivers.streams import CameraStream
from tests.timing.rendered import tracked
from tests.timing.world import Case, simulate

SECOND_NS = 10**9
CAMERA = CameraStream(name="top", width=320, height=240, rate_hz=30, clock_source="device")
LATENCY_MS = 45


class Bench:
    """Simulated tracks, through the daemon's own stamping and monitor."""

    def __init__(self, seconds, gates=()):
        devices = {"cameras": {"top": {"driver": "sim"}}, "arms": {"arm0": {"driver": "sim"}}}
        self.live = MonitorState(
            station_from({"name": "bench", "gates": dict(gates), **devices}, Path("station.toml"))
        )
        self._take = simulate(Case(seconds=seconds, has_command=False))
        state, time_ns, position = self._take.joints[0]
        stamps = (Stamp(int(ns), seq) for seq, ns in enumerate(time_ns))
        readings = [Reading(state.name, *row) for row in zip(stamps, position, strict=True)]
        self._joints = Stamper(state).stamp(readings, 0)[0]
        self._stamper = Stamper(CAMERA)
        self.describe(state, 0)
        self.describe(CAMERA, 0)

    def describe(self, stream, since_ns):
        description = stream.model_dump(mode="json")
        self.live.receive({"type": "stream", "stream": description, "since_ns": since_ns})

    def play(self, second, waits_s, applied_ms=0):
        """One second, in which each frame waits that long in a queue."""
        self.live.receive(self._joints.select(slice(100 * second, 100 * second + 100)).pack())
        for seq, wait_s in enumerate(waits_s, 30 * second):
            shown_ns, points = self._take.frames[seq]
            stamp = Stamp(shown_ns + round(1e6 * LATENCY_MS + 1e9 * wait_s), seq, shown_ns)
            rows, _ = self._stamper.stamp([Frame("top", stamp, None, "rgb")], applied_ms * 10**6)
            self.live.receive(rows.pack() | {"points": points.pack()})
        now_ns = (second + 1) * SECOND_NS
        self.live.update(Orders(), now_ns)
        return self.live.cameras(1, now_ns)["top"]


def latency_found_ms(gates):
    """For the first 14 s, no frame gets through the queue in under 123 ms."""
    bench, busy_s = Bench(30, gates), 0.123 + 0.3 * np.abs(np.sin(np.arange(420) / 134)) ** 0.5
    waits_s = np.append(busy_s, np.maximum(0.123 - np.arange(480) / 40, 0)).reshape(-1, 30)
    skews = (bench.play(second, own).in_check for second, own in enumerate(waits_s))
    return next(skew.skew_ms for skew in skews if half_width_ms(skew) < 6)


def test_the_check_does_not_take_a_queue_for_latency():
    assert latency_found_ms({}) == pytest.approx(LATENCY_MS, abs=6)
    assert latency_found_ms({"clock": {"effect": "none"}}) == pytest.approx(168, abs=10)


def test_no_window_with_the_old_latency_outlives_a_new_one():
    bench, prompt_s = Bench(6), np.zeros(30)
    for second in range(4):
        bench.play(second, prompt_s)
    bench.play(4, prompt_s[:12])
    bench.describe(CAMERA, 4_450_000_000)
    assert bench.play(5, prompt_s[:1], LATENCY_MS).live.reason == "no_evidence"


@pytest.mark.parametrize(
    "change", [{}, {"latencies_ms": {"top": 13}}, {"learned": {"top": LearnedCamera()}}]
)
def test_a_take_borrows_no_window_of_another_latency_or_rig_though_the_worker_is_late(change):
    bench = Bench(4)
    for second in range(3):
        bench.play(second, np.zeros(30))
    bench.live.update(Orders(takes=[TakeSpan("a", 3 * SECOND_NS)], **change), 3 * SECOND_NS)
    assert bool(bench.live.takes["a"].records) == (not change)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("kept", "shed"), [(1, 4), (5, 5), (20, 20), (8, 40)])
def test_shed_tracking_is_no_ground_for_refusal(wrist_film, kept, shed, seed):
    """Runs of about that many frames are tracked and shed in turn."""
    (joints, pictures), rng = wrist_film, np.random.default_rng(seed)
    runs = rng.geometric(1 / np.tile([kept, shed], len(pictures)))
    seen = np.flatnonzero(np.repeat(np.arange(len(runs)) % 2 == 0, runs)[: len(pictures)])
    windows = measure(joints, "wrist", tracked(pictures[row] for row in seen))
    assert any(window.patchy and window.moved for window in windows)
    for part in (windows, windows[: len(windows) // 2], windows[len(windows) // 2 :]):
        skew = estimate(part)
        assert skew.change is None and skew.reason in (None, "imprecise")
        low_ms, high_ms = skew.interval_ms or (0, 0)
        assert low_ms < 10 and high_ms > -10


def test_patchy_windows_give_a_number_only_if_they_are_many():
    whole = simulate(Case(seconds=12)).windows()
    patchy = [replace(window, patchy=True) for window in whole]
    assert estimate(whole[:7]).interval_ms and estimate(patchy[:7]).reason == "imprecise"
    assert estimate(patchy).interval_ms == estimate(whole).interval_ms
