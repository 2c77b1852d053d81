import json
import shutil
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from rigd_calib.board import Board
from rigd_calib.files.folder import positions_to_read, read_folder
from rigd_calib.files.sources import find_sources
from tests.calib import rigs
from tests.calib.rigs import BOARD, apart

CAMERAS = rigs.rig(0)
POSES = rigs.still_poses(0, 20)
ON_BOARD = ("--board", BOARD, "--out", "c.json")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return rigs.write_folder(tmp_path_factory.mktemp("sweep"), CAMERAS, POSES)


@pytest.fixture
def stored(tmp_path):
    (path := tmp_path / "stored.json").write_text(rigs.true_calibration(CAMERAS).to_json())
    return path


def test_solve_then_check_then_solve_the_moved_camera_again(calib, folder, tmp_path):
    ran = calib("solve", folder, *ON_BOARD, "--json")
    assert (ran.status, ran.json) == (0, json.loads(Path("c.json").read_text()))
    assert (ran.json["world"], ran.json["board"], ran.json["arms"]) == (
        "camera:left",
        str(BOARD),
        {},
    )
    for name, camera in ran.json["cameras"].items():
        assert camera["matrix"][0][0] == pytest.approx(CAMERAS[name].focal, rel=0.003)
        true = np.linalg.inv(CAMERAS["left"].pose) @ CAMERAS[name].pose
        assert np.less(apart(true, camera["world_from_camera"]), (1.5, 0.15)).all()

    nudged = CAMERAS | {"top": CAMERAS["top"].bumped((0, 0, 4))}
    later = rigs.write_folder(tmp_path / "later", nudged, rigs.still_poses(1, 12))
    ran = calib("check", later, "--calibration", "c.json", "--json")
    assert (ran.status, ran.json["verdict"], ran.json["moved"]) == (1, "fail", ["top"])
    assert ran.json["cameras"]["top"]["moved_mm"] == pytest.approx(4, rel=0.25)

    assert (
        calib("solve", later, "--calibration", "c.json", "--only", "top", "--out", "d.json").status
        == 0
    )
    ran = calib("check", later, "--calibration", "d.json")
    assert (ran.status, ran.out.splitlines()[-1]) == (0, "pass: No camera has moved.")


def test_free_running_videos_pass_though_one_starts_late_and_one_is_twice_as_fast(
    calib, stored, tmp_path
):
    held, random = rigs.hand(0), np.random.default_rng(0)
    (tmp_path / "top").mkdir()
    films = {"left.mp4": (0, 1), "right.mp4": (9.3, 1), "top/take 1.mp4": (0.4, 2)}
    for camera, (file, (start, pace)) in zip(CAMERAS.values(), films.items(), strict=True):
        with av.open(tmp_path / file, "w") as video:
            stream = video.add_stream(
                "libx264", 10 * pace, {"preset": "ultrafast"}, width=640, height=480
            )
            for index in range(40 * pace):
                if index % pace == 0:
                    grey = rigs.picture(camera, held((index / pace + start) / 10), random)
                video.mux(stream.encode(av.VideoFrame.from_ndarray(grey, "gray")))
            video.mux(stream.encode())
    ran = calib("check", tmp_path, "--calibration", stored, "--json")
    assert (ran.status, ran.json["verdict"]) == (0, "pass")
    assert "'right' started 9 frames late" in ran.err and "rates differ" in ran.err


@pytest.mark.parametrize(
    ("first", "second", "places", "paired_by"),
    [
        ("a1 a2 a3 a4", "b1 b2 b4", [[0, 1, 2, 3], [0, 1, 3]], "number"),
        ("a1 a2 a3 a4", "b1 b2 b3", [[0, 1, 2, 3], [0, 1, 2]], None),
        ("1_c0 2_c0 4_c0 5_c0", "01_c1 03_c1 04_c1 05_c1", [[0, 1, 3, 4], [0, 2, 3, 4]], "number"),
        ("0 1 2 3", "1 2 3 4", [[0, 1, 2, 3]] * 2, "position"),
        ("0 1 2 4 5", "1 2 3 5 6", [[0, 1, 2, 3, 4]] * 2, "position"),
        ("0 700 1400 2100", "0 701 1400 2100", [[0, 1, 2, 3]] * 2, "position"),
        ("1700000 1700700 1701400", "1700000 1700701 1701400", [[0, 1, 2]] * 2, "position"),
        ("t100 t205 t310", "t101 t205", [[0, 1, 2], [0, 1]], None),
        ("far left near", "far near", [[0, 1, 2], [0, 2]], "number"),
    ],
)
def test_pictures_are_paired_by_their_numbers_only_where_some_are_missing(
    tmp_path, first, second, places, paired_by
):
    for camera, stems in (("a", first), ("b", second)):
        (tmp_path / camera).mkdir()
        for stem in stems.split():
            (tmp_path / camera / f"{stem}.png").touch()
    sources, warnings = find_sources(tmp_path)
    assert [list(source.pictures) for source in sources.values()] == places
    assert [f"paired by {paired_by}" in warning for warning in warnings] == [True] * bool(paired_by)


def test_twelve_bit_pictures_are_read(tmp_path):
    (tmp_path / "top").mkdir()
    grey = rigs.picture(CAMERAS["top"], rigs.centred(BOARD), np.random.default_rng(0))
    cv2.imwrite(str(tmp_path / "top/1.png"), 16 * grey.astype(np.uint16))
    assert len(read_folder(tmp_path, BOARD)[0].cameras["top"].detections[0][1]) == 24


def test_a_missing_picture_and_stray_files_do_not_put_cameras_out_of_step(calib, folder, stored):
    copy = shutil.copytree(folder, Path("copy"))
    (copy / "top/frame2.bmp").unlink()
    for stray in ("top/._frame1.bmp", "left/Thumbs.db", "notes.txt"):
        (copy / stray).write_text("?")
    ran = calib("check", copy, "--calibration", stored)
    assert (ran.status, "top/frame3.bmp. They are paired by number" in ran.err) == (0, True)


def test_a_wrong_spec_gets_the_right_one_and_no_file(calib, tmp_path):
    folder = rigs.write_folder(tmp_path / "s", {"top": CAMERAS["top"]}, POSES[:2])
    ran = calib("solve", folder, "--board", "5x7:40:30:4X4_50", "--out", "c.json")
    assert (ran.status, f"{BOARD} fits" in ran.err) == (2, True)
    ran = calib("solve", folder, *ON_BOARD)
    assert (ran.status, "different poses" in ran.err, Path("c.json").exists()) == (1, True, False)


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"a.png": b""}, "holds no camera"),
        ({"top.mp4": b"torn"}, "not a readable video"),
        ({"top/1.png": b"torn"}, "1.png is not a readable picture"),
        ({"top/1.png": b"", "top.mp4": b""}, "Keep one"),
        ({"top/1.pgm": b"P5 1 1 255 a", "top/2.pgm": b"P5 2 1 255 ab"}, "one size"),
    ],
)
def test_a_wrong_folder_is_explained(calib, tmp_path, files, complaint):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    ran = calib("solve", tmp_path, *ON_BOARD)
    assert (ran.status, complaint in ran.err) == (2, True), ran.err


def test_real_pictures_fit_at_least_as_well_as_with_opencv(calib, shared_data):
    folder, board = shared_data / "charuco/opencv_tutorial", Board.parse("5x7:40:20:6X6_250")
    ran = calib("solve", folder, "--board", board, "--out", "c.json", "--json")
    ours = ran.json["cameras"]["cam"]
    assert (ran.status, ours["rms_px"] < 0.182) == (0, True)
    theirs = cv2.FileStorage(str(folder / "tutorial_camera_charuco.yml"), cv2.FILE_STORAGE_READ)
    assert ours["matrix"][0][0] == pytest.approx(
        theirs.getNode("camera_matrix").mat()[0, 0], rel=0.04
    )
    assert "known only to" in ran.err


def test_a_real_rig_over_the_limit_is_written_and_says_so(calib, shared_data):
    folder = shared_data / "charuco/pycamset_3cam"
    assert calib("solve", folder, "--board", "20x20:4:3.2:4X4_1000", "--out", "c.json").status == 1
    written = json.loads(Path("c.json").read_text())
    assert written["quality"]["verdict"] == "fail"
    assert all(0.5 < camera["rms_px"] < 1.6 for camera in written["cameras"].values())
    assert "the cameras disagree" in written["quality"]["problems"][1]


def test_a_longer_sweep_is_never_read_much_less_than_a_shorter_one():
    for count in (0, 1, 199, 200, 222, 240, 400, 599, 600, 9000):
        assert min(count, 180) <= len(positions_to_read(count)) <= 660


@pytest.mark.parametrize("suffix", ["h264", "mpeg", "ts", "wmv", "y4m"])
def test_no_kind_of_video_is_passed_over(calib, tmp_path, suffix):
    with av.open(tmp_path / f"top.{suffix}", "w") as video:
        codec = {"h264": "libx264", "y4m": "rawvideo"}.get(suffix, "mpeg2video")
        stream = video.add_stream(codec, 30, width=64, height=48, pix_fmt="yuv420p")
        for _ in range(10):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64), "u1"), "gray")))
        video.mux(stream.encode())
    assert "'top' never saw the board" in calib("solve", tmp_path, *ON_BOARD).err


def test_an_option_that_only_would_ignore_is_refused(calib, tmp_path, stored):
    options = ("--calibration", stored, "--only", "top", "--fisheye", "top", "--out", "c.json")
    ran = calib("solve", tmp_path, *options)
    assert (ran.status, "--only keeps" in ran.err) == (2, True)
