import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rigd.teleop.safety import MotionLimits, Phase, Pose, Safety

PERIOD_NS = 10_000_000
LIMITS = MotionLimits(
    names=("lift", "gripper"),
    is_gripper=np.array([False, True]),
    travel=(np.array([-2.0, -1.0]), np.array([2.0, 1.0])),
    allowed=(np.array([-1.5, -1.0]), np.array([1.0, 1.0])),
    max_speed_rad_s=5,
    period_ns=PERIOD_NS,
)


class Bench:
    """A follower that goes wherever it is sent, unless it is told to be elsewhere."""

    def __init__(self, follower=(0.0, 0.0)):
        self.safety = Safety(LIMITS)
        self.now_ns = 10**12
        self.follower = np.array(follower)
        self.goals = []

    def run(self, leader, cycles=1, *, follower="obeys", elapsed_ns=PERIOD_NS):
        for _ in range(cycles):
            self.now_ns += elapsed_ns
            readings = (leader, self.follower if follower == "obeys" else follower)
            poses = [None if r is None else Pose(self.now_ns, np.array(r, float)) for r in readings]
            if command := self.safety.step(self.now_ns, *poses):
                self.follower = command.goal
                self.goals.append(command.goal)
        return command


def following():
    bench = Bench()
    bench.run((0, 0), 210)
    assert bench.safety.phase is Phase.FOLLOWING
    return bench


angle = st.one_of(st.floats(-0.5, 0.5), st.floats(-4, 4), st.just(float("nan")))
reading = st.one_of(st.tuples(angle, angle), st.tuples(angle, angle), st.none())
stretch = st.tuples(
    st.one_of(st.just("near"), st.just("near"), reading),
    st.one_of(st.just("obeys"), st.just("obeys"), reading),
    st.sampled_from([1, 3, 30, 120]),
    st.sampled_from([0, 10**6, PERIOD_NS, PERIOD_NS, 10**8, 10**10]),
    st.floats(-0.3, 0.3),
)


@settings(max_examples=100)
@given(start=st.floats(-2.3, 2.3), stretches=st.lists(stretch, min_size=3, max_size=10))
@example(  # It follows, and is then blocked.
    start=0,
    stretches=[("near", "obeys", 210, PERIOD_NS, 0), ((0.9, 0), (0, 0), 200, PERIOD_NS, 0)],
)
def drive(met, start, stretches):
    bench, last, engaged_ns = Bench((start, 0)), None, None
    for leader, follower, cycles, elapsed_ns, lead in stretches:
        for _ in range(cycles):
            measured = bench.follower if follower == "obeys" else follower
            hand = tuple(bench.follower + lead) if leader == "near" else leader
            command = bench.run(hand, follower=follower, elapsed_ns=elapsed_ns)
            if command is None:
                continue
            goal = command.goal
            met.add("engage" if command.engage else bench.safety.phase.name)
            assert np.isfinite([hand, measured]).all()
            assert (np.abs(goal) <= [2, 1]).all()
            if command.engage:
                assert abs(hand[0] - measured[0]) <= np.radians(20)
                assert abs(goal[0] - measured[0]) <= 0.1 + 1e-9
                engaged_ns = bench.now_ns
            elif bench.safety.phase is Phase.WAITING:  # It gave up pushing.
                assert goal[0] == np.clip(measured[0], -2, 2)
            else:
                assert elapsed_ns <= 250e6
                ramp = min((bench.now_ns - engaged_ns) / 2e9, 1)
                assert (np.abs(goal - last) <= 0.1 * ramp + 1e-9).all()
                assert min(last[0], -1.5) <= goal[0] <= max(last[0], 1.0)
            last = goal


def test_whatever_the_readings_no_goal_is_unsafe():
    met = set()
    drive(met)
    assert met == {"engage", "WAITING", "RAMPING", "FOLLOWING"}


@pytest.mark.parametrize(("lift", "hint"), [(0.5, "lift -30 deg"), (-0.5, "lift +30 deg")])
def test_the_pose_check_is_two_sided_and_says_what_to_move(lift, hint):
    bench = Bench()
    assert bench.run((lift, 0), 50) is None
    assert hint in bench.safety.hint
    command = bench.run((lift / 2, 1))
    assert command.engage and command.goal.tolist() == [0, 0]


def test_a_follower_past_its_range_gets_no_torque():
    bench = Bench((2.2, 0))
    assert bench.run((2.2, 0), 5) is None
    assert "lift is past its calibrated range" in bench.safety.hint


def test_a_follower_that_rests_outside_its_limits_is_ramped_in():
    bench = Bench((1.9, 0))
    bench.run((1.9, 0), 200)
    assert (bench.goals[0][0], bench.goals[-1][0]) == (1.9, 1.0)


def test_ordinary_motion_is_passed_on_unchanged():
    bench = following()
    for lift in 0.9 * np.sin(np.arange(300) * 0.05):
        assert bench.run((lift, -lift)).goal.tolist() == [lift, -lift]


def test_the_step_clamp_stays_on_after_the_ramp():
    bench = following()
    assert bench.run((0.9, 1)).goal == pytest.approx([0.05, 0.05])
    assert bench.run((0.9, 1), elapsed_ns=200_000_000).goal == pytest.approx([0.15, 0.15])


def test_a_few_missed_readings_cost_no_ramp():
    bench = following()
    assert bench.run(None, 10) is None
    assert bench.run((0.05, 0)).goal[0] == 0.05


def test_a_stale_leader_means_a_hold_then_a_new_pose_check_and_ramp():
    bench = following()
    bench.run((0, -1), 50)
    bench.run(None, 26)
    assert bench.safety.alarm == "the leader does not answer"
    assert bench.run((0.8, -1), 10) is None
    command = bench.run((0.2, -1), follower=(0, -0.4))
    assert command.engage and command.goal.tolist() == [0, -1]  # The grasp is kept.
    assert bench.run((0.2, -1)).goal[0] < 0.001


def test_an_old_reading_counts_as_none():
    bench = Bench()
    old, new = (Pose(bench.now_ns - age_ns, np.zeros(2)) for age_ns in (300_000_000, 0))
    assert bench.safety.step(bench.now_ns, old, new) is None
    assert bench.safety.step(bench.now_ns, new, new).engage


def test_a_follower_that_fell_is_not_sent_back_to_its_old_goal():
    bench = following()
    bench.run((0, 0), 30, follower=None)
    assert bench.safety.alarm == "the follower does not answer"
    assert bench.run((0, 0), 10, follower=(-1.2, 0.7)) is None
    assert bench.run((-1, 0), follower=(-1.2, 0.7)).goal.tolist() == [-1.2, 0.7]


def test_a_leader_that_jumps_is_not_followed():
    bench = following()
    assert bench.run((-1.4, 0), 10) is None
    assert bench.safety.alarm == "the leader's lift jumped"


def test_a_blocked_joint_stops_pushing_but_a_full_gripper_does_not():
    bench = following()
    assert bench.run((0, -1), 300, follower=(0, 0.5)).goal[1] == -1
    assert bench.run((0.9, -1), 150, follower=(0.1, 0.5)) is None
    assert "lift is blocked" in bench.safety.alarm
    assert bench.goals[-1].tolist() == [0.1, -1]
