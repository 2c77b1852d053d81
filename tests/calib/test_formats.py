from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml

from rigd_calib.model import Calibration
from tests.calib import rigs
from tests.calib.rigs import apart

CAMERAS = rigs.rig(0) | {
    "wide": rigs.TrueCamera(
        rigs.pose((0, 1, 0)), focal=260, distortion=(0.03, -0.01, 0, 0), fisheye=True
    )
}
ROS = """image_width: 640
image_height: 480
camera_name: head
camera_matrix: {rows: 3, cols: 3, data: [600, 0, 320, 0, 601, 240, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [0.1, -0.2, 1e-05, 0, 0]}
"""


def exported(calib, form):
    Path("c.json").write_text(rigs.true_calibration(CAMERAS).to_json())
    assert calib("export", "c.json", "--format", form, "--out", "out").status == 0
    return sorted(Path("out").iterdir())


def imported(calib, *files):
    ran = calib("import", *files, "--out", "back.json")
    assert ran.status == 0, ran.err
    return Calibration.load(Path("back.json")).cameras


@pytest.mark.parametrize("form", ["opencv", "ros", "kalibr"])
def test_lenses_and_poses_survive_a_round_trip(calib, form):
    back = imported(calib, *exported(calib, form))
    points = np.array([[(0.4, 0.3, 1), (-0.2, 0.1, 1)]])
    for name, true in CAMERAS.items():
        project = cv2.fisheye.projectPoints if back[name].model == "fisheye" else cv2.projectPoints
        lens = np.array(back[name].matrix), np.array(back[name].distortion)
        expected = np.transpose(true.distort(*points[0, :, :2].T)) * true.focal + true.centre
        pixels = project(points, np.zeros(3), np.zeros(3), *lens)[0].reshape(2, 2)
        assert pixels == pytest.approx(expected, abs=0.05 if form == "kalibr" else 1e-6)
        if form != "ros":
            relative = np.linalg.inv(CAMERAS["left"].pose) @ true.pose
            assert apart(relative, back[name].world_from_camera) == pytest.approx((0, 0), abs=1e-5)


def test_kalibrs_transform_takes_points_from_the_previous_camera_to_this_one(calib):
    chain = yaml.safe_load(exported(calib, "kalibr")[0].read_text())
    expected = np.linalg.inv(CAMERAS["right"].pose) @ CAMERAS["left"].pose
    assert np.array(chain["cam1"]["T_cn_cnm1"]) == pytest.approx(expected)


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
def test_opencvs_own_files_are_read(calib, suffix):
    storage = cv2.FileStorage(f"lens{suffix}", cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", 640)
    storage.write("image_height", 480)
    storage.write("cameraMatrix", np.array([[600.5, 0, 320], [0, 601, 240], [0, 0, 1]]))
    storage.write("dist_coeffs", np.arange(8.0) / 100)
    storage.release()
    camera = imported(calib, f"top=lens{suffix}")["top"]
    assert (camera.size, camera.matrix[0][0], camera.distortion[7]) == ((640, 480), 600.5, 0.07)


def test_a_ros_file_saved_on_windows_is_read(calib):
    Path("ost.yaml").write_text(ROS, encoding="utf-8-sig", newline="\r\n")
    assert imported(calib, "ost.yaml")["head"].distortion == (0.1, -0.2, 1e-5, 0, 0)


def test_tabs_and_no_break_spaces_are_read_as_spaces(calib):
    text = ROS.replace("{rows: 3, cols: 3, data:", "\n\tdata:").replace("1]}", "1]")
    Path("ost.yaml").write_text(text.replace(": ", ":\u00a0"), encoding="utf-8")
    assert imported(calib, "ost.yaml")["head"].matrix[1][1] == 601


def test_two_kalibr_chains_share_no_world_and_a_gap_in_one_is_refused(calib):
    (chain,) = exported(calib, "kalibr")
    cameras = imported(calib, f"a,b,c,d={chain}", chain)
    assert [camera.world_from_camera for camera in cameras.values()] == [None] * 8
    chain.write_text(chain.read_text().replace("cam2", "cam7"))
    assert "has no cam2" in calib("import", chain, "--out", "c.json").err
    assert "Leave out 'top='" in calib("import", "top=c.json", "--out", "d.json").err


def test_users_own_files_are_read(calib, shared_data):
    files = sorted(shared_data.glob("calibration-files/ros*/*.yaml"))
    cameras = imported(calib, *files, *shared_data.glob("charuco/opencv_tutorial/*.yml"))
    focals = [camera.matrix[0][0] for camera in cameras.values()]
    assert focals == pytest.approx([845.273164, 438.783367, 452.510722])


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("image_width", "breadth", "has no image_width"),
        ("plumb_bob", "fov", "'fov' is none of"),
        ("600, 0,", "600, 5, 0,", "cannot be read"),
        ("[600", "[-600", "positive focal lengths"),
        ("head", "head\nimage_width: 320", "twice"),
        (ROS, "", "no keys"),
        (ROS[ROS.index("distortion_model") :], "D: [0.1, 0.2, 0.01, 0.02]", "a fisheye's or"),
    ],
)
def test_a_wrong_file_is_explained(calib, old, new, complaint):
    Path("ost.yaml").write_text(ROS.replace(old, new))
    ran = calib("import", "ost.yaml", "--out", "c.json")
    assert (ran.status, complaint in ran.err) == (2, True), ran.err
