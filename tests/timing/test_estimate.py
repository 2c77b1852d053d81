from dataclasses import replace

import msgpack
import numpy as np
import pytest

from rigd.timing.estimate import estimate
from rigd.timing.monitor import measure
from rigd.timing.pooling import SkewPool, difference
from rigd.timing.results import Skew
from rigd.timing.window import Window, within
from tests.timing.cases import FAMILIES, draw
from tests.timing.world import Case, simulate

SECOND_NS = 10**9


def half_width(skew):
    return (skew.interval_ms[1] - skew.interval_ms[0]) / 2


def holds(skew, truth_ms):
    return skew.interval_ms[0] <= truth_ms <= skew.interval_ms[1]


def answers(families, **settings):
    """Each take's skew and truth, from consecutive seeds. benchmarks/skew.py runs far more."""
    takes = [simulate(draw(family, seed, **settings)) for seed, family in enumerate(families)]
    return [(estimate(take.windows()), take.skew_ms) for take in takes]


def with_a_number(found):
    return [(skew, truth_ms) for skew, truth_ms in found if skew.interval_ms]


def miss_ms(skew, truth_ms):
    return max(skew.interval_ms[0] - truth_ms, truth_ms - skew.interval_ms[1], 0)


def test_nearly_every_take_gets_a_narrow_interval_that_holds_the_truth():
    found = answers([family for family in FAMILIES if family != "wiping"])
    numbers = with_a_number(found)
    assert len(numbers) >= 0.9 * len(found)
    assert np.mean([holds(*each) for each in numbers]) >= 0.9
    assert max(miss_ms(*each) for each in numbers) < 5
    assert np.median([half_width(skew) for skew, _ in numbers]) < 9
    assert not any(skew.change for skew, _ in found)


def test_wiping_gives_a_true_number_or_is_imprecise():
    found = answers(["wiping"] * 8, tremor_rad=0.005)
    assert {(skew.reason, skew.change) for skew, _ in found} <= {(None, None), ("imprecise", None)}
    numbers = with_a_number(found)
    assert len(numbers) >= 4
    assert max(miss_ms(*each) for each in numbers) < 5


def test_with_gears_of_other_physics_fewer_intervals_hold_but_they_miss_by_little():
    """About seven in ten hold the truth, and not 95%. The rest are late, as the links are."""
    found = answers(["coasting gears", "sticky, soft gears"] * 2)
    numbers = with_a_number(found)
    assert len(numbers) >= 3 and not any(skew.change for skew, _ in found)
    assert sum(holds(*each) for each in numbers) >= 2
    assert sum(miss_ms(*each) < 10 for each in numbers) >= len(numbers) - 1
    assert all(skew.interval_ms[1] > truth_ms for skew, truth_ms in numbers)


def test_a_link_that_drag_delays_cannot_be_told_from_a_late_camera():
    numbers = with_a_number(answers(["10 ms of drag"] * 3))
    errors_ms = [skew.skew_ms - truth_ms for skew, truth_ms in numbers]
    assert np.median(errors_ms) == pytest.approx(10, abs=6)


def test_a_clean_take_is_measured_to_a_few_ms_at_any_skew():
    truths_ms, case = [-150, 0, 8.5, 16.7, 500], Case(seconds=14, joint_hz=30)
    cases = [replace(case, seed=seed, skew_ms=ms) for seed, ms in enumerate(truths_ms)]
    skews = [estimate(simulate(case).windows()) for case in cases]
    errors_ms = np.abs([skew.skew_ms for skew in skews] - np.array(truths_ms))
    assert np.median(errors_ms) < 3 and errors_ms.max() < 6
    assert sum(map(holds, skews, truths_ms)) >= 4
    assert np.median([half_width(skew) for skew in skews]) < 6


def test_a_picture_with_no_arm_in_it_gets_no_number():
    for skew, _ in answers(["no arm in view"] * 3):
        assert (skew.skew_ms, skew.reason, skew.moving_arms) == (None, "unexplained", ("arm0",))


def test_a_picture_of_only_the_leader_seldom_gets_a_number_and_hardly_ever_a_wrong_one():
    found = answers(["only the leader in view"] * 10)
    assert sum(skew.reason == "unexplained" for skew, _ in found) >= 7
    assert sum(not holds(*each) for each in with_a_number(found)) <= 1


@pytest.mark.parametrize(("advantage", "covers_both"), [(-0.035, True), (-0.2, False)])
def test_a_hint_of_the_leader_widens_the_interval_by_the_lag(advantage, covers_both):
    """A follower that is early by the lag gives the picture of a leader that is on time."""
    windows = [
        replace(window, evidence=replace(window.evidence, command_advantage=advantage))
        for window in simulate(Case(seconds=8, skew_ms=-80, lag_ms=80)).windows()
        if window.evidence
    ]
    skew = estimate(windows)
    assert skew.skew_ms == pytest.approx(-80, abs=10) and holds(skew, 0) == covers_both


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
    skew = estimate(simulate(Case(seconds=10, wrist=True, arms=("works",) * 2)).windows())
    assert (skew.followed_arms, skew.moving_arms) == (("arm0",), ("arm0", "arm1"))


@pytest.mark.parametrize("guessed", ["", "deg_or_percent"])
def test_an_undeclared_gripper_in_percent_does_not_shrink_an_arm_in_radians(guessed):
    take = simulate(Case(seconds=6, skew_ms=40, has_command=False))
    [(stream, times, rows)] = take.joints
    stream = stream.model_copy(update={"units": (guessed,) * 7, "grippers": {}})
    rows = np.column_stack([rows[:, :6], 50 + 90 * rows[:, 6]])
    assert estimate(measure([(stream, times, rows)], "camera", take.frames)).reason != "still"


def test_undeclared_units_change_nothing():
    take = simulate(Case(seconds=6, skew_ms=40))
    declared_ms = estimate(take.windows()).skew_ms
    for per_radian in (57.3, 652, 57_296):
        joints = [
            (stream.model_copy(update={"units": ("",) * 7}), times, per_radian * (rows + 1))
            for stream, times, rows in take.joints
        ]
        skew = estimate(measure(joints, "camera", take.frames))
        assert skew.skew_ms == pytest.approx(declared_ms, abs=1)


@pytest.mark.parametrize(("flaw", "jitter_ms"), [({"jitter_ms": 8}, 8), ({"polled_fps": 15}, 17)])
def test_jitter_is_reported_as_jitter(flaw, jitter_ms):
    skew = estimate(simulate(Case(seconds=12, **flaw)).windows())
    assert skew.jitter_ms == pytest.approx(jitter_ms, rel=0.25)
    assert skew.change is None and miss_ms(skew, 0) < 5


def test_a_few_repeats_are_not_jitter():
    assert estimate(simulate(Case(seconds=8, repeated=0.05)).windows()).jitter_ms < 3


def test_joints_that_are_logged_thrice_count_at_their_mean_age():
    skews = []
    for seed in range(3):
        take = simulate(Case(seed=seed, seconds=10, skew_ms=60, joint_hz=30, has_command=False))
        [(stream, times, rows)] = take.joints
        stale = [(stream, times, np.repeat(rows[::3], 3, axis=0))]
        skews.append(estimate(measure(stale, "camera", take.frames)))
    assert np.median([skew.skew_ms for skew in skews]) == pytest.approx(60 - 33.3, abs=10)
    assert np.median([half_width(skew) for skew in skews]) < 15


def test_a_stall_of_the_recorder_is_not_a_skew_of_zero():
    """Both streams lose the same rows, and later rows are stamped as if none were lost."""
    take = simulate(Case(seconds=12, skew_ms=110, joint_hz=30, noise_px=0.1))
    state = take.joints[0][2]
    at = 120 + np.linalg.norm(np.diff(state[120:240, :6], axis=0), axis=1).argmax()
    kept = np.delete(np.arange(len(state)), slice(at, at + 4))
    joints = [(stream, times[: len(kept)], rows[kept]) for stream, times, rows in take.joints]
    frames = [(take.frames[new][0], take.frames[old][1]) for new, old in enumerate(kept)]
    windows = measure(joints, "camera", frames)
    skews = [estimate(windows[first : first + 4]) for first in range(len(windows) - 3)]
    found_ms = [skew.skew_ms for skew in skews if skew.interval_ms]
    assert len(found_ms) >= 3 and min(found_ms) > 55
    assert holds(estimate(windows), 110)


def episodes_after_a_past(slip_ms):
    """For three seeds, the skew of a 10 s episode by itself, and with the 10 s before it."""
    for seed in range(3):
        windows = simulate(Case(seed=seed, step_ms=slip_ms, step_at_s=10)).windows()
        earlier, own = (within(windows, s * SECOND_NS, (s + 10) * SECOND_NS) for s in (0, 10))
        yield estimate(own), estimate(own, earlier)


def test_earlier_windows_narrow_most_episodes_that_agree():
    pairs = list(episodes_after_a_past(0))
    assert sum(holds(both, 0) and half_width(both) < half_width(own) for own, both in pairs) >= 2


def test_earlier_windows_cannot_hide_a_slip():
    lowest_ms = [both.interval_ms[0] for _, both in episodes_after_a_past(18)]
    assert min(lowest_ms) > 0 and np.median(lowest_ms) > 10


def test_a_packed_window_is_small_and_gives_the_same_answer():
    windows = simulate(Case(seconds=6)).windows()
    packed = [msgpack.packb(window.pack()) for window in windows]
    assert max(map(len, packed)) < 4000
    assert estimate([Window.unpack(msgpack.unpackb(p)) for p in packed]) == estimate(windows)


def test_windows_of_another_method_are_no_evidence():
    packed = [w.pack() | {"method": "older"} for w in simulate(Case(seconds=4)).windows()]
    assert estimate([Window.unpack(window) for window in packed]).reason == "no_evidence"


def test_a_pool_narrows_episodes_that_agree_and_declines_those_that_do_not():
    case, pool = Case(seconds=8, skew_ms=60), SkewPool()
    assert pool.result().skew_ms is None and not pool.disagrees
    episodes = [simulate(replace(case, seed=seed)).windows() for seed in range(3)]
    for windows in episodes:
        pool.add(windows)
    assert pool.result().skew_ms == pytest.approx(60, abs=5)
    assert half_width(pool.result()) < max(half_width(estimate(windows)) for windows in episodes)
    pool.add(simulate(replace(case, skew_ms=93)).windows())
    assert pool.disagrees and pool.result().skew_ms is None


def test_a_difference_adds_the_doubts_that_face_each_other():
    assert difference(Skew(20, (17, 32)), Skew(5, (0, 9))) == Skew(15, (10, 28))
    assert difference(Skew(20, (17, 32)), Skew(reason="still")) is None


def test_fingers_that_are_seldom_read_and_not_declared_do_no_harm():
    take = simulate(Case(seconds=10, skew_ms=40, joint_hz=30, has_command=False))
    [(stream, times, rows)] = take.joints
    fingers = simulate(Case(seed=1, seconds=10, joint_hz=30, pace=2)).joints[0][2][:, :5]
    wide = {"names": tuple("abcdefghijk"), "units": ("",) * 11, "grippers": {}}
    rows = np.hstack([rows[:, :6], np.repeat(3 * fingers[::6], 6, axis=0)])
    skew = estimate(measure([(stream.model_copy(update=wide), times, rows)], "camera", take.frames))
    assert holds(skew, 40) and half_width(skew) < 10
