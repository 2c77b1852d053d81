"""Windows that are timed against a model of the rig."""

from dataclasses import replace

import msgpack
import numba
import numpy as np
import pytest

from rigd.gates.checks.skew import skew_verdict
from rigd.timing.change import ChangeAlarm
from rigd.timing.estimate import estimate, picture_match
from rigd.timing.frames import Points
from rigd.timing.monitor import SkewMonitor, measure, warm_up
from rigd.timing.results import half_width_ms, random_ms
from rigd.timing.rig import links, projection
from rigd.timing.window import Window
from tests.timing.rigs import GEARS, checked_rig, known_rig, rig_settings
from tests.timing.test_monitor import NO_POINTS, SECOND_NS, play, spoil

WORN = {"backlash_rad": 0.009, "readout_ms": 20, "cable_corners": 6}


@pytest.fixture(scope="module")
def rig():
    return known_rig(seconds=7, **WORN)


@pytest.fixture(scope="module")
def take(rig):
    return rig.take(0, 30)


def methods(windows):
    return [window.method for window in windows if window.evidence]


def holds(skew, truth_ms):
    return skew.interval_ms[0] < truth_ms < skew.interval_ms[1]


@pytest.mark.parametrize(
    "settings",
    [
        WORN,
        WORN | {"wrist": True, "fingers": ("fixed", "moving")},
        {"wrist": True, "flange_only": True},
        {"sees": ("follower", "leader", "person")},
        {"arms": ("wipes",)},
        {"dropped": 0.1, "repeated": 0.05},
    ],
)
def test_a_model_times_a_short_take_closely(settings):
    rig = known_rig(seconds=7, **settings)
    for seed, skew_ms in enumerate((-13, 300)):
        skew = estimate(rig.windows(rig.take(seed, skew_ms)))
        assert (skew.method, skew.followed_arms) == ("rigid", ("arm0",))
        assert skew.skew_ms == pytest.approx(skew_ms, abs=2)
        assert holds(skew, skew_ms) and half_width_ms(skew) < 3.5
        assert skew_verdict(skew, 10) == "fail"


def test_each_of_two_arms_is_followed():
    rig = known_rig(seconds=5, arms=("works", "works"))
    assert estimate(rig.windows(rig.take(0))).followed_arms == ("arm0", "arm1")


def test_live_gives_what_offline_gives_and_a_model_can_be_taken_away(rig, take):
    monitor = SkewMonitor()
    monitor.use("camera", rig.learned)
    live, offline = play(monitor, take, stop_s=5.5), rig.windows(take)
    assert estimate(live).skew_ms == pytest.approx(estimate(offline[: len(live)]).skew_ms, abs=0.1)
    monitor.use("camera", None)
    assert methods(play(monitor, take, start_s=5.5)) == ["gaussian-process"]


def test_a_stored_window_keeps_its_method_and_its_answer(rig, take):
    windows = rig.windows(take)
    stored = msgpack.unpackb(msgpack.packb([window.pack() for window in windows]))
    assert estimate([Window.unpack(each) for each in stored]) == estimate(windows)


def test_the_models_own_error_is_kept_apart(rig, take):
    model = rig.learned.model.model_copy(update={"systematic_ms": 3.0})
    rough = replace(rig, learned=rig.learned.model_copy(update={"model": model}))
    fine, coarse = estimate(rig.windows(take)), estimate(rough.windows(take))
    assert coarse.systematic_ms == pytest.approx(3 * fine.systematic_ms)
    assert random_ms(coarse) == pytest.approx(random_ms(fine), abs=0.02)


def test_gears_that_stick_in_slow_work_widen_only_the_early_side():
    rig = checked_rig(rig_settings(0, True, GEARS["sticking"]))
    heedless = rig.learned.model.model_copy(update={"speed_rad_s": None})
    plain_rig = replace(rig, learned=rig.learned.model_copy(update={"model": heedless}))
    for seed in range(2):
        take = rig.take(seed, seconds=8, pace=0.4)
        skew, plain = (estimate(each.windows(take)) for each in (rig, plain_rig))
        assert holds(skew, take.skew_ms) and skew.skew_ms > take.skew_ms + 2
        assert skew.interval_ms[0] < plain.interval_ms[0] - 2
        assert skew.interval_ms[1] == pytest.approx(plain.interval_ms[1])
        below_ms = plain.skew_ms - plain.interval_ms[0]
        assert np.hypot(random_ms(skew), plain.systematic_ms) == pytest.approx(below_ms, rel=0.05)


def test_a_link_is_known_to_lie_where_it_stopped_however_long_the_pause():
    rig = known_rig(wrist=True, backlash_rad=0.03, tremor_rad=0, seconds=9)
    take, pause_ns, at_ns = rig.take(0), 30 * SECOND_NS, 5 * SECOND_NS
    stream, times, rows = take.joints[0]
    row = np.searchsorted(times, at_ns)
    rest = np.arange(0, pause_ns, 10**7)
    times = np.concatenate([times[:row], at_ns + rest, times[row:] + pause_ns])
    rows = np.concatenate([rows[:row], np.tile(rows[row], (len(rest), 1)), rows[row:]])
    still = next(points for time_ns, points in take.frames if time_ns >= at_ns)
    frames = [(t + pause_ns * (t >= at_ns), points) for t, points in take.frames]
    frames += [(at_ns + frame * SECOND_NS // 30, still) for frame in range(30 * 30)]
    frames.sort(key=lambda frame: frame[0])
    windows = rig.windows(replace(take, joints=[(stream, times, rows)], frames=frames))
    first = next(window for window in windows if window.start_ns >= at_ns + pause_ns)
    assert first.method == "rigid" and abs(first.evidence.best_ms) <= 2


@pytest.mark.parametrize("wrist", [False, True])
@pytest.mark.parametrize("step_ms", [-33, 250])
def test_a_step_is_told_within_five_seconds(wrist, step_ms):
    rig, alarm = known_rig(wrist=wrist, **WORN), ChangeAlarm()
    windows = rig.windows(rig.take(1, seconds=10, step_ms=step_ms, step_at_s=5.4))
    (change,) = filter(None, map(alarm.add, windows))
    assert (change.kind, change.size_ms) == ("step", pytest.approx(step_ms, abs=5))
    assert change.time_ns / 1e9 == pytest.approx(5.4, abs=1)


def test_a_drift_is_told_as_one(rig):
    change = estimate(rig.windows(rig.take(0, seconds=14, drift_ms=30))).change
    assert (change.kind, change.size_ms) == ("drift", pytest.approx(28, abs=6))


def test_after_a_hard_knock_the_other_estimator_takes_over_with_no_false_step():
    rig = known_rig(seconds=12, knock_deg=30, knock_mm=50, knock_at_s=5, **WORN)
    windows = rig.windows(rig.take(0))
    assert methods(windows[1:5]) == ["rigid"] * 4
    assert methods(windows[6:]).count("gaussian-process") >= 4
    assert estimate(windows).change is None
    assert holds(estimate(windows), 0) and holds(estimate(windows[6:]), 0)


def test_an_arm_that_the_model_does_not_hold_is_timed_without_it():
    rig = known_rig(seconds=7, arms=("idle", "works"))
    model = rig.learned.model.model_copy(update={"arms": {"arm0": rig.learned.model.arms["arm0"]}})
    take = rig.take(0, 20)
    learned = rig.learned.model_copy(update={"model": model})
    skew = estimate(measure(take.joints, "camera", take.frames, learned=learned))
    assert (skew.method, skew.followed_arms) == ("gaussian-process", ("arm1",))
    assert holds(skew, 20)


def test_another_takes_pictures_are_not_explained(rig, take):
    windows = rig.windows(replace(take, frames=rig.take(1).frames))
    skew = estimate(windows)
    match = picture_match(windows, skew)
    assert skew.reason == "unexplained" and "rigid" not in methods(windows)
    assert len(match.unfollowed_ns) >= 2 * len(match.followed_ns)


def test_an_arm_that_gives_only_its_flange_is_timed_with_no_model_too():
    take = known_rig(seconds=7, wrist=True, flange_only=True).take(0, 40)
    assert holds(estimate(take.windows()), 40)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("flaw", ["not finite", "garbage", "stamps out of order", "a gap"])
def test_bad_rows_and_frames_do_no_harm(rig, take, flaw):
    joints = [(stream, *spoil(times, rows, flaw)) for stream, times, rows in take.joints]
    frames = list(take.frames)
    frames[29] = (frames[29][0], NO_POINTS)
    frames[59] = (frames[59][0], Points(frames[59][1].ids, frames[59][1].xy * np.nan))
    skew = estimate(rig.windows(replace(take, joints=joints, frames=frames)))
    assert (skew.method, skew.skew_ms) == ("rigid", pytest.approx(30, abs=2))


def test_a_stream_that_lost_the_models_joints_is_timed_without_it(rig, take):
    stream, times, rows = take.joints[0]
    renamed = stream.model_copy(update={"names": ("pan", *stream.names[1:])})
    windows = rig.windows(replace(take, joints=[(renamed, times, rows)]))
    assert estimate(windows).method == "gaussian-process"


@pytest.mark.parametrize(
    ("module", "name"), [(links, "_chain"), (links, "with_slack"), (projection, "_fit_points")]
)
def test_the_warm_up_calls_each_kernel_as_a_window_does(rig, take, monkeypatch, module, name):
    kernel, calls = getattr(module, name), []

    def noting(*arguments):
        calls.append(tuple(map(numba.typeof, arguments)))
        return kernel(*arguments)

    monkeypatch.setattr(module, name, noting)
    warm_up()
    warmed = set(calls)
    calls.clear()
    rig.windows(replace(take, frames=take.frames[:60]))
    assert calls and set(calls) <= warmed
