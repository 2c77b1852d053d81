import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from rigd_calib.arms.kinematics import flange_track, joint_frames, match_channels, state_at
from rigd_calib.arms.shipped import load_kinematics
from rigd_calib.errors import CalibError
from rigd_calib.sweep import JointTrack
from tests.calib.rigs import pose

URDF = """<?xml version="1.0"?>
<robot name="gantry">
  <link name="base"><visual><geometry><mesh filename="package://gone.stl"/></geometry></visual></link>
  <joint name="rail" type="prismatic">
    <parent link="base"/><child link="cart"/><axis xyz="0 2 0"/><dynamics vendor="1"/>
  </joint>
  <joint name="bracket" type="fixed">
    <parent link="cart"/><child link="plate"/><origin xyz="0 0 0.5" rpy="0.1 0.2 0.3"/>
  </joint>
  <joint name="swing" type="continuous">
    <parent link="plate"/><child link="hand"/><origin xyz="0.2 0 0"/>
  </joint>
  <joint name="left_finger" type="prismatic"><parent link="hand"/><child link="left"/></joint>
  <joint name="right_finger" type="prismatic"><parent link="hand"/><child link="right"/></joint>
  <transmission name="odd"><joint name="rail"/></transmission>
  <ros2_control name="plugin"/>
</robot>
"""


def flange(kinematics, *position):
    return joint_frames(kinematics, np.array([position], float))[1][0]


def read(tmp_path, text, link=None):
    (path := tmp_path / "robot.urdf").write_text(text, encoding="utf-8-sig", newline="\r\n")
    return load_kinematics(str(path), link)


def test_a_urdf_is_read_up_to_its_fingers_in_silence(tmp_path, capfd):
    bracket = pose(Rotation.from_euler("xyz", (0.1, 0.2, 0.3)).as_rotvec(), (0, 0, 0.5))
    expected = pose(shift=(0, 0.4, 0)) @ bracket @ pose((0.7, 0, 0), (0.2, 0, 0))
    assert flange(read(tmp_path, URDF), 0.4, 0.7) == pytest.approx(expected)
    assert flange(read(tmp_path, URDF, "plate"), 0) == pytest.approx(bracket)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "text",
    [
        URDF.replace("_finger", "_7"),
        URDF.replace("left_finger", "drive_joint").replace('"left"', '"left_outer_knuckle"'),
    ],
    ids=["piper", "xarm"],
)
def test_fingers_are_left_out_though_their_joints_names_say_nothing(tmp_path, text):
    assert [joint.name for joint in read(tmp_path, text).joints] == ["rail", "swing"]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("</robot>", "", "not a URDF"),
        ("0.2 0 0", "${reach} 0 0", "xacro"),
        ("0.2 0 0", "0,2 0 0", "not a valid URDF"),
        ("0.2 0 0", "nan 0 0", "not a valid URDF"),
        ('<parent link="plate"/>', '<parent link="base"/>', "Name its link, such as: cart, hand"),
        ('version="1.0"', 'version="1.0" encoding="gb2312"', "not a URDF: .*encodings"),
        ("continuous", "floating", "'swing' must turn or slide"),
        ('<parent link="base"/>', '<parent link="hand"/>', "loop"),
    ],
)
def test_a_wrong_urdf_is_explained(tmp_path, old, new, complaint):
    with pytest.raises(CalibError, match=complaint):
        read(tmp_path, URDF.replace(old, new))


def test_the_ur5e_agrees_with_its_denavit_hartenberg_table():
    table = [
        (0, 0.1625, 90),
        (-0.425, 0, 0),
        (-0.3922, 0, 0),
        (0, 0.1333, 90),
        (0, 0.0997, -90),
        (0, 0.0996, 0),
    ]
    position, expected = (0.3, -1.1, 0.8, 0.4, -0.9, 2), np.eye(4)
    for angle, (a, d, twist) in zip(position, table, strict=True):
        expected = expected @ pose((0, 0, angle)) @ pose((np.radians(twist), 0, 0), (a, 0, d))
    assert flange(load_kinematics("UR5e"), *position) == pytest.approx(expected)


def test_channels_are_matched_by_name_or_else_in_order():
    def matched(*names):
        track = JointTrack(np.zeros(0), np.zeros((0, len(names))), names, ["rad"] * len(names))
        return [reading.channel for reading in match_channels(load_kinematics("so101"), track)]

    joints = ["shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll"]
    named = [f"left_{joint}.pos" for joint in joints]
    assert matched("gripper", *named[::-1]) == named
    assert matched(*"abcdef") == list("abcde")
    with pytest.raises(CalibError, match="the arm reports a, b"):
        matched("a", "b")


@pytest.mark.parametrize("form", ["rotvec", "rpy", "quat_xyzw", "quat_wxyz"])
def test_flange_poses_are_read_in_each_form_and_interpolated(form):
    turns = Rotation.from_rotvec([(2, 1, 0), (2, 1, 0)]) * Rotation.from_rotvec(
        [(0, 0, 0), (0, 0, 0.2)]
    )
    values, unit = {
        "rotvec": (turns.as_rotvec(), "rad"),
        "rpy": (turns.as_euler("xyz", degrees=True), "deg"),
        "quat_xyzw": (-turns.as_quat(), ""),
        "quat_wxyz": (turns.as_quat(scalar_first=True), ""),
    }[form]
    rows = np.column_stack([[(100, 0, 0), (120, 0, 0)], values])
    track = flange_track(np.array([0, 10**8]), rows, ["mm"] * 3 + [unit] * values.shape[1], form)
    middle, beyond = state_at(track, (), np.array([0.05, 0.2]))
    assert middle == pytest.approx(pose((2, 1, 0), (0.11, 0, 0)) @ pose((0, 0, 0.1)))
    assert np.isnan(beyond).any()


@pytest.mark.parametrize("form", ["rotvec", "rpy", "quat_xyzw"])
def test_a_flange_pose_that_is_not_a_number_is_a_gap(form):
    rows = np.tile(np.eye(7)[-1, : 7 if "quat" in form else 6], (4, 1))
    rows[0, 3:] = np.nan
    track = flange_track(np.arange(4) * 10**8, rows, ["m"] * 3 + [""] * (len(rows.T) - 3), form)
    gap, known = state_at(track, (), np.array([0.05, 0.25]))
    assert np.isnan(gap).any() and known == pytest.approx(np.eye(4))
