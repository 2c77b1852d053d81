"""Every joint follows its own command. Faults are found at a rate, and contact is no fault."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from rigd.gates.judge import final_refusals
from rigd.gates.rules import Rules
from tests.gates import joint_cases as cases
from tests.gates import takes as t

SEEDS = range(8)
simulated = cache(cases.simulated)


def gates(sheet):
    return [(finding.name, finding.effect) for finding in sheet.complaints()]


@pytest.mark.parametrize("case", cases.CASES, ids=lambda case: case.__name__)
def test_a_fault_has_its_effect_and_its_cause_is_named(case):
    results = []
    # Few takes suit a clipped joint, and amid contact a quarter pass for blocked ones.
    settings = {"contact": False} if case is cases.clipped else {}
    for seed in range(len(SEEDS) * 16):
        try:
            results.append(cases.trial(case, simulated(seed % len(SEEDS), **settings), seed)[:2])
        except cases.Unfit:
            continue
        if len(results) == len(SEEDS):
            break
    right, named = np.sum(results, axis=0)
    # A joint that stops while its command stays to one side may pass for a blocked one.
    misses = 2 if case in cases.MAY_LOOK_BLOCKED else 0
    assert len(results) >= 4 and right >= len(results) - misses
    assert named >= len(results) - max(misses, 1)


def test_grasps_and_contact_are_no_fault():
    sheets = [simulated(seed) for seed in SEEDS]
    held_off = [np.abs(s.state[2:] - s.action[:-2])[:, s.joints].max() for s in sheets]
    assert np.degrees(np.median(held_off)) > 7
    assert [gates(sheet) for sheet in sheets] == [[]] * len(SEEDS)


def press(time_s, from_s=4, to_s=7):
    return np.sin(np.pi * ((time_s - from_s) / (to_s - from_s)).clip(0, 1)) ** 2


def resting(time_s, from_s=4, to_s=7):
    return t.pose(
        np.interp(time_s, [-2, from_s, to_s, 20], [-2, from_s, from_s, 20 - to_s + from_s])
    )


def test_an_arm_that_stands_dead_still_on_a_table_has_not_frozen():
    take = t.clean(path=lambda time_s: resting(time_s, 4.5, 7.5))
    for joint, depth in ("shoulder", 0.25), ("elbow", -0.15):
        take = t.with_joint(take, "command", joint, lambda s, q, by=depth: q + by * press(s, 4.7))
    assert [gate for gate, *_ in t.complaints(take)] in ([], ["stall"])
    for stop_s in np.arange(4, 10, 0.5):
        assert final_refusals(replace(take, stop_ns=int(t.ns(stop_s)), skews={}), Rules()) == []


def test_wiping_for_most_of_a_take_is_no_offset():
    def pressing(time_s, angle):
        return angle + np.interp(time_s, [0.5, 0.9, 9.1, 9.5], [0, 0.17, 0.17, 0])

    assert t.complaints(t.with_joint(t.clean(), "command", "elbow", pressing)) == []


@pytest.mark.parametrize("open_is_high", [True, False])
def test_a_gripper_that_holds_one_object_throughout_is_not_dead(open_is_high):
    sheet = simulated(0).copy()
    sheet.state[:, 6], sheet.action[:, 6] = 0.55, 0.15 + 0.15 * np.sin(sheet.time_s)
    if not open_is_high:
        sheet.state[:, 6], sheet.action[:, 6] = 1 - sheet.state[:, 6], 1 - sheet.action[:, 6]
    assert gates(sheet) == []


@pytest.mark.parametrize("scale", [0.04, 0.08, 100, 255])
def test_a_slow_gripper_may_report_in_another_unit_than_its_switch(scale):
    sheet = simulated(0).copy()
    sheet.action[:, 6] = sheet.time_s % 5 < 2.5
    sheet.state[:, 6] = scale * np.interp(sheet.time_s % 5, [0.2, 0.9, 2.7, 3.1], [0.4, 1, 1, 0.4])
    assert gates(sheet) == []


def test_a_gripper_whose_command_runs_the_other_way_is_flagged():
    sheet = simulated(0).copy()
    sheet.action[:, 6] = 1 - sheet.action[:, 6]
    assert gates(sheet) == [("opposite_sign", "flag")]


def test_an_arm_that_is_sent_to_zero_and_goes_there_is_no_fault():
    def homing(time_s):
        return t.pose(time_s) * np.interp(time_s, [5, 6], [1, 0])[:, None]

    assert "dead_command" not in [gate for gate, *_ in t.complaints(t.clean(path=homing))]


def test_nothing_but_zeros_is_refused():
    sheet = simulated(0)
    (first, *_) = replace(sheet, state=0 * sheet.state, action=0 * sheet.action).complaints()
    assert first.effect == "refuse" and "nothing but zeros" in first.message


def test_a_joint_that_stays_at_its_limit_for_most_of_the_take_is_refused():
    take = t.with_joint(t.clean(), "state", "elbow", lambda s, q: q.clip(min=0.3))
    assert t.complaints(take) == [("dead_joint", "state", "refuse")]
    assert "stuck at a limit" in t.finding(take, "dead_joint").message


def test_under_a_leader_a_dead_joint_is_a_fault_and_a_clutch_is_not():
    led = t.with_stream(t.clean(), "command", role="leader")
    dead = t.with_joint(led, "state", "elbow", lambda s, q: 0 * q + 0.1)
    assert t.complaints(dead) == [("dead_joint", "state", "refuse")]
    waiting = t.joints("state", "state", 10, 100, lambda time_s: t.pose(time_s.clip(max=6)))
    clutched = t.with_columns(led, "state", position=waiting.columns["position"])
    assert t.complaints(clutched) == [("idle", None, "flag")]


def stepped(seed, gain):
    sheet = simulated(seed).copy()
    steps = gain * np.diff(sheet.action, axis=0, append=sheet.action[-1:])
    sheet.action[:, sheet.joints] = steps[:, sheet.joints]
    return sheet


@pytest.mark.parametrize("gain", [1, 30])
@pytest.mark.parametrize("case", [None, cases.dead, cases.reversed_, cases.command_zero])
def test_joints_are_held_to_steps_and_velocities_too(case, gain):
    for seed in SEEDS[:3]:
        sheet = stepped(seed, gain)
        if case:
            assert cases.trial(case, sheet, seed)[:2] == (True, True)
        else:
            assert gates(sheet) == []


def test_a_declared_velocity_command_shows_a_dead_joint():
    take = t.with_stream(t.clean(), "command", convention="velocity")
    speeds = 100 * np.gradient(take.streams["command"].columns["position"], axis=0)
    take = t.with_columns(take, "command", position=speeds)
    assert t.complaints(take) == []
    dead = t.with_joint(take, "state", "base", lambda s, q: np.where(s < 3, q, q[400]))
    assert t.complaints(dead) == [("dead_joint", "state", "refuse")]


@pytest.mark.parametrize(
    "case",
    [
        cases.dead,
        cases.gripper_dead,
        cases.arm_dead,
        cases.reversed_,
        cases.arms_swapped,
        cases.arm_command_zero,
    ],
    ids=lambda case: case.__name__,
)
def test_the_operator_is_told_during_the_take(case):
    told = 0
    for seed in SEEDS[:4]:
        case(sheet := simulated(seed).copy(), np.random.default_rng(seed))
        told += cases.first_alarm(sheet)[1] in cases.CASES[case][1]
    assert told >= 3


@pytest.mark.parametrize(
    "case",
    [None, cases.clipped, cases.swings, cases.opposite_sign, cases.arm_padded],
    ids=lambda case: case.__name__ if case else "clean",
)
def test_what_will_be_saved_is_never_called_lost(case):
    tried = 0
    for seed in range(24):
        sheet = simulated(seed % len(SEEDS)).copy()
        try:
            if case:
                case(sheet, np.random.default_rng(seed))
        except cases.Unfit:
            continue
        assert cases.first_alarm(sheet) == (None, None)
        if (tried := tried + 1) == 3:
            break
    assert tried == 3


def test_a_gripper_whose_command_goes_past_both_ends_is_sound():
    for seed in SEEDS[:4]:
        sheet = simulated(seed).copy()
        sheet.action[:, 6] = 1.6 * sheet.action[:, 6] - 0.4
        sheet.state[:, 6] = np.append(sheet.action[:2, 6], sheet.action[:-2, 6]).clip(0, 0.8)
        assert gates(sheet) == []


def test_a_finger_that_rests_on_the_trigger_is_no_stroke():
    sheet = simulated(0).copy()
    sheet.state[:, 6], sheet.action[:, 6] = 0.4, 0.05 + 0.04 * np.sin(sheet.time_s)
    assert gates(sheet) == []


def test_a_gripper_that_works_under_a_command_of_zero_is_refused():
    sheet = simulated(0).copy()
    sheet.action[:, 6] = 0
    assert gates(sheet) == [("dead_command", "refuse")]


def test_numbered_fingers_may_stop_on_an_object():
    sheet = simulated(0)
    asked = np.outer(np.interp(sheet.time_s, [3, 3.3, 9, 9.3], [0, 1.5, 1.5, 0]), np.ones(5))
    reached = np.minimum(np.roll(asked, 3, axis=0), [0.5, 0.6, 0.7, 0.4, 0.3])
    assert gates(sheet.beside([f"motor_{i}" for i in range(5)], reached, asked)) == []


def test_a_gripper_that_trips_on_its_object_is_dead_though_it_uses_little_travel():
    sheet = simulated(0).copy()
    moments_s, openings = [1, 2, 3, 3.5, 6, 6.5, 8, 8.5], [0, 0.35, 0.35, 0, 0, 0.38, 0.38, 0]
    sheet.action[:, 6] = np.interp(sheet.time_s, moments_s, openings)
    sheet.state[:, 6] = np.where(sheet.time_s < 3.35, np.roll(sheet.action[:, 6], 3), 0.18)
    assert gates(sheet) == [("dead_joint", "refuse")]


@pytest.mark.parametrize("opens", [True, False])
def test_a_gripper_may_be_told_to_close_stay_or_open(opens):
    sheet = simulated(0).copy()
    sheet.action[:, 6] = 1
    sheet.action[90:105, 6], sheet.action[240:255, 6] = 0, 1 + opens
    sheet.state[:, 6] = np.interp(sheet.time_s, [3, 3.5, 8, 8.5], [1, 0.3, 0.3, 0.3 + 0.7 * opens])
    assert gates(sheet) == []


def test_an_arm_on_its_way_to_a_waypoint_has_no_dead_command():
    sheet = simulated(0).copy()
    sheet.action[:] = sheet.action[np.arange(len(sheet.action)) // 45 * 45]
    for row in range(1, len(sheet.state)):
        sheet.state[row] = 0.85 * sheet.state[row - 1] + 0.15 * sheet.action[row - 1]
    assert "dead_command" not in dict(gates(sheet))
