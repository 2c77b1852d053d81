"""A camera's pose from nothing, against the track simulator's true geometry."""

from dataclasses import replace

import numpy as np
import pytest

from rigd.timing.learning.start.find import find_starts
from rigd_calib.arms.kinematics import joint_frames
from rigd_calib.geometry import angle_deg, distance_mm, inverse
from tests.timing.geometry import project
from tests.timing.world import Case, simulate

WORN = {"backlash_rad": 0.009, "flex_hz": 6, "readout_ms": 20, "urdf_error_mm": 2}


def worn_take(seed=0, **settings):
    return simulate(Case(seed=seed, rig_seed=seed, seconds=15, **WORN | settings))


def starts(take, wrist_of=None, near_ms=5.0, lens=None):
    return list(find_starts([replace(take.footage, near_ms=near_ms)], take.arms, wrist_of, lens))


def assert_near(start, truth):
    assert start.lens.focal_px == pytest.approx(truth.lens.focal_px, rel=0.2)
    assert start.arms.keys() == truth.arms.keys()
    for name, view in start.arms.items():
        true_view = truth.arms[name]
        error = inverse(np.array(true_view.mount_from_camera)) @ view.mount_from_camera
        assert view.carrier == true_view.carrier
        # A camera's place along its axis is as uncertain as its focal length.
        assert angle_deg(error) < 6 and distance_mm(error) < (200 if view.carrier is None else 100)


def wrist_px(camera, take):
    view, (_, _, rows) = camera.arms["arm0"], take.joints[0]
    scales, offsets = np.transpose([(each.scale, each.offset) for each in view.model.readings])
    frames, _ = joint_frames(view.model.kinematics, rows[:, :-1] * scales + offsets)
    seen = inverse(np.array(view.mount_from_camera)) @ frames[-1]
    return project(camera.lens, seen[:, :3, 3])[0]


def assert_same_wrist(start, take):
    """Several sets of zeros describe the same arm, so compare where they put its wrist."""
    found, true = (wrist_px(camera, take) for camera in (start, take.camera))
    assert np.ptp(true, axis=0).max() > 50 and np.abs(found - true).max() < 12


def test_a_fixed_camera_is_found_though_a_person_and_a_cable_move_too():
    take = worn_take(sees=("follower", "person"), cable_corners=8)
    assert_near(starts(take)[0], take.camera)


def test_each_of_two_arms_gets_its_own_pose():
    take = worn_take(arms=("works", "works"))
    assert_near(starts(take)[0], take.camera)


def test_the_follower_is_chosen_though_its_leader_has_more_corners():
    take = worn_take(sees=("follower", "leader", "leader", "leader"), lag_ms=60)
    assert_near(starts(take)[0], take.camera)


@pytest.mark.parametrize("hint", ["arm1", None])
def test_a_wrist_camera_is_found_with_a_wrong_hint_or_none(hint):
    take = worn_take(wrist=True, fingers=("fixed", "moving"), arms=("works", "idle"))
    assert_near(starts(take, hint)[0], take.camera)


@pytest.mark.parametrize("wrist", [False, True])
def test_a_flanges_pose_is_enough(wrist):
    take = worn_take(1, wrist=wrist, flange_only=True)
    assert_near(starts(take, take.wrist_of)[0], take.camera)


def test_the_skew_may_be_large_and_unknown():
    take = worn_take(skew_ms=350)
    assert_near(starts(take, near_ms=None)[0], take.camera)


def test_each_footage_has_a_skew_of_its_own():
    take = worn_take()
    other = simulate(Case(seed=1, rig_seed=0, seconds=3, **WORN)).footage
    frames = [(time_ns + 4 * 10**9, points) for time_ns, points in take.frames]
    footages = [replace(other, near_ms=0), replace(take.footage, frames=frames, near_ms=4000)]
    assert_near(next(find_starts(footages, take.arms, None)), take.camera)


def test_a_joint_that_reads_far_from_its_zero_is_found(monkeypatch):
    """`make lane-learning` runs the whole search, for any zeros and directions."""
    monkeypatch.setattr("rigd.timing.learning.start.joints.MAX_GENERATIONS", 2)
    take = worn_take(1)
    arm = take.arms["arm0"]
    readings = (*arm.readings[:2], arm.readings[2].changed(offset=0.6), *arm.readings[3:])
    wrong = arm.model_copy(update={"readings": readings, "is_zeroed": False})
    assert_same_wrist(starts(replace(take, arms={"arm0": wrong}))[0], take)


def test_a_known_lens_is_kept_and_the_answer_repeats():
    take = worn_take(wrist=True)
    first, second = (starts(take, "arm0", lens=take.camera.lens) for _ in range(2))
    assert first == second and first[0].lens == take.camera.lens
    assert_near(first[0], take.camera)


def test_another_takes_joints_give_no_start():
    assert starts(replace(worn_take(0), joints=worn_take(1).joints)) == []


def test_too_little_footage_gives_no_start():
    take = worn_take()
    for bare in (replace(take, frames=[]), replace(take, joints=[]), worn_take(arms=("idle",))):
        assert starts(bare, lens=take.camera.lens) == []
