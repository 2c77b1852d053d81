import json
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


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_file_saved_on_another_system_is_read(calib, newline):
    Path("ost.yaml").write_text(f"%YAML:1.0\n{ROS}", encoding="utf-8-sig", newline=newline)
    assert imported(calib, "ost.yaml")["head"].distortion == (0.1, -0.2, 1e-5, 0, 0)


def test_json_that_is_indented_with_tabs_is_read(calib):
    Path("ost.json").write_text(json.dumps(yaml.safe_load(ROS), indent="\t"))
    assert imported(calib, "ost.json")["head"].matrix[1][1] == 601


def test_two_kalibr_chains_share_no_world_and_a_gap_in_one_is_refused(calib):
    (chain,) = exported(calib, "kalibr")
    cameras = imported(calib, f"a,b,c,d={chain}", chain)
    assert [camera.world_from_camera for camera in cameras.values()] == [None] * 8
    chain.write_text(chain.read_text().replace("cam2", "cam7"))
    assert "has no cam2" in calib("import", chain, "--out", "c.json").err
    assert "Leave out 'top='" in calib("import", "top=c.json", "--out", "d.json").err


def warnings():
    quality = Calibration.load(Path("back.json")).quality
    return " ".join(quality.warnings if quality else ())


@pytest.mark.parametrize("key", ["T_imu_cam", "T_cam_imu"])
def test_a_chain_is_tied_together_by_its_imu_and_a_lost_pose_is_named(calib, key):
    (path,) = exported(calib, "kalibr")
    expected, chain = imported(calib, path), yaml.safe_load(path.read_text())
    for entry, true in zip(chain.values(), CAMERAS.values(), strict=True):
        entry.pop("T_cn_cnm1", None)
        entry[key] = (true.pose if key == "T_imu_cam" else np.linalg.inv(true.pose)).tolist()
    path.write_text(yaml.dump(chain))
    for name, camera in imported(calib, path).items():
        assert np.allclose(camera.world_from_camera, expected[name].world_from_camera)
    assert not warnings()
    del chain["cam1"][key]
    path.write_text(yaml.dump(chain))
    assert "cam1 gets no pose" in calib("import", path, "--out", "back.json").err
    assert len(Calibration.load(Path("back.json")).fixed_cameras) == 3


@pytest.mark.parametrize("topic", ["/cam3/image_raw", "/right/image_raw"])
def test_topics_name_a_chains_cameras_only_if_all_differ(calib, topic):
    (path,) = exported(calib, "kalibr")
    path.write_text(path.read_text().replace("/left/image_raw", topic).replace("/wide", "/a/b"))
    assert list(imported(calib, path)) == ["cam0", "cam1", "cam2", "cam3"]


def test_an_opencv_stereo_file_is_read_once_it_has_a_size(calib):
    matrix, turn = np.array([[600.0, 0, 320], [0, 601, 240], [0, 0, 1]]), rigs.pose((0, 0.2, 0))
    storage = cv2.FileStorage("pair.yml", cv2.FILE_STORAGE_WRITE)
    values = {"M1": matrix, "D1": np.zeros(5), "M2": matrix, "D2": np.full(5, 0.01)}
    for key, value in (values | {"R": turn[:3, :3], "T": np.array([-0.1, 0, 0])}).items():
        storage.write(key, value)
    storage.release()
    assert "image_width and image_height" in calib("import", "pair.yml", "--out", "c.json").err
    with Path("pair.yml").open("a") as file:
        file.write("image_width: 640\nimage_height: 480\n")
    right = imported(calib, "left,right=pair.yml")["right"]
    assert np.allclose(np.linalg.inv(right.world_from_camera), rigs.pose((0, 0.2, 0), (-0.1, 0, 0)))
    assert (right.distortion[0], "0.100 m apart" in warnings()) == (0.01, True)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("distortion_coefficients", "distortion_coeffs"),
        ("distortion_coefficients", "dist_coefs"),
        ("distortion_coefficients", "distortion"),
        ("plumb_bob", "equidistant"),
        ("image_width: 640\nimage_height: 480", "image_size: !!python/tuple [640, 480]"),
        ("head", "head # f\xfcr\nbinning_x: 0\nbinning_y: 1\nroi: {x_offset: 0, width: 0}"),
    ],
)
def test_other_spellings_are_read(calib, old, new):
    Path("ost.yaml").write_text(ROS.replace(old, new), encoding="latin-1")
    camera = imported(calib, "ost.yaml")["head"]
    assert (camera.size, camera.distortion[:4]) == ((640, 480), (0.1, -0.2, 1e-5, 0))
    assert not warnings()


def test_xml_needs_no_declaration(calib):
    Path("top.xml").write_text(
        "<opencv_storage><K>600 0 320 0 601 240 0 0 1</K><D>0 0 0 0 0</D>"
        "<image_size>640 480</image_size></opencv_storage>\n"
    )
    assert imported(calib, "top.xml")["top"].matrix[1][1] == 601


def test_binning_and_roi_are_applied(calib):
    roi = "roi: {x_offset: 40, y_offset: 20, width: 400, height: 300}"
    Path("info.yaml").write_text(f"{ROS}binning_x: 2\nbinning_y: 1\n{roi}")
    camera = imported(calib, "info.yaml")["head"]
    assert camera.matrix == ((300, 0, 139.75), (0, 601, 220), (0, 0, 1))
    assert (camera.size, "200x300" in warnings()) == ((200, 300), True)


def test_skew_is_left_out_with_a_warning(calib):
    Path("ost.yaml").write_text(ROS.replace("600, 0,", "600, 5,"))
    assert imported(calib, "ost.yaml")["head"].matrix[0][1] == 0
    assert "skew of 5" in warnings() and "2.00 px" in warnings()


def test_users_own_files_are_read(calib, shared_data):
    files = sorted(shared_data.glob("calibration-files/ros*/*.yaml"))
    cameras = imported(calib, *files, *shared_data.glob("charuco/opencv_tutorial/*.yml"))
    focals = [camera.matrix[0][0] for camera in cameras.values()]
    assert focals == pytest.approx([845.273164, 438.783367, 452.510722])


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("image_width", "breadth", "Add the keys image_width and image_height"),
        (ROS, "# oST version 5.0 parameters\n\n[image]\n\nwidth\n640\n", "the ost.yaml"),
        (ROS, "<camera><fx>600</fx></camera>", "<opencv_storage>"),
        (ROS, yaml.dump({"K": np.eye(3)}), ".tolist()"),
        (ROS[ROS.index("plumb_bob") :], "fisheye\nD: [0, 0, 0, 0, 1]", "5 distortion"),
        ("plumb_bob", "fov", "'fov' is none of"),
        ("600, 0,", "600, 5, 0,", "cannot be read"),
        ("[600", "[-600", "positive focal lengths"),
        ("head", "head\nimage_width: 320", "twice"),
        (ROS, "", "no keys"),
        (": ", ":\u00a0", "cannot be read"),
        (ROS[ROS.index("distortion_model") :], "D: [0.1, 0.2, 0.01, 0.02]", "a fisheye's or"),
    ],
)
def test_a_wrong_file_is_explained(calib, old, new, complaint):
    Path("ost.yaml").write_text(ROS.replace(old, new), encoding="utf-8")
    ran = calib("import", "ost.yaml", "--out", "c.json")
    assert (ran.status, complaint in ran.err) == (2, True), ran.err


LENS = np.array([[600.0, 0, 320], [0, 601, 240], [0, 0, 1]])


def ros_pair(right_from_left, prefix=""):
    """As ROS's stereo calibrator makes them, with OpenCV's rectification."""
    turn, shift = right_from_left[:3, :3].copy(), right_from_left[:3, 3:].copy()
    views = cv2.stereoRectify(LENS, np.zeros(5), LENS, np.zeros(5), (640, 480), turn, shift)
    for index, side in enumerate((f"{prefix}left", f"{prefix}right")):
        keys = {"rectification_matrix": views[index], "projection_matrix": views[2 + index]}
        more = {key: {"data": each.round(8).ravel().tolist()} for key, each in keys.items()}
        Path(f"{side}.yaml").write_text(ROS.replace("head", side) + yaml.dump(more))
    return f"{prefix}left.yaml", f"{prefix}right.yaml"


@pytest.mark.parametrize("shift", [(-0.12, 0.004, -0.01), (0.06, 0, 0), (0.003, -0.2, 0.01)])
@pytest.mark.parametrize("order", [1, -1])
def test_a_ros_stereo_pair_keeps_its_pose(calib, shift, order):
    true = rigs.pose((0.02, 0.1, -0.03), shift)
    cameras = imported(calib, *ros_pair(true)[::order])
    left, right = (np.array(cameras[side].world_from_camera) for side in ("left", "right"))
    assert np.linalg.inv(right) @ left == pytest.approx(true, abs=1e-6)
    assert not warnings()


def test_half_a_ros_pair_has_no_pose_and_says_so(calib):
    _, right = ros_pair(rigs.pose((0, 0.1, 0), (-0.1, 0, 0)))
    Path("head.yaml").write_text(ROS)
    cameras = imported(calib, "head.yaml", right)
    assert not cameras["right"].world_from_camera and "second camera" in warnings()


def test_a_lone_camera_needs_no_sound_projection_matrix(calib):
    Path("head.yaml").write_text(f"{ROS}projection_matrix: {{data: [600, 0, 320, 0 0, 601]}}")
    assert imported(calib, "head.yaml")["head"].matrix[1][1] == 601


def test_an_export_for_ros_says_that_poses_are_left_out(calib):
    exported(calib, "ros")
    assert "baseline" in calib("export", "c.json", "--format", "ros", "--out", "out").err


@pytest.mark.parametrize("form", ["opencv", "ros", "kalibr", "rigd"])
@pytest.mark.parametrize("per_metre", [100, 1000])
def test_a_baseline_that_is_not_in_metres_is_refused(calib, form, per_metre):
    pose, files = rigs.pose((0, 0, 0), (-0.06 * per_metre, 0, 0)), ["pair"]
    pair = rigs.true_calibration({"a": rigs.TrueCamera(np.eye(4)), "b": rigs.TrueCamera(pose)})
    Path("pair").write_text(pair.to_json())
    if form == "opencv":
        lenses = {"M1": LENS.tolist(), "M2": LENS.tolist(), "D1": [], "D2": []}
        rest = {"R": [0, 0, 0], "T": pose[:3, 3].tolist(), "image_size": [640, 480]}
        Path("pair").write_text(yaml.dump(lenses | rest))
    elif form == "ros":
        files = ros_pair(pose)
    elif form == "kalibr":
        calib("export", "pair", "--format", "kalibr", "--out", ".")
        files = ["camchain.yaml"]
    ran = calib("import", *files, "--out", "back.json")
    assert (ran.status, Path("back.json").exists()) == (2, False)
    assert f"is {0.06 * per_metre:g} m from" in ran.err and "in metres" in ran.err


def test_a_matrix_in_millimetres_is_refused(calib):
    Path("ost.yaml").write_text(ROS.replace("600", "3.6").replace("601", "3.6"))
    assert "matrix in pixels" in calib("import", "ost.yaml", "--out", "c.json").err


@pytest.mark.parametrize("size", [(320, 240), (1280, 960), (960, 720)])
def test_a_matrix_whose_size_alone_was_edited_is_refused(calib, size):
    Path("ost.yaml").write_text(ROS.replace("640", str(size[0])).replace("480", str(size[1])))
    ran = calib("import", "ost.yaml", "--out", "c.json")
    assert (ran.status, "is not for pictures of {}x{}".format(*size) in ran.err) == (2, True)


def test_a_cropped_picture_may_have_its_centre_far_to_one_side(calib):
    Path("ost.yaml").write_text(ROS.replace("640", "340"))
    assert imported(calib, "ost.yaml")["head"].size == (340, 480)
