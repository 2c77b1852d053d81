"""Learning a camera's rigid model, and the trial by which it earns its place."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from rigd.timing.learning.clips import clip_of
from rigd.timing.learning.earning import _may_be_a_leader, objection_to_model
from rigd.timing.learning.fit import grouped, refine
from rigd.timing.learning.learn import learn_camera
from rigd.timing.learning.slopes import slopes
from rigd.timing.learning.unknowns import OPTICS, Unknowns
from rigd.timing.rig.learned import ArmView, CameraModel, LearnedCamera
from rigd.timing.rig.links import bodies_of, chain_poses
from rigd.timing.rig.pieces import Pieces
from rigd.timing.rig.projection import depth_priors, fit_points
from rigd_calib.arms.kinematics import joint_frames
from rigd_calib.arms.shipped import load_kinematics
from rigd_calib.geometry import angle_deg, apply, inverse, rigid
from tests.timing.world import Case, simulate

CHECK = {"arms": ("checks",), "seconds": 12, "skew_ms": 40, "readout_ms": 20}


@cache
def take(seed=0, **changes):
    return simulate(Case(seed=seed, rig_seed=seed, **CHECK | changes))


def rough(model):
    """The true model as a start might find it: 3° and 3 cm off, with a plain lens and no slack."""
    off = rigid((0.03, -0.03, 0.03), (0.02, 0.01, -0.02))
    arms = {
        name: ArmView(
            model=view.model,
            carrier=view.carrier,
            mount_from_camera=(np.array(view.mount_from_camera) @ off).tolist(),
        )
        for name, view in model.arms.items()
    }
    plain = {"focal_px": 1.1 * model.lens.focal_px, "distortion": (0, 0)}
    return CameraModel(lens=model.lens.model_copy(update=plain), arms=arms)


def learn(seen, near_ms=50, start=None):
    footage = replace(seen.footage, near_ms=near_ms)
    return learn_camera([footage], seen.arms, seen.wrist_of, [start or rough(seen.camera)])


def test_the_quick_chain_is_the_calibrations():
    kinematics = load_kinematics("so101")
    slide = kinematics.joints[2].changed(type="prismatic", axis=(0.6, 0, 0.8))
    kinematics = kinematics.changed(joints=(*kinematics.joints, slide))
    angles = np.random.default_rng(0).uniform(-2, 2, (20, 6))
    expected = np.stack(joint_frames(kinematics, angles)[0], axis=1)
    assert chain_poses(kinematics, angles) == pytest.approx(expected)


def test_points_that_opencv_projects_are_found_again():
    seen = take(wrist=True)
    camera = seen.camera.model_copy(update={"readout_ms": 0})
    bodies = bodies_of(camera.arms["arm0"], clip_of(seen.footage, seen.arms).paths["arm0"])
    rows = np.arange(600, 660, 4)
    poses = bodies.camera_from_body[rows, 0]
    point = np.array([0.1, -0.05, 0.4])
    path = apply(poses, apply(inverse(np.vstack([poses[7], [0, 0, 0, 1]])), point))
    focal, (cx, cy) = camera.lens.focal_px, camera.lens.centre_px
    matrix, zero = np.array([[focal, 0, cx], [0, focal, cy], [0, 0, 1]]), np.zeros(3)
    xy = cv2.projectPoints(path, zero, zero, matrix, np.array([*camera.lens.distortion, 0, 0]))[0]
    time_s = bodies.start_s + 0.005 * rows + 0.030
    pieces = Pieces(time_s[None], xy.reshape(1, -1, 2), np.array([15]), np.array([0]))
    priors = depth_priors(camera, bodies, pieces, 30)[0][0]
    found = fit_points(camera, bodies, pieces, np.array([0]), 30, priors)
    assert found.points[0] == pytest.approx([0.25, -0.125, 2.5], abs=0.01)
    assert found.scatter_px(pieces) < 0.01


@pytest.mark.parametrize("wrist", [False, True])
def test_the_slopes_are_those_of_the_residuals(wrist):
    seen = take(wrist=wrist, backlash_rad=0.008)
    clip, (view,) = clip_of(replace(seen.footage, near_ms=44), seen.arms), seen.camera.arms.values()
    view = view.model_copy(update={"friction_rad": (0.002,) * len(view.play_rad)})
    model = seen.camera.model_copy(update={"arms": {"arm0": view}})
    (group,) = grouped(model, [clip])
    good = group.misfits < 0.1
    pieces, on, priors = group.pieces.only(good), group.on[good], group.priors[good] * [1, 1e3]
    unknowns = Unknowns(model, [clip], False)

    def fitted(step):
        vector = unknowns.vector(model, [clip.skew_ms]) + step
        moved = unknowns.model(model, vector)
        bodies = bodies_of(moved.arms["arm0"], clip.paths["arm0"])
        return fit_points(moved, bodies, pieces, on, vector[OPTICS], priors)

    found = fitted(0)
    terms = slopes(model, view, clip.paths["arm0"], pieces, on, found.points, clip.skew_ms)
    terms = terms.reshape(len(pieces), -1, terms.shape[-1])
    by_point, claimed = terms[..., :3], terms[..., 3:] * unknowns.errors
    claimed -= by_point @ np.linalg.pinv(by_point) @ claimed
    changes = [
        fitted(step).residuals_px - fitted(-step).residuals_px
        for step in 0.06 * np.diag(unknowns.errors)
    ]
    measured = np.stack(changes, axis=-1).reshape(claimed.shape) / 0.12
    off, size = (
        np.median(np.linalg.norm(each, axis=1), 0) for each in (claimed - measured, measured)
    )
    assert not np.flatnonzero(off > 0.3 * size + 0.01).tolist()


def test_a_worn_rig_is_learned_from_a_rough_start():
    errors_ms, held = [], []
    for seed, wrist in enumerate((False, True)):
        seen = take(seed, wrist=wrist, backlash_rad=0.008, flex_hz=6, urdf_error_mm=2)
        model = learn(seen).model
        clip = clip_of(replace(seen.footage, near_ms=50), seen.arms)
        errors_ms.append(refine([clip], model, rounds=1).clips[0].skew_ms - 40)
        view, truth = model.arms["arm0"], seen.camera.arms["arm0"]
        off = inverse(np.array(truth.mount_from_camera)) @ np.array(view.mount_from_camera)
        assert angle_deg(off) < 4
        held += [
            abs(errors_ms[-1]) < model.systematic_ms,
            abs(model.readout_ms - 20) < model.readout_error_ms,
            abs(model.lens.focal_px - seen.camera.lens.focal_px) < model.focal_error_px,
        ]
    assert np.abs(errors_ms).max() < 2.5 and np.mean(held) > 0.6


def test_a_skew_that_is_not_known_is_searched_for_and_what_was_learned_is_stored_whole():
    learned = learn(take(wrist=True, skew_ms=400), near_ms=None)
    assert learned.model and LearnedCamera.model_validate_json(learned.model_dump_json()) == learned


def test_another_takes_joints_earn_no_model():
    seen = take(wrist=True)
    learned = learn(replace(seen, joints=take(1, wrist=True).joints))
    assert learned.model is None and learned.why_no_model


def test_a_fit_that_is_a_lag_from_the_rough_skew_earns_no_model():
    assert "far from" in learn(take(wrist=True), near_ms=110).why_no_model


@pytest.mark.filterwarnings("error")
def test_wild_stamps_and_another_rigs_footage_do_not_cost_the_model():
    seen = take(wrist=True)
    stream, time_ns, rows = seen.joints[0]
    frames = [(ns + 10**15 * (index == 300), xy) for index, (ns, xy) in enumerate(seen.frames)]
    frames[100] = frames[99]
    leaping = (stream, time_ns + 10**15 * (time_ns > 11e9), rows)
    footage = replace(seen.footage, frames=frames, streams=[leaping], near_ms=50)
    fewer = stream.model_copy(update={"names": stream.names[:4], "units": stream.units[:4]})
    others = [
        replace(footage, streams=[(fewer, time_ns, rows[:, :4])]),
        replace(footage, frames=[]),
    ]
    assert learn_camera([footage, *others], seen.arms, seen.wrist_of).model
    assert learn_camera([replace(others[0], frames=frames[:60])], seen.arms, None).why_no_model


def test_an_idle_arm_earns_no_model():
    assert "too little motion" in learn(take(arms=("idle",))).why_no_model


def test_a_picture_of_the_leader_alone_is_doubted_and_a_loose_follower_is_not():
    def is_doubted(seed, **changes):
        return _may_be_a_leader([take(seed, seconds=8, **changes).footage])

    assert sum(is_doubted(seed, sees=("leader",), skew_ms=0) for seed in range(3)) >= 2
    assert not is_doubted(0, backlash_rad=0.008, flex_hz=5, skew_ms=140)


def test_a_model_that_times_worse_than_none_is_not_used():
    seen = take(wrist=True)
    sharp, rough = (seen.camera.model_copy(update={"systematic_ms": ms}) for ms in (1, 7.5))
    assert objection_to_model(sharp, [seen.footage]) is None
    assert "better than none" in objection_to_model(rough, [seen.footage])
