"""From described streams and a calibration to the models that a rig is learned with."""

import cv2
import numpy as np
import pytest

from rigd.timing.arms.calibrated import calibrated_start, known_lens
from rigd.timing.arms.models import arm_models
from rigd.timing.arms.names import model_name
from rigd.timing.arms.types import described_arms
from rigd_calib.arms.kinematics import SI_PER_UNIT, joint_frames
from rigd_calib.arms.shipped import load_kinematics
from rigd_calib.geometry import from_rpy
from rigd_calib.model import Arm, Calibration, Camera, Reading
from rigd_drivers.robot_types import SO_JOINTS
from rigd_drivers.streams import (
    CameraStream,
    Gripper,
    Hardware,
    Intrinsics,
    JointStream,
    SignalStream,
)

COUNTS = np.cumsum(np.random.default_rng(0).integers(-5, 7, (600, 5)), axis=0) - 200
ANGLES = COUNTS * 2 * np.pi / 4096
POS = [f"{joint}.pos" for joint in SO_JOINTS]


def motion(robot_type, names, unit, rows, **settings):
    """An arm's state, whose last channel is a gripper."""
    stream = JointStream(
        name="main_state",
        role="state",
        arm="main",
        names=names,
        units=[unit] * len(names),
        grippers={names[-1]: Gripper(open=1, closed=0)},
        hardware=Hardware(model=robot_type, settings=settings),
    )
    return stream, np.arange(len(rows)), np.column_stack([rows, np.zeros(len(rows))])


def read(moved, model=None):
    """The arm's model, and the angles that it reads from the motion."""
    chosen = {"main": load_kinematics(model)} if model else described_arms([moved])
    arm, (stream, _, rows) = arm_models([moved], chosen).models["main"], moved
    rows = rows * [SI_PER_UNIT.get(unit, 1) for unit in stream.units]
    columns = [r.scale * rows[:, stream.names.index(r.channel)] + r.offset for r in arm.readings]
    return arm, np.column_stack(columns)


@pytest.mark.parametrize(
    ("model", "robot_types"),
    {
        "so100": "so100 so-100 so100_follower bi_so100_follower",
        "so101": "so101_follower so_follower bi_so_follower lekiwi_client",
        "koch": "koch koch_bimanual koch_follower",
        "viperx300s": "aloha viperx mobile_aloha",
        "widowxai": "bi_widowxai_follower_robot trossen_ai_stationary trossen_solo_ai",
        "widowx250s": "widowx wx250s",
        "panda": "panda Franka PandaRobot",
        "fr3": "franka_fr3",
        "piper": "piper_follower agilex_piper",
        "yam": "bi_yam_follower YAMRobot",
        "xarm6": "xarm6_follower",
        "ur5": "ur5 ur5_endpose",
        "ur10e": "UR10e ur10e_follower",
        None: "unknown omx_follower Unitree_G1_Inspire reachy2 big_yam piper_x URRobot ur99 xarm",
    }.items(),
)
def test_a_robot_type_chooses_its_model(model, robot_types):
    assert {model_name(each) for each in robot_types.split()} == {model}


@pytest.mark.parametrize("count", [5, 6, 7])
def test_an_xarm_is_told_by_its_number_of_joints(count):
    names = [f"joint{number}" for number in range(count + 1)]
    arm, _ = read(motion("XArmRobot", names, "rad", np.zeros((2, count))))
    assert arm.kinematics.name == f"xarm{count}"
    assert [reading.channel for reading in arm.readings] == names[:-1]


def old_lerobot(degrees):
    """The inverse of the conversion in LeRobot's guide to its earlier datasets."""
    return degrees * [1, -1, 1, 1, 1] + [0, 90, 90, 0, 0]


SO101_MOTIONS = {
    "degrees": motion("so101_follower", POS, "deg_or_percent", COUNTS * 360 / 4095),
    "-100 to 100": motion(
        "so101_follower",
        POS,
        "deg_or_percent",
        np.float32(COUNTS * 200 / [2700, 2400, 2200, 2300, 4095]),
    ),
    "the earlier zeros": motion(
        "so101", [f"main_{joint}" for joint in SO_JOINTS], "deg", old_lerobot(np.degrees(ANGLES))
    ),
    "rigd's servos": motion(
        "STS3215", SO_JOINTS, "rad", ANGLES, driver="feetech", calibration_format="lerobot"
    ),
}


@pytest.mark.parametrize("case", SO101_MOTIONS)
def test_an_so101s_angles_come_back_from_each_convention(case):
    arm, angles = read(SO101_MOTIONS[case])
    assert (arm.kinematics.name, arm.is_zeroed) == ("so101", True)
    assert angles == pytest.approx(ANGLES, abs=1e-5)


@pytest.mark.parametrize("case", SO101_MOTIONS)
def test_an_so100_takes_the_same_shape_as_an_so101_that_reads_the_same(case):
    def wrist_paths(model):
        arm, angles = read(SO101_MOTIONS[case], model)
        frames, flange = joint_frames(arm.kinematics, angles)
        return flange[:, :3, 3] - frames[0][:, :3, 3]

    turned = wrist_paths("so100") @ from_rpy((0, 0, np.pi / 2))[:3, :3].T
    assert np.ptp(turned - wrist_paths("so101"), axis=0).max() < 0.002


@pytest.mark.parametrize("case", SO101_MOTIONS)
def test_a_urdf_of_a_shipped_arm_is_read_as_that_arm_is(case):
    shipped, moved = load_kinematics("so101"), SO101_MOTIONS[case]
    named = shipped.model_copy(update={"name": "so101_new_calib"})
    own, known = (arm_models([moved], {"main": each}).models["main"] for each in (named, shipped))
    assert own.readings == known.readings


def test_a_urdf_with_a_shipped_name_and_other_joints_is_read_as_any_urdf():
    moved = motion("", [f"joint{n}" for n in range(6)], "deg_or_percent", np.degrees(ANGLES))
    five = load_kinematics("xarm5").model_copy(update={"name": "piper"})
    readings = arm_models([moved], {"main": five}).models["main"].readings
    assert [each.scale for each in readings] == pytest.approx([np.radians(1)] * 5)


@pytest.mark.parametrize("unit", ["percent", "deg_or_percent"])
def test_a_pipers_percent_spans_its_joints_ranges(unit):
    names = [f"joint{number}.pos" for number in range(1, 8)]
    rows = np.array([[50, -100, 100, 0, 0, 0], [0, 0, 0, 0, 100, 100]])
    _, angles = read(motion("piper_follower", names, unit, rows))
    expected = np.array([[75, 0, 0, 0, 0, 15], [0, 90, -85, 0, 65, 130]])
    assert np.degrees(angles) == pytest.approx(expected)


@pytest.mark.parametrize(
    "moved",
    [
        motion("koch_follower", POS, "percent", np.degrees(ANGLES)),
        motion("so-100", [f"motor_{number}" for number in range(1, 7)], "rad", ANGLES),
        motion("so101_follower", POS, "counts", COUNTS + 2048),
    ],
)
def test_zeros_that_a_convention_leaves_open_are_not_trusted(moved):
    assert not read(moved)[0].is_zeroed


def test_an_arm_without_a_model_says_why():
    joints = SO101_MOTIONS["degrees"]
    normalised = motion("", POS, "normalised", ANGLES)
    for moved, chosen, why in (
        (joints, {}, "is not known"),
        (joints, {"main": None}, "is set to none"),
        (joints, {"main": load_kinematics("panda")}, "has the joints joint1"),
        (normalised, {"main": load_kinematics("so101")}, "normalised"),
    ):
        known = arm_models([moved], chosen)
        assert not known.models
        assert why in known.why_not["main"]


def test_a_flanges_pose_serves_where_there_are_no_kinematics():
    def signal(rotation):
        units = ["m"] * 3 + ["rad"] * 3
        keys = {"name": "tool", "role": "state", "arm": "main", "rotation": rotation}
        return SignalStream(names=list("xyzabc"), units=units, **keys), [0], np.zeros((1, 6))

    joints = SO101_MOTIONS["degrees"]
    arm = arm_models([joints, signal("rotvec")], {}).models["main"]
    assert (arm.stream, arm.kinematics) == ("tool", None)
    assert not arm_models([joints, signal(None)], {}).models
    assert not arm_models([joints, signal("rotvec")], {"main": None}).models


MATRIX = np.array([[900, 0, 650], [0, 900, 350], [0, 0, 1.0]])
DISTORTION = np.array([-0.12, 0.03, 0, 0, 0])
BASE, PLACE = from_rpy((0, 0, 1), (0.2, 0, 0)), from_rpy((2, 0.1, 0.5), (0.1, 0.3, 0.6))
TOOL = from_rpy((0, 1, 0), (0, 0, 0.1))


def calibration():
    lens = {"size": (1280, 720), "matrix": MATRIX, "distortion": DISTORTION, "serial": "A"}
    arm = Arm.of(
        world_from_base=BASE,
        kinematics=load_kinematics("so101").changed(last_from_flange=TOOL),
        readings=[Reading(channel=name, scale=0.02, offset=0.1) for name in POS[:5]],
    )
    cameras = {
        "top": Camera.of(**lens, world_from_camera=PLACE),
        "wrist": Camera.of(**lens, arm="main", flange_from_camera=PLACE),
    }
    return Calibration(world="board", arms={"main": arm}, cameras=cameras)


def test_a_calibration_gives_the_start_in_tracked_pixels():
    stored = calibration()
    arms = arm_models([SO101_MOTIONS["degrees"]], stored.arms).models
    assert arms["main"].readings == stored.arms["main"].readings
    top, wrist = (
        calibrated_start(CameraStream(name=name, width=640, height=360), stored, arms, (320, 180))
        for name in ("top", "wrist")
    )
    assert (top.arms["main"].carrier, wrist.arms["main"].carrier) == (None, 4)
    assert BASE @ top.arms["main"].mount_from_camera == pytest.approx(PLACE)
    assert np.array(wrist.arms["main"].mount_from_camera) == pytest.approx(TOOL @ PLACE)
    ray, lens = np.array([0.5, -0.3]), top.lens
    full = cv2.projectPoints(np.append(ray, 1), np.zeros(3), np.zeros(3), MATRIX, DISTORTION)[0]
    bent = np.polyval([*lens.distortion[::-1], 1], ray @ ray)
    assert lens.focal_px * bent * ray + lens.centre_px == pytest.approx((full.ravel() - 1.5) / 4)


@pytest.mark.parametrize("change", [{"hardware": Hardware(serial="B")}, {"height": 480}])
def test_another_camera_or_shape_has_only_its_factory_lens(change):
    stored = calibration()
    arms = arm_models([SO101_MOTIONS["degrees"]], stored.arms).models
    stream = CameraStream(name="top", width=640, height=360).model_copy(update=change)
    size = 320, stream.height // 2
    assert calibrated_start(stream, stored, arms, size) is None
    assert known_lens(stream, stored, size) is None
    factory = Intrinsics(matrix=((500, 0, 320), (0, 500, 200), (0, 0, 1)))
    described = stream.model_copy(update={"intrinsics": factory})
    assert known_lens(described, stored, size).focal_px == pytest.approx(250)
