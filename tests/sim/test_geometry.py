"""The pictures against the calibration, with OpenCV and SciPy as the oracles."""

from unittest import mock

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from rigd_calib.arms.urdf import read_urdf
from rigd_calib.board import Board
from rigd_calib.detect import Detector
from rigd_calib.model import Calibration
from rigd_drivers.sim import render
from rigd_drivers.sim.calibration import nominal_calibration
from rigd_drivers.sim.kinematics import URDF
from rigd_drivers.sim.offline import OfflineStation
from rigd_drivers.sim.settings import SimArm, SimCamera
from tests.sim.stations import MS, devices, event, frame_at, joints, station

TABLE_FROM_BASE = (-0.34, 0, 0)
# The board's inner corners in its centre's frame: OpenCV's x is the simulator's y, and y its x.
CORNERS = np.array([[0.04 * r - 0.06, 0.04 * c - 0.1, 0, 1] for r in range(4) for c in range(6)])


def base_from_camera(calibration, name, angles):
    camera = calibration.cameras[name]
    if camera.arm is None:
        return np.array(camera.world_from_camera)
    pose = np.eye(4)
    for joint, angle in zip(calibration.arms["arm"].kinematics.joints, angles, strict=False):
        turn = np.eye(4)
        turn[:3, :3] = Rotation.from_rotvec(np.multiply(joint.axis, angle)).as_matrix()
        pose = pose @ joint.parent_from_joint @ turn
    return pose @ camera.flange_from_camera


def board_errors_px(name, width, *events):
    """For each picture in which the board is found, its corners' offsets from the truth."""
    calibration = Calibration.model_validate(nominal_calibration(devices(width)))
    detector = Detector(Board.parse(calibration.board))
    rig = station(*events, only=name, width=width)
    errors = []
    for time_s in np.arange(2, 15, 1.3):
        time_ns, frame = frame_at(rig, name, time_s)
        found = np.array(detector.detect(cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY)))
        if len(found) >= 8:
            points = CORNERS[found[:, 0].astype(int)] @ rig.world.world_from_board(time_ns).T
            points[:, :3] -= TABLE_FROM_BASE
            pose = base_from_camera(calibration, name, rig.world.follower(SimArm(), time_ns))
            seen = (points @ np.linalg.inv(pose).T)[:, :3].copy()
            matrix = np.array(calibration.cameras[name].matrix)
            expected, _ = cv2.projectPoints(seen, np.zeros(3), np.zeros(3), matrix, None)
            errors.append(found[:, 1:] - expected.reshape(-1, 2))
    return errors


@pytest.mark.parametrize(
    ("activity", "camera", "width"),
    [
        ("board_sweep", "top", 640),
        ("board_sweep", "front", 320),
        ("board_sweep", "side", 320),
        ("board_on_table", "top", 320),
        ("board_on_table", "wrist", 320),
    ],
)
def test_the_board_is_found_where_the_calibration_puts_it(activity, camera, width):
    errors = board_errors_px(camera, width, event(0, activity))
    assert len(errors) >= 8
    assert np.median(np.linalg.norm(np.concatenate(errors), axis=1)) < 0.15
    assert np.abs(np.median(np.concatenate(errors), axis=0)).max() < 0.05


def test_a_nudge_moves_the_picture_and_not_the_calibration():
    errors = board_errors_px("top", 320, event(0, "board_sweep"), event(0, "nudge", "top", 4))
    assert np.median(np.linalg.norm(np.concatenate(errors), axis=1)) > 0.5


@pytest.mark.parametrize("name", ["top", "wrist"])
def test_a_nudge_has_its_size_until_it_is_cleared(name):
    nudged = station(event(1, "nudge", name, 4, degrees=0.5), event(2, "clear"), only=name)
    before, during, after = (
        np.linalg.solve(
            station(only=name).world.world_from_camera(name, devices()[name], time_ms * MS),
            nudged.world.world_from_camera(name, devices()[name], time_ms * MS),
        )
        for time_ms in (500, 1500, 2500)
    )
    assert np.linalg.norm(during[:3, 3]) == pytest.approx(0.004)
    assert np.degrees(Rotation.from_matrix(during[:3, :3]).magnitude()) == pytest.approx(0.5)
    assert before == pytest.approx(np.eye(4)) and after == pytest.approx(np.eye(4))


def test_the_shipped_urdf_is_the_calibrations_arm():
    nominal = Calibration.model_validate(nominal_calibration(devices())).arms["arm"].kinematics
    assert read_urdf(URDF, "flange").joints == nominal.joints


def test_the_second_arm_stands_beside_the_first():
    pair = {"top": SimCamera(), "a": SimArm(side="left"), "b": SimArm(side="right")}
    calibration = Calibration.model_validate(nominal_calibration(pair))
    assert calibration.world == "base:a"
    assert np.array(calibration.arms["b"].world_from_base)[:3, 3] == pytest.approx([0, -0.4, 0])


@pytest.mark.parametrize("name", ["front", "wrist"])
def test_depth_puts_the_table_at_height_zero_and_the_arm_above_it(name):
    rig = station(only=name, depth=True)
    _, (time_ns, depth) = rig.samples(name, 3, 3 + 1 / 30)
    stream = rig.streams[depth.stream]
    rows, columns = np.indices(depth.pixels.shape).reshape(2, -1)
    rays = np.linalg.solve(stream.intrinsics.matrix, [columns, rows, np.ones_like(rows)])
    calibration = Calibration.model_validate(nominal_calibration(devices()))
    pose = base_from_camera(calibration, name, rig.world.follower(SimArm(), time_ns))
    height_m = pose[2, :3] @ (rays * depth.pixels.ravel() * stream.scale_m) + pose[2, 3]
    assert abs(np.median(height_m)) < 0.001
    assert 0.02 < np.mean(height_m > 0.02) < 0.3


def test_a_third_of_a_pixel_of_motion_is_drawn():
    """One millisecond of skew moves the wrist's picture by as much as the geometry says."""
    rig = station(only="wrist")
    time_ns, frame = frame_at(rig, "wrist", 3)
    _, earlier = frame_at(station(event(0, "skew", "wrist", 1), only="wrist"), "wrist", 3)
    grey = [cv2.cvtColor(f.pixels, cv2.COLOR_RGB2GRAY) for f in (frame, earlier)]
    points = cv2.goodFeaturesToTrack(grey[0][:130], 80, 0.02, 8).reshape(-1, 2)
    tracked = cv2.calcOpticalFlowPyrLK(*grey, points, None)[0].reshape(-1, 2)
    matrix = np.array(rig.streams["wrist"].intrinsics.matrix)
    now, then = (
        matrix @ np.linalg.inv(rig.world.world_from_camera("wrist", devices()["wrist"], t))[:3]
        for t in (time_ns, time_ns - MS)
    )
    table = then[:, [0, 1, 3]] @ np.linalg.inv(now[:, [0, 1, 3]])
    expected = cv2.perspectiveTransform(points[None], table)[0]
    assert 0.1 < np.median(np.linalg.norm(expected - points, axis=1)) < 1
    assert np.median(np.linalg.norm(expected - tracked, axis=1)) < 0.04


def test_a_camera_that_looks_away_sees_nothing_move():
    rig = OfflineStation({"c": SimCamera(view="away", width=160, height=120), "arm": SimArm()})
    assert len(np.unique(joints(rig, "arm_state", 0, 5)[1][:, 0])) > 50
    pictures = np.array([frame_at(rig, "c", time_s)[1].pixels for time_s in range(6)])
    assert np.ptp(pictures, axis=0).max() < 16


def test_a_face_that_is_seen_edge_on_is_not_drawn():
    face = np.array([[[0.1, 0, 0], [0, 0, 0], [0, -0.1, 1], [0, 0, 1]]])
    texture = render.Texture(np.full((8, 8, 4), 255, np.uint8))
    canvas = render.Canvas(np.zeros((40, 40, 4), np.uint8), None)
    projection = np.array([[[100.0, 0, 20, 0], [0, 100, 20, 0], [0, 0, 1, 0]]])

    def is_drawn(below_m):
        face[0, 1, 2] = below_m
        body = render.Body(render.Shape(face, [texture], np.array([0, 0, 1, 1])), np.eye(4))
        render.draw(canvas, projection, [[body]])
        return canvas.rgba.any()

    with mock.patch.object(render, "_paint") as paint:
        is_drawn(1e-16)
    assert not paint.called and is_drawn(0.15)
