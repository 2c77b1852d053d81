import numpy as np
import pytest

from rigd.timing.clock import StreamClock
from rigd_drivers.sim.offline import OfflineStation
from rigd_drivers.sim.settings import SimArm, SimCamera
from tests.sim.stations import MS, event, frame_at, joints, station


def frames(*events, seconds=1, **options):
    camera = SimCamera(width=160, height=120, fps=25, **options)
    rig = OfflineStation({"top": camera, "arm": SimArm()}, events)
    return [frame for _, frame in rig.samples("top", 0, seconds)]


def same(first, second):
    return np.array_equal(first.pixels, second.pixels)


def test_skew_shows_an_earlier_instant_and_changes_no_stamp():
    clean, skewed = frames(), frames(event(0.4, "skew", "top", 80, duration_s=0.4))
    assert [f.stamp for f in clean] == [f.stamp for f in skewed]
    shown = [*range(10), *range(8, 18), *range(20, 25)]
    assert all(same(frame, clean[i]) for frame, i in zip(skewed, shown, strict=True))


def test_drift_grows_evenly():
    clean = joints(station(only="arm"), "arm_state", 0, 6)[1]
    drifting = joints(station(event(1, "drift", "arm", 10), only="arm"), "arm_state", 0, 6)[1]
    for seconds in (1, 2, 4):
        row = 100 + 100 * seconds
        assert drifting[row] == pytest.approx(clean[row - seconds], abs=0.002)
    assert np.abs(drifting - clean).max() > 0.02


def test_drops_leave_gaps_in_the_counter():
    rig = station(event(0, "drops", "arm", 10), only="arm")
    seqs = sorted({reading.stamp.seq for _, reading in rig.samples("arm", 0, 10)})
    assert 870 < len(seqs) < 930 and seqs[-1] - seqs[0] > 990


def test_a_frozen_picture_repeats_exactly_until_it_is_cleared():
    shown = frames(
        event(0.2, "freeze", "top"), event(0.4, "clear", "arm"), event(0.6, "clear", "top")
    )
    assert [i for i in range(24) if same(shown[i], shown[i + 1])] == list(range(5, 14))


def test_repeats():
    shown = frames(event(0, "repeats", "top", 20), seconds=4)
    assert 8 < sum(map(same, shown, shown[1:])) < 25


def test_a_covered_lens_is_dark_and_has_no_depth():
    colour, depth = frames(event(0, "cover", "top"), seconds=0.04, depth=True)
    assert colour.pixels.max() < 15 and not depth.pixels.any()


def test_flicker():
    means = [frame.pixels.mean() for frame in frames(event(0, "flicker", "top", 20))]
    assert max(means) / min(means) == pytest.approx(1.5, abs=0.05)


@pytest.mark.parametrize(
    "changed",
    [
        lambda: station(event(0, "person", "top"), only="top"),
        lambda: station(only="top", leader_in_view=True),
    ],
)
def test_others_come_into_view(changed):
    alone, crowded = (frame_at(rig, "top", 3)[1].pixels for rig in (station(only="top"), changed()))
    assert 0.02 < np.mean(alone != crowded) < 0.3


def test_a_rolling_shutter_shows_the_top_rows_earlier():
    rolling = frames(arm="arm", readout_ms=32)[20].pixels.astype(int)
    earlier = frames(event(0, "skew", "top", 14), arm="arm")[20].pixels
    difference = np.abs(rolling - earlier).mean(axis=(1, 2))
    assert difference[:15].mean() < 2 < difference[45:60].mean()


@pytest.mark.parametrize(("device", "latency_ms"), [("top", 45), ("wrist", 31), ("arm", 0)])
def test_mapped_stamps_are_late_by_the_true_delay_across_a_clock_reset(device, latency_ms):
    rig = station(event(3, "clock_reset", device), only=device, width=32)
    clocks = {name: StreamClock(stream) for name, stream in rig.streams.items()}
    mapped = [(t, clocks[s.stream].map(s.stamp)) for t, s in rig.samples(device, 0, 6)]
    assert len({t for t, m in mapped if m.reset}) == 1
    late_ms = [(m.time_ns - t) / MS for t, m in mapped if t > 5000 * MS]
    assert late_ms == pytest.approx([latency_ms] * len(late_ms), abs=0.3)
