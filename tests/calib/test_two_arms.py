from dataclasses import replace

import numpy as np
import pytest

from rigd_calib.check import check
from rigd_calib.errors import CalibError
from rigd_calib.solve import RigSetup, solve, solve_again
from rigd_calib.sweep import Sweep
from tests.calib.arm_rigs import arm_rig
from tests.calib.rigs import BOARD, apart, pose

LEFT = arm_rig(0)
RIGHT = arm_rig(1, places={})
RIGHT = replace(RIGHT, base=pose((0, 0, np.pi)) @ RIGHT.base)


def swept(seed, poses, left=LEFT, right=RIGHT):
    first, second = (rig.sweep(seed, poses, waving_s=0) for rig in (left, right))
    wrists = {"left_wrist": first.cameras["wrist"], "right_wrist": second.cameras["wrist"]}
    arms = {"left": first.arms["arm"], "right": second.arms["arm"]}
    return Sweep({"top": first.cameras["top"], **wrists}, arms)


@pytest.fixture(scope="module")
def stored():
    cameras = LEFT.fixed | {"left_wrist": LEFT.wrist, "right_wrist": RIGHT.wrist}
    setup = RigSetup(
        wrists={"left_wrist": "left", "right_wrist": "right"},
        arms={"left": LEFT.kinematics, "right": RIGHT.kinematics},
        lenses={name: camera.stored() for name, camera in cameras.items()},
    )
    return solve(BOARD, swept(0, 14), setup)


def test_each_arm_gets_its_own_base(stored):
    true = np.linalg.inv(LEFT.base) @ RIGHT.base
    assert np.less(apart(true, stored.arms["right"].world_from_base), (10, 2)).all()


def test_a_moved_base_is_not_counted_as_the_fixed_cameras_drift(stored):
    moved = replace(RIGHT, base=pose(shift=(0.02, 0, 0)) @ RIGHT.base)
    report = check(stored, swept(1, 8, right=moved))
    assert (report.moved, report.arms["right"].cause) == ([], "moved")
    assert report.cameras["top"].moved_mm < 8


def test_a_wrist_camera_that_could_not_be_checked_says_why(stored):
    nudged = replace(LEFT, fixed={"top": LEFT.fixed["top"].bumped((20, 0, 0))})
    report = check(stored, swept(1, 8, left=nudged))
    assert report.moved == ["top"]
    assert "until the fixed cameras pass" in report.cameras["right_wrist"].message


def test_with_no_fixed_camera_one_arm_is_not_solved_alone(stored):
    wrists = stored.changed(cameras={n: c for n, c in stored.cameras.items() if c.arm})
    with pytest.raises(CalibError, match="--only right"):
        solve_again(wrists, Sweep({}), ["left"])
