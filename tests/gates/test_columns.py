"""Poses, speeds and normalised values are not judged as joints in degrees, whatever their names."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.gates import joint_cases as cases
from tests.gates import takes as t

SHEET = cases.simulated(0)
ONE_ARM = cases.simulated(1, sides=("centre",))


def turned(joints):
    """The tool passes half a turn, where every form of a rotation flips or wraps."""
    waist = joints[:, 0] - np.median(SHEET.action[:, 0])
    return Rotation.from_rotvec(np.outer(np.pi + waist, [0.8, 0.6, 0])) * Rotation.from_euler(
        "z", 0.3 * joints[:, 1:2]
    )


def place(joints, per_m=1):
    return per_m * (0.4 * np.sin(3 * joints[:, :3]) + 0.2)


def heading(joints):
    return (joints[:, 0] - np.median(SHEET.action[:, 0])) % (2 * np.pi) - np.pi


def euler(joints):
    return np.column_stack([heading(joints), 0.3 * joints[:, 1:3]])


FORMS = {
    "quaternion": lambda q: np.hstack([place(q), turned(q).as_quat(canonical=True)]),
    "quaternion_mm": lambda q: np.hstack([place(q, 1000), turned(q).as_quat(canonical=True)]),
    "bare_quaternion": lambda q: turned(q).as_quat(canonical=True),
    "six_d": lambda q: np.hstack([place(q), turned(q).as_matrix()[:, :2].reshape(-1, 6)]),
}


def beside(form, names=None, sheet=SHEET):
    state, action = form(sheet.state), form(sheet.action)
    return sheet.beside(names or [f"extra_{i}" for i in range(state.shape[1])], state, action)


def wheels(top, smooth=False, sheet=SHEET, seed=0):
    """Driven by keys: the command leaps between levels, and the wheel follows within two rows."""
    rng, rows = np.random.default_rng(seed), len(sheet.state)
    levels = np.repeat(rng.choice([-1, 0, 0, 0.5, 1], (rows // 40 + 1, 3)), 40, axis=0)[:rows]
    action = top * (np.sin(np.outer(sheet.time_s, [2, 3, 5])) if smooth else levels)
    rolled = (np.roll(action, 1, axis=0) + np.roll(action, 2, axis=0)) / 2
    return rolled + rng.normal(0, 0.01 * top, action.shape), action


def with_dead_joint(sheet):
    sheet = sheet.copy()
    sheet.state[:, 1] = sheet.state[0, 1]
    return sheet


def check(sheet):
    """Sound, it draws no complaint. And the arm beside those columns is still judged."""
    assert sheet.complaints() == []
    (first, *_) = with_dead_joint(sheet).complaints()
    assert first.name == "dead_joint" and sheet.names[1] in first.message


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("named", [True, False])
def test_a_pose_beside_the_joints(form, named):
    sheet = beside(FORMS[form])
    check(sheet if named else sheet.unnamed())


@pytest.mark.parametrize(
    "names", ["a b c d e f g", "joint_8 joint_9 joint_10 joint_11 joint_12 joint_13 joint_14"]
)
def test_a_pose_with_misleading_names(names):
    check(beside(FORMS["quaternion_mm"], names.split()))


@pytest.mark.parametrize("degrees", [False, True])
def test_angles_that_wrap_beside_the_joints(degrees):
    def pose(joints):
        return np.hstack([place(joints, 1000), euler(joints) * (57.29578 if degrees else 1)])

    check(beside(pose, ["x", "y", "z", "roll", "pitch", "yaw"]))


@pytest.mark.parametrize("form", ["quaternion", "quaternion_mm", "six_d"])
def test_a_state_that_is_only_a_pose_is_held_to_its_command(form):
    state, action = (np.hstack([FORMS[form](q), q[:, 6:7]]) for q in (SHEET.state, SHEET.action))
    names = (*(f"value_{i}" for i in range(state.shape[1] - 1)), "gripper")
    sheet = cases.Sheet(names, state, action)
    check(sheet)
    assert sheet.recording().streams["arm_state"].stream.units[0] == ("mm" if "mm" in form else "m")


@pytest.mark.parametrize("names", ["left_wheel back_wheel right_wheel", "x_mm y_mm theta"])
@pytest.mark.parametrize(
    ("top", "smooth"), [(0.3, False), (30, False), (3000, False), (3000, True)]
)
def test_wheel_speeds_beside_the_joints(names, top, smooth):
    check(ONE_ARM.beside(names.split(), *wheels(top, smooth, ONE_ARM)))


@pytest.mark.parametrize("named", [True, False])
def test_wheel_speeds_whose_names_say_nothing_are_seldom_taken_for_joints(named):
    sound = []
    for seed in range(12):
        top, smooth = [(0.3, False), (30, False), (3000, False), (3000, True)][seed % 4]
        base = ONE_ARM if named else SHEET
        sheet = base.beside(["u", "v", "t"], *wheels(top, smooth, base, seed))
        sheet = sheet if named else sheet.unnamed()
        sound += [] if sheet.complaints() else [sheet]
    assert len(sound) >= 9
    check(sound[0])


def test_speeds_and_efforts_after_unnamed_joints():
    speeds = np.gradient(ONE_ARM.state, axis=0) * 30
    efforts = 800 * (ONE_ARM.action - ONE_ARM.state)
    for extra in (speeds, efforts):
        state = cases.Vector(np.hstack([ONE_ARM.state, extra]), SHEET.unnamed().names, False)
        action = cases.Vector(ONE_ARM.action, state.names[:7], False)
        widths = {stream.name: len(stream.names) for stream, _ in cases.split(state, action, 30)}
        assert widths == {"arm_state": 7, "arm_command": 7, "other_state": 7}


@pytest.mark.parametrize("form", ["0 1", "-1 1", "-100 100", "standard"])
def test_normalised_joints(form):
    state, action = SHEET.state, SHEET.action
    if form == "standard":
        zero, size, low = state.mean(axis=0), state.std(axis=0), 0
    else:
        low, high = map(float, form.split())
        zero, size = state.min(axis=0), np.ptp(state, axis=0) / (high - low)
    sheet = replace(SHEET, state=(state - zero) / size + low, action=(action - zero) / size + low)
    check(sheet)
    assert not any("degree" in finding.message for finding in with_dead_joint(sheet).complaints())


def test_percent_is_never_called_degrees():
    take = t.with_joint(t.clean(), "state", "elbow", lambda s, q: q + 0.2 + 0.4 * (s > 5))
    for name in ("state", "command"):
        position = take.streams[name].columns["position"] * [*[180 / np.pi] * 3, 1]
        take = t.with_columns(take, name, position=position)
        take = t.with_stream(take, name, units=(*["percent"] * 3, "m"), limits={})
    for gate, said in ("joint_jump", "20 percent more"), ("offset", "11 percent off"):
        finding = t.finding(take, gate, "state")
        assert finding.unit == "percent" and said in finding.message


@pytest.mark.parametrize("unit", ["rad/s", "m/s"])
def test_a_declared_speed_among_joints_may_leap(unit):
    take = t.clean()
    for name in ("state", "command"):
        take = t.with_joint(take, name, "base", lambda s, q: 5.0 * (s % 4 > 2))
        take = t.with_stream(take, name, units=(unit, "rad", "rad", "m"))
    assert t.complaints(take) == []


def test_an_action_that_is_named_as_a_pose_commands_no_joint():
    state = cases.Vector(ONE_ARM.state, ONE_ARM.names, True)
    pose = np.hstack([place(ONE_ARM.action), ONE_ARM.action[:, 3:]])
    action = cases.Vector(pose, ("x", "y", "z", "rx", "ry", "rz", "grip"), True)
    assert [stream.name for stream, _ in cases.split(state, action, 30)] == ["arm_state", "action"]


def test_a_quaternion_and_its_negative_are_one_rotation():
    state, action = (FORMS["quaternion"](each / 3) for each in (SHEET.state, SHEET.action))
    action[:, 3:] *= -1
    check(SHEET.beside([f"joint_{i}" for i in range(7)], state, action))
