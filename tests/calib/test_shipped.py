"""The shipped arms against their makers' descriptions."""

import numpy as np
import pytest

from rigd_calib.arms.kinematics import joint_frames
from rigd_calib.arms.shipped import load_kinematics, load_model

POSITIONS = np.array(
    [[0.3, 0.9, -0.7, 0.5, -0.4, 1.1, 0.2], [-1.2, 0.4, -1.5, -0.8, 0.9, -0.3, -1]]
)
# At each of POSITIONS, the place of the flange and the last axis. MuJoCo 3 computed them from the
# makers' URDF and MJCF files, and AgileX's SDK the Piper's. The Koch's file is gym-lowcostrobot's.
FLANGES = {
    "xarm5": [
        (0.24807, 0.07673, -0.07228, -0.61544, -0.19039, -0.76484),
        (0.20570, -0.52910, 0.52520, 0.34290, -0.88199, 0.32329),
    ],
    "xarm6": [
        (0.34472, 0.05255, -0.02648, 0.20034, -0.13346, -0.97059),
        (0.19754, -0.56499, 0.34972, -0.41270, -0.48923, -0.76833),
    ],
    "xarm7": [
        (0.11939, -0.17906, 0.04288, -0.97088, -0.23905, -0.01564),
        (0.08694, 0.16199, 0.21406, 0.30016, 0.71699, -0.62915),
    ],
    "lite6": [
        (-0.12208, -0.04998, 0.26796, -0.83390, -0.45340, -0.31470),
        (-0.10205, 0.16556, 0.46399, -0.67295, 0.18018, 0.71741),
    ],
    "panda": [
        (0.46424, 0.15469, 0.84166, 0.54679, -0.74112, -0.38956),
        (-0.11833, -0.32410, 0.79883, 0.56927, 0.72940, -0.37935),
    ],
    "fr3": [
        (0.46424, 0.15469, 0.84166, 0.54679, -0.74112, -0.38956),
        (-0.11833, -0.32410, 0.79883, 0.56927, 0.72940, -0.37935),
    ],
    "yam": [
        (-0.04503, 0.00058, -0.02152, 0.28405, 0.49549, -0.82086),
        (-0.14647, 0.29979, -0.07602, -0.93373, 0.23994, -0.26566),
    ],
    "widowxai": [
        (-0.04963, -0.00355, -0.02049, 0.28405, 0.49549, -0.82086),
        (-0.13822, 0.29293, -0.08158, -0.93373, 0.23994, -0.26566),
    ],
    "widowx250s": [
        (0.51456, 0.14647, 0.18729, 0.98242, 0.10847, 0.15195),
        (0.07703, -0.29892, 0.56426, -0.24532, -0.91974, 0.30643),
    ],
    "viperx300s": [
        (0.60927, 0.17484, 0.21788, 0.98242, 0.10847, 0.15195),
        (0.09441, -0.35098, 0.66891, -0.24532, -0.91974, 0.30643),
    ],
    "koch": [
        (-0.03193, -0.11097, 0.27442, 0.14919, 0.48230, -0.86321),
        (0.03978, -0.02881, 0.29613, 0.42277, -0.16436, -0.89121),
    ],
    "so101": [
        (0.34063, -0.09354, 0.10358, -0.73068, 0.22603, 0.64422),
        (0.08858, 0.12747, 0.38978, 0.11715, 0.30132, -0.94630),
    ],
    "piper": [
        (0.18949, 0.04083, 0.38331, 0.96624, 0.10347, 0.23596),
        (-0.08550, 0.07879, 0.54314, -0.25606, -0.89212, 0.37223),
    ],
}


@pytest.mark.parametrize("name", FLANGES)
def test_a_shipped_arm_puts_its_flange_where_its_maker_does(name):
    arm = load_kinematics(name)
    frames, flanges = joint_frames(arm, POSITIONS[:, : len(arm.joints)])
    axes = frames[-1][:, :3, :3] @ arm.joints[-1].axis
    assert np.hstack([flanges[:, :3, 3], axes]) == pytest.approx(np.array(FLANGES[name]), abs=3e-5)


def test_a_model_is_named_as_people_write_it():
    assert [load_model(name).name for name in ("xArm 7", "WidowX-AI", "Lite_6")] == [
        "xarm7",
        "widowxai",
        "lite6",
    ]
    assert load_model("None") is None
