from dataclasses import replace

import msgpack
import numpy as np
import pytest

from rigd.timing.estimate import estimate
from rigd.timing.offline import measure
from rigd.timing.pooling import Pool, difference
from rigd.timing.results import Skew
from rigd.timing.window import Window, within
from tests.timing.cases import FAMILIES, UNKNOWABLE, draw
from tests.timing.world import Case, simulate

SECOND_NS = 10**9


def half_width(skew):
    return (skew.interval_ms[1] - skew.interval_ms[0]) / 2


def holds(skew, truth_ms):
    return skew.interval_ms[0] <= truth_ms <= skew.interval_ms[1]


@pytest.mark.parametrize("family", FAMILIES)
def test_no_answer_is_confidently_wrong(family):
    takes = [simulate(draw(family, seed)) for seed in (1, 3, 5)]
    skews = [estimate(take.windows()) for take in takes]
    assert all(skew.change is None for skew in skews)
    numbers = [(s, take) for s, take in zip(skews, takes, strict=True) if s.skew_ms is not None]
    assert len(numbers) >= (0 if family == "wiping" else 2)
    for skew, take in numbers:
        assert abs(skew.skew_ms - take.skew_ms) < 1.5 * half_width(skew)


@pytest.mark.parametrize("skew_ms", [-150, 0, 8.5, 16.7, 500])
def test_a_clean_take_is_measured_to_a_few_ms(skew_ms):
    skew = estimate(simulate(Case(seed=2, seconds=14, skew_ms=skew_ms, joint_hz=30)).windows())
    assert skew.skew_ms == pytest.approx(skew_ms, abs=3)
    assert holds(skew, skew_ms) and half_width(skew) < 6


@pytest.mark.parametrize("family", UNKNOWABLE)
def test_a_picture_that_does_not_show_the_follower_gets_no_number(family):
    for seed in (1, 2, 4):
        skew = estimate(simulate(draw(family, seed)).windows())
        assert (skew.skew_ms, skew.reason, skew.moving_arms) == (None, "unexplained", ("arm0",))


@pytest.mark.parametrize("seed", [3000, 3038])
def test_a_picture_that_may_show_only_the_leader_gets_an_interval_for_both(seed):
    take = simulate(draw("only the leader in view", seed))
    skew = estimate(take.windows())
    assert skew.skew_ms < take.skew_ms - 40 and holds(skew, take.skew_ms)


def test_the_joints_of_another_take_get_no_number():
    takes = [simulate(Case(seed=seed, seconds=10, wrist=seed % 2)) for seed in range(5)]
    for seen, other in zip(takes, [*takes[1:], takes[0]], strict=True):
        skew = estimate(measure(other.joints, "camera", seen.frames))
        assert (skew.skew_ms, skew.reason, skew.change) == (None, "unexplained", None)


def test_still_differs_from_no_evidence():
    take = simulate(Case(seconds=5, arms=("idle",)))
    assert estimate(take.windows()).reason == "still"
    assert estimate(measure([], "camera", take.frames)).reason == "no_evidence"
    assert estimate([]).reason == "no_evidence"


def test_a_short_movement_is_imprecise_and_not_unexplained():
    assert estimate(simulate(Case(seconds=1.5)).windows()).reason == "imprecise"


def test_it_names_the_arm_that_the_picture_follows():
    skew = estimate(simulate(Case(seed=1, seconds=10, wrist=True, arms=("works",) * 2)).windows())
    assert (skew.followed_arms, skew.moving_arms) == (("arm0",), ("arm0", "arm1"))


@pytest.mark.parametrize("guessed", ["", "deg_or_percent"])
def test_an_undeclared_gripper_in_percent_does_not_shrink_an_arm_in_radians(guessed):
    take = simulate(Case(seconds=6, skew_ms=40, has_command=False))
    [(stream, times, rows)] = take.joints
    stream = stream.model_copy(update={"units": (guessed,) * 7, "grippers": {}})
    rows = np.column_stack([rows[:, :6], 50 + 90 * rows[:, 6]])
    assert estimate(measure([(stream, times, rows)], "camera", take.frames)).reason != "still"


@pytest.mark.parametrize("per_radian", [57.3, 652, 57_296])
def test_undeclared_units_change_nothing(per_radian):
    take = simulate(Case(seed=2, seconds=8, skew_ms=40))
    joints = [
        (stream.model_copy(update={"units": ("",) * 7}), times, per_radian * (rows + 1))
        for stream, times, rows in take.joints
    ]
    skew = estimate(measure(joints, "camera", take.frames))
    assert skew.skew_ms == pytest.approx(estimate(take.windows()).skew_ms, abs=1)


@pytest.mark.parametrize(("flaw", "jitter_ms"), [({"jitter_ms": 8}, 8), ({"polled_fps": 15}, 17)])
def test_jitter_is_reported_as_jitter(flaw, jitter_ms):
    skew = estimate(simulate(Case(seed=1, **flaw)).windows())
    assert skew.jitter_ms == pytest.approx(jitter_ms, rel=0.25)
    assert skew.change is None and holds(skew, 0)


def test_a_few_repeats_are_not_jitter():
    assert estimate(simulate(Case(seed=1, seconds=8, repeated=0.05)).windows()).jitter_ms < 3


def test_joints_that_are_logged_thrice_count_at_their_mean_age():
    take = simulate(Case(seed=2, seconds=10, skew_ms=60, joint_hz=30, has_command=False))
    [(stream, times, rows)] = take.joints
    stale = [(stream, times, np.repeat(rows[::3], 3, axis=0))]
    skew = estimate(measure(stale, "camera", take.frames))
    assert holds(skew, 60 - 33.3) and half_width(skew) < 12


def test_a_stall_of_the_recorder_is_not_a_skew_of_zero():
    """Both streams lose the same rows, and later rows are stamped as if none were lost."""
    take = simulate(Case(seed=2, seconds=12, skew_ms=110, joint_hz=30, noise_px=0.1))
    state = take.joints[0][2]
    at = 120 + np.linalg.norm(np.diff(state[120:240, :6], axis=0), axis=1).argmax()
    kept = np.delete(np.arange(len(state)), slice(at, at + 4))
    joints = [(stream, times[: len(kept)], rows[kept]) for stream, times, rows in take.joints]
    frames = [(take.frames[new][0], take.frames[old][1]) for new, old in enumerate(kept)]
    windows = measure(joints, "camera", frames)
    for first in range(len(windows) - 3):
        skew = estimate(windows[first : first + 4])
        assert skew.skew_ms is None or skew.skew_ms == pytest.approx(110, abs=25)
    assert holds(estimate(windows), 110)


def past_and_episode(slip_ms):
    windows = simulate(Case(seed=4, seconds=30, step_ms=slip_ms, step_at_s=20)).windows()
    return within(windows, 0, 20 * SECOND_NS), within(windows, 20 * SECOND_NS, 30 * SECOND_NS)


def test_earlier_windows_narrow_an_episode_that_agrees():
    earlier, own = past_and_episode(0)
    narrowed = estimate(own, earlier)
    assert holds(narrowed, 0) and half_width(narrowed) < half_width(estimate(own))


def test_earlier_windows_cannot_hide_a_slip():
    earlier, own = past_and_episode(18)
    assert estimate(own, earlier).interval_ms[0] > 10


def test_a_packed_window_is_small_and_gives_the_same_answer():
    windows = simulate(Case(seconds=6)).windows()
    packed = [msgpack.packb(window.pack()) for window in windows]
    assert max(map(len, packed)) < 4000
    assert estimate([Window.unpack(msgpack.unpackb(p)) for p in packed]) == estimate(windows)


def test_windows_of_another_method_are_no_evidence():
    packed = [w.pack() | {"method": "older"} for w in simulate(Case(seconds=4)).windows()]
    assert estimate([Window.unpack(window) for window in packed]).reason == "no_evidence"


def test_a_pool_narrows_episodes_that_agree_and_declines_those_that_do_not():
    case, pool = Case(seconds=8, skew_ms=60), Pool()
    assert pool.result().skew_ms is None and not pool.disagrees
    episodes = [simulate(replace(case, seed=seed)).windows() for seed in range(3)]
    for windows in episodes:
        pool.add(windows)
    assert holds(pool.result(), 60)
    assert half_width(pool.result()) < min(half_width(estimate(windows)) for windows in episodes)
    pool.add(simulate(replace(case, skew_ms=93)).windows())
    assert pool.disagrees and pool.result().skew_ms is None


def test_a_difference_adds_the_doubts_that_face_each_other():
    assert difference(Skew(20, (17, 32)), Skew(5, (0, 9))) == Skew(15, (10, 28))
    assert difference(Skew(20, (17, 32)), Skew(reason="still")) is None


def test_fingers_that_are_seldom_read_and_not_declared_do_no_harm():
    take = simulate(Case(seed=2, seconds=10, skew_ms=40, joint_hz=30, has_command=False))
    [(stream, times, rows)] = take.joints
    fingers = simulate(Case(seed=3, seconds=10, joint_hz=30, pace=2)).joints[0][2][:, :5]
    wide = {"names": tuple("abcdefghijk"), "units": ("",) * 11, "grippers": {}}
    rows = np.hstack([rows[:, :6], np.repeat(3 * fingers[::6], 6, axis=0)])
    skew = estimate(measure([(stream.model_copy(update=wide), times, rows)], "camera", take.frames))
    assert holds(skew, 40) and half_width(skew) < 10
