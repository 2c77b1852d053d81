"""The fingers as a witness of a wrist camera's knock."""

import numpy as np
import pytest

from rigd_calib.fingers import FingerWatch
from tests.calib.wrist import AXES, PERIOD_NS, Wrist, wrist_picture


class Watched:
    def __init__(self):
        self.watch, self.wrist = FingerWatch.of(wrist_picture(0)), Wrist()
        assert self.work(4) == {"steady"} and self.watch.looks

    def work(self, seconds, **how):
        """The states that it goes through."""
        states = set()
        for moment in self.wrist.moments(seconds, **how):
            self.watch.feed(*moment)
            knock = self.watch.knock
            states.add("steady" if knock is None else "moved" if knock.is_sure else "shaken")
        return states


@pytest.fixture
def watched():
    return Watched()


@pytest.mark.parametrize("turn_deg", [*2 * AXES, 7 * AXES[1]])
@pytest.mark.parametrize("rests", [False, True])
def test_a_knock_is_found_and_dated_while_the_arm_works_or_rests(watched, turn_deg, rests):
    steady_ns = watched.wrist.time_ns
    assert "moved" in watched.work(4, turn_deg=turn_deg, rests=rests)
    knock = watched.watch.knock
    assert np.degrees(knock.turn) == pytest.approx(turn_deg, abs=0.3)
    assert steady_ns - 3 * PERIOD_NS <= knock.since_ns <= steady_ns


@pytest.mark.parametrize("axis", AXES)
def test_half_a_degree_is_no_knock(watched, axis):
    assert watched.work(10, turn_deg=0.49 * axis) == {"steady"}


def test_a_knock_is_found_when_the_gripper_returns_near_an_opening_that_is_known(watched):
    turn = {"turn_deg": 2 * AXES[1]}
    assert watched.work(6, opening=0.5, **turn) == {"steady"}
    assert "moved" in watched.work(4, opening=0.985, **turn)


def test_fingers_that_bend_or_wobble_only_shake(watched):
    assert "moved" not in watched.work(6, bent_px=9, rests=True)
    watched.work(2)
    assert watched.work(5, turn_deg=1.4 * AXES[0]) == {"steady", "shaken"}
    watched.work(2)
    assert watched.watch.knock is None


def test_a_thing_that_slips_in_the_grip_is_no_knock(watched):
    watched.work(5, opening=0.7, held_px=0)
    assert watched.work(8, opening=0.7, held_px=9) == {"steady"}


def test_a_last_joint_that_turns_the_fingers_before_the_camera_is_no_knock(watched):
    assert watched.work(6, spun_deg=4, last_joint_rad=0.07) == {"steady"}


def test_fingers_that_stay_lost_are_told(watched):
    watched.work(5, turn_deg=(-30, 0, 0))
    assert watched.watch.lost_since_ns is None
    watched.work(27, turn_deg=(-30, 0, 0))
    assert watched.watch.lost_since_ns <= 8 * PERIOD_NS
    watched.work(1)
    assert watched.watch.lost_since_ns is None


def test_a_frozen_picture_is_not_learned_as_fingers():
    frozen = wrist_picture(0)
    watch = FingerWatch.of(frozen)
    for time_ns, _, hand in Wrist().moments(5):
        watch.feed(time_ns, frozen, hand)
    assert not watch.looks
