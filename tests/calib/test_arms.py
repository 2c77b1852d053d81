from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from rigd_calib.arms.sightings import how_to_show
from rigd_calib.check import check
from rigd_calib.errors import PoorSweepError
from rigd_calib.model import IDENTITY, Arm
from rigd_calib.progress import progress
from rigd_calib.solve import solve, solve_again
from rigd_calib.sweep import Sweep
from tests.calib.arm_rigs import arm_rig
from tests.calib.rigs import BOARD, apart, pose

HOBBY = arm_rig(0)
STIFF = arm_rig(1, "ur5e", slack_deg=0.01)
RIGS = {
    "hobby": HOBBY,
    "wrist alone": arm_rig(2, places={}),
    "two fixed": arm_rig(3, "viperx300s", {"top": (0, -25), "side": (30, 0)}, slack_deg=0.01),
}


def with_known_lenses(rig):
    cameras = rig.fixed | {"wrist": rig.wrist}
    return replace(rig.setup(), lenses={name: camera.stored() for name, camera in cameras.items()})


@cache
def solved(kind):
    rig = RIGS[kind]
    if kind == "hobby":
        return solve(BOARD, rig.sweep(0), rig.setup())
    return solve(BOARD, rig.sweep(0, 14, waving_s=5 * len(rig.fixed)), with_known_lenses(rig))


def checked(kind, **changes):
    rig = replace(RIGS[kind], **changes)
    return check(solved(kind), rig.sweep(1, poses=8, waving_s=5 * (len(rig.fixed) > 1)))


def nudged(rig, mm):
    return rig.fixed | {"top": rig.fixed["top"].bumped((mm, 0, 0))}


def assert_true(calibration, rig, mm, deg):
    for name, camera in calibration.cameras.items():
        true = rig.wrist.pose if camera.arm else np.linalg.inv(rig.base) @ rig.fixed[name].pose
        error = apart(true, camera.flange_from_camera or camera.world_from_camera)
        assert np.less(error, (mm, deg)).all(), (name, error)


def test_a_hobby_arm_is_solved_with_its_zeros_and_verified():
    calibration = solved("hobby")
    arm = calibration.arms["arm"]
    assert (calibration.world, calibration.quality.verdict) == ("base:arm", "pass")
    assert np.degrees([r.offset for r in arm.readings] - HOBBY.zeros) == pytest.approx(0, abs=2.5)
    assert 1 < arm.error_mm < 8
    assert_true(calibration, HOBBY, mm=10, deg=1)


def test_far_zeros_a_reversed_joint_percent_units_and_a_late_camera_are_found_or_the_solve_fails():
    """About one solve in four ends at the arm's mirror image, which must be over the limit."""
    passed = 0
    for seed in range(3):
        rig = arm_rig(seed, "so100", slack_deg=0.01)
        rig = replace(rig, zeros=np.array([0, 1.7, -1.6, 0.8, 0]), signs=np.array([1, 1, 1, 1, -1]))
        sweep = rig.sweep(seed, 20, waving_s=0)
        track = sweep.arms["arm"]
        late = replace(track, time_ns=track.time_ns - 80_000_000)
        arms = {"arm": replace(late, position=track.position * 0.9, units=["percent"] * 6)}
        calibration = solve(BOARD, Sweep(sweep.cameras, arms), with_known_lenses(rig))
        if calibration.quality.verdict == "pass":
            passed += 1
            assert_true(calibration, rig, mm=4, deg=0.4)
            scale = calibration.arms["arm"].readings[4].scale
            assert scale == pytest.approx(-np.radians(1 / 0.9), rel=0.01)
    assert passed >= 1


def test_flange_poses_need_no_model_and_one_with_no_position_is_a_gap():
    sweep = STIFF.sweep(0, 14, waving_s=0, flange_poses=True)
    sweep.flanges["arm"].base_from_flange[::7, 0, 3] = np.nan
    calibration = solve(BOARD, sweep, replace(with_known_lenses(STIFF), arms={"arm": None}))
    assert_true(calibration, STIFF, mm=2, deg=0.15)
    moved = replace(STIFF, fixed=nudged(STIFF, 4)).sweep(1, 6, waving_s=0, flange_poses=True)
    assert check(calibration, moved).moved == ["top"]


def test_an_arm_with_no_wrist_camera_holds_the_board():
    setup = replace(with_known_lenses(STIFF), wrists={})
    calibration = solve(BOARD, STIFF.sweep(0, 14, waving_s=3, held=True, reach=0.3), setup)
    assert_true(calibration, STIFF, mm=4, deg=0.15)

    def verdict(rig, **options):
        return check(calibration, rig.sweep(1, 8, **options)).verdict

    assert verdict(STIFF, waving_s=0, held=True, reach=0.3) == "pass"
    assert (
        verdict(replace(STIFF, fixed=nudged(STIFF, 6)), waving_s=0, held=True, reach=0.3) == "fail"
    )
    assert verdict(STIFF, waving_s=9, reach=0.3) == "unknown"


def test_only_a_board_in_the_gripper_is_enough_for_an_arm_with_no_wrist_camera():
    holding = {"arm": Arm(world_from_base=IDENTITY, kinematics=STIFF.kinematics)}
    waved = STIFF.sweep(1, 1, waving_s=9, held=True, reach=0.01)
    assert progress(BOARD, waved).enough
    for solving in ([], ["top"]):
        assert progress(BOARD, waved, {}, solving, holding).hint == how_to_show(None)
    held = STIFF.sweep(1, 8, waving_s=0, held=True, reach=0.3)
    assert progress(BOARD, held, holding=holding).enough


def test_a_wrong_model_is_over_the_limit():
    chain = STIFF.kinematics
    setup = replace(with_known_lenses(STIFF), arms={"arm": chain.changed(joints=chain.joints[:4])})
    quality = solve(BOARD, STIFF.sweep(0, 8, waving_s=0), setup).quality
    assert quality.verdict == "fail"
    assert "poses that the fit did not use" in quality.problems[0]


@pytest.mark.parametrize(
    ("poses", "reach", "reason"),
    [(1, 0.3, "different poses"), (20, np.array([0, 0, 0, 0, 2]), "one axis")],
)
def test_too_little_motion_is_refused(poses, reach, reason):
    with pytest.raises(PoorSweepError, match=reason):
        solve(BOARD, HOBBY.sweep(0, poses, waving_s=0, reach=reach), with_known_lenses(HOBBY))


@pytest.mark.parametrize("kind", ["hobby", "two fixed"])
def test_an_untouched_rig_passes(kind):
    assert checked(kind).verdict == "pass"


def test_an_untouched_wrist_camera_with_no_fixed_one_mostly_passes():
    """The board's place is then fitted too, so a hobby arm's slack can pass for a small turn."""
    sweeps = (RIGS["wrist alone"].sweep(seed, poses=8, waving_s=0) for seed in range(1, 6))
    assert sum(check(solved("wrist alone"), sweep).verdict == "pass" for sweep in sweeps) >= 3


@pytest.mark.parametrize("kind", RIGS)
def test_a_turned_wrist_camera_is_named(kind):
    report = checked(kind, wrist=RIGS[kind].wrist.bumped(deg=(2.4, 0, 1.8)))
    assert (report.verdict, report.moved) == ("fail", ["wrist"])
    # With no fixed camera the board's place is fitted too, which lets in more of the slack.
    within = 0.25 if RIGS[kind].fixed else 0.5
    assert report.cameras["wrist"].moved_deg == pytest.approx(3, rel=within)


@pytest.mark.parametrize(("kind", "mm"), [("hobby", 20), ("two fixed", 4)])
def test_the_arm_names_a_fixed_camera_that_no_other_could(kind, mm):
    report = checked(kind, fixed=nudged(RIGS[kind], mm))
    assert (report.moved, report.suspects) == (["top"], [])
    assert report.cameras["top"].moved_mm == pytest.approx(mm, rel=0.25)


def test_a_moved_base_and_a_slipped_joint_are_not_blamed_on_a_camera():
    base = checked("two fixed", base=pose(shift=(0.008, 0, 0)) @ RIGS["two fixed"].base)
    assert (base.verdict, base.moved, base.arms["arm"].cause) == ("fail", [], "moved")
    slipped = checked("hobby", zeros=HOBBY.zeros + np.radians([0, 0, 6, 0, 0]))
    assert (slipped.verdict, slipped.moved) == ("fail", [])
    assert "elbow_flex" in slipped.message


def test_a_wrist_camera_swapped_with_the_fixed_one_is_found():
    sweep = HOBBY.sweep(1, 8, waving_s=0)
    crossed = {"top": sweep.cameras["wrist"], "wrist": sweep.cameras["top"]}
    assert "swapped" in check(solved("hobby"), Sweep(crossed, sweep.arms)).message


def test_an_arm_at_rest_or_unheard_decides_nothing():
    resting = HOBBY.sweep(1, poses=1, waving_s=6, reach=0.01)
    assert not progress(BOARD, resting, {"wrist": "arm"}).enough
    assert check(solved("hobby"), resting).verdict == "unknown"
    moving = HOBBY.sweep(1, 8, waving_s=0)
    assert progress(BOARD, moving, {"wrist": "arm"}).enough
    assert check(solved("hobby"), Sweep(moving.cameras)).verdict == "unknown"


@pytest.mark.parametrize("name", ["top", "wrist", "arm"])
def test_each_part_of_the_commonest_station_is_solved_again_alone(name):
    changes = {
        "top": {"fixed": nudged(HOBBY, 60)},
        "wrist": {"wrist": HOBBY.wrist.bumped((5, 0, 0), (6, 0, 0))},
        "arm": {"zeros": HOBBY.zeros + np.radians([0, 9, 0, 0, 0])},
    }[name]
    again = solve_again(solved("hobby"), replace(HOBBY, **changes).sweep(2, 14, waving_s=0), [name])
    assert check(again, replace(HOBBY, **changes).sweep(3, 8, waving_s=0)).verdict == "pass"
