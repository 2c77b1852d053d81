"""The track simulator's truth, against OpenCV's projection and the calibration's kinematics."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from rigd_calib.arms.kinematics import flange_track, joint_frames
from tests.timing.world import Case, simulate

EXACT = Case(rig_seed=3, seconds=3, arms=("checks",), joint_hz=250, count_rad=1e-7, noise_px=0)


def link_poses(take, view, time_s):
    stream, time_ns, rows = take.joints[0]
    if view.model.kinematics is not None:
        rows = link_angles(view, rows, np.diff(time_ns[:2]) / 1e9)
    rows = np.column_stack([np.interp(time_s, time_ns / 1e9, column) for column in rows.T])
    if view.model.kinematics is None:
        return [flange_track(time_s, rows, stream.units, stream.rotation).base_from_flange]
    return joint_frames(view.model.kinematics, rows)[0]


def link_angles(view, rows, step_s):
    scale, offset = np.array([(r.scale, r.offset) for r in view.model.readings]).T
    q, play = rows[:, :6] * scale + offset, np.array(view.play_rad)
    for row in range(1, len(q) if play.any() else 0):
        q[row] = q[row - 1].clip(q[row] - play, q[row] + play)
    return q - np.gradient(np.gradient(q, axis=0), axis=0) / step_s**2 * view.flex_s2


def tracks(take):
    """Each corner that was followed for a second, as its times and pixels."""
    seen = {}
    for time_ns, points in take.frames[3:-3]:
        for corner, xy in zip(points.ids, points.xy, strict=True):
            seen.setdefault(corner, []).append((time_ns / 1e9, *xy))
    return [np.array(rows[:30]) for rows in seen.values() if len(rows) >= 30]


def misfit_px(take, camera, track):
    """How far a track is from that of the best rigid point."""
    view, lens = camera.arms["arm0"], camera.lens
    late_ms = camera.readout_ms * (track[:, 2] / lens.size[1] - 0.5) - take.skew_ms
    links = link_poses(take, view, track[:, 0] + late_ms / 1e3)
    if view.carrier is None:
        choices = [np.linalg.inv(view.mount_from_camera) @ link for link in links[1:]]
    else:
        choices = [np.linalg.inv(links[view.carrier] @ view.mount_from_camera)]
    matrix = np.diag([lens.focal_px, lens.focal_px, 1])
    matrix[:2, 2] = lens.centre_px
    distortion = np.array([*lens.distortion, 0, 0])

    def errors(point, poses):
        seen = (poses @ [*point, 1])[:, :3].copy()
        xy = cv2.projectPoints(seen, np.zeros(3), np.zeros(3), matrix, distortion)[0]
        return (xy[:, 0] - track[:, 1:]).ravel()

    depth_m = 0.4 if take.wrist_of else 1
    starts = [np.linalg.solve(poses[0], [0, 0, depth_m, 1])[:3] for poses in choices]
    fits = [
        least_squares(errors, start, args=(poses,), method="lm")
        for start, poses in zip(starts, choices, strict=True)
    ]
    return min(np.std(fit.fun) for fit in fits)


def usual_misfit_px(take, camera):
    return np.median([misfit_px(take, camera, track) for track in tracks(take)[:5]])


@pytest.fixture(autouse=True)
def perfect_tracker(monkeypatch):
    monkeypatch.setattr("tests.timing.corners._tracking_error", lambda *_: 0)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"is_zeroed": False},
        {"wrist": True},
        {"wrist": True, "rig_seed": None},
        {"wrist": True, "flange_only": True},
    ],
)
def test_the_true_model_explains_the_tracks(settings):
    take = simulate(replace(EXACT, skew_ms=20, readout_ms=30, **settings))
    assert usual_misfit_px(take, take.camera) < 0.003
    assert usual_misfit_px(take, take.camera.model_copy(update={"readout_ms": -30})) > 0.01


@pytest.mark.parametrize(
    ("settings", "term"), [({"backlash_rad": 0.02}, "play_rad"), ({"flex_hz": 6}, "flex_s2")]
)
def test_the_true_model_has_the_play_and_the_flex(settings, term):
    take = simulate(replace(EXACT, wrist=True, tremor_rad=0, **settings))
    view = take.camera.arms["arm0"].model_copy(update={term: (0,) * 6})
    without = take.camera.model_copy(update={"arms": {"arm0": view}})
    assert usual_misfit_px(take, take.camera) < 0.3 * usual_misfit_px(take, without)


def test_takes_share_a_rig_and_the_owner_does_not_know_it():
    worn = replace(EXACT, backlash_rad=0.01, flex_hz=6, urdf_error_mm=3)
    first, second = (simulate(replace(worn, seed=seed)) for seed in (1, 2))
    assert (first.camera, first.arms) == (second.camera, second.arms)
    assert not np.allclose(first.joints[0][2], second.joints[0][2])
    assert simulate(replace(worn, rig_seed=4)).camera.lens != first.camera.lens
    true, known = first.camera.arms["arm0"].model, first.arms["arm0"]
    ends = [np.array(model.kinematics.last_from_flange) for model in (true, known)]
    assert np.linalg.norm(ends[0] - ends[1]) == pytest.approx(0.003)
    assert true.readings != known.readings


def test_a_knock_has_its_size_and_moves_the_fingers_at_its_instant():
    case = replace(EXACT, wrist=True, knock_deg=2, knock_mm=5)
    take = simulate(case)
    before, after = (model.arms["arm0"].mount_from_camera for model in (take.camera, take.knocked))
    change = np.linalg.solve(before, after)
    assert np.degrees(Rotation.from_matrix(change[:3, :3]).magnitude()) == pytest.approx(2)
    assert np.linalg.norm(change[:3, 3]) == pytest.approx(0.005)
    assert usual_misfit_px(take, take.knocked) < 0.003 < usual_misfit_px(take, take.camera)

    take = simulate(replace(case, knock_at_s=0.51, fingers=("fixed",)))
    finger = np.array([points.xy[-6:] for _, points in take.frames])
    steps_px = np.median(np.linalg.norm(np.diff(finger, axis=0), axis=2), axis=1)
    assert np.flatnonzero(steps_px).tolist() == [15]


@pytest.mark.parametrize(
    "settings",
    [
        {"cable_corners": 59},
        {"cable_corners": 59, "wrist": True},
        {"stick_rad": 0.004, "wrist": True},
        {"hang_rad": 0.01, "backlash_rad": 0.01, "wrist": True},
    ],
)
def test_some_faults_are_beyond_the_true_model(settings):
    take = simulate(replace(EXACT, **settings))
    assert usual_misfit_px(take, take.camera) > 0.05
