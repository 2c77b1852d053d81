from dataclasses import replace
from pathlib import Path

import cv2
import msgpack
import numpy as np
import pypdfium2
import pytest

from rigd_calib.board import DEFAULT_SPEC, Board
from rigd_calib.detect import Detector, marker_dictionary
from rigd_calib.diagnose import why_unseen
from rigd_calib.errors import CalibError
from tests.calib import rigs

CAMERA = rigs.rig(0)["top"]
NEAR = rigs.pose((0.2, 0.1, 0.2), (0, -0.1, -0.2))


def shown(board):
    return rigs.picture(CAMERA, NEAR @ rigs.centred(board), np.random.default_rng(0), board)


def test_a_spec_may_be_typed_loosely():
    board = Board.parse(" 8X6 : 30.5:22:dict_5x5_100:Inverted:legacy")
    assert str(board) == "8x6:30.5:22:5X5_100:legacy:inverted"


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        ("7x5:40:30", "COLSxROWS"),
        ("7x5:40:30:4X4_50:old", "COLSxROWS"),
        ("7x5:30:40:4X4_50", "square's size comes first"),
        ("7x5:0.04:0.03:4X4_50", "millimetres"),
        ("7x5:40:30:4X4_51", "4X4_50"),
        ("12x9:20:15:4X4_50", "54 markers"),
        ("3x3:40:30:4X4_50", "at least"),
    ],
)
def test_a_wrong_spec_says_what_is_wrong(spec, advice):
    with pytest.raises(CalibError, match=advice):
        Board.parse(spec)


@pytest.mark.parametrize(("size", "limit_px"), [((640, 480), 0.05), ((320, 240), 0.15)])
def test_corners_are_where_the_lens_puts_them(monkeypatch, size, limit_px):
    monkeypatch.setattr(rigs, "CORNER_NOISE_PX", 0)
    camera, random, errors = rigs.rig(0, size=size)["top"], np.random.default_rng(0), []
    for held in rigs.still_poses(0, 8, reach_m=(0.15, 0.1, 0.05)):
        true = {corner: (x, y) for corner, x, y in rigs.corners(camera, held, random)}
        found = msgpack.unpackb(msgpack.packb(rigs.detected(camera, held, random)))
        errors += [np.hypot(*np.subtract(xy, true[i])) for i, *xy in found if i in true]
    assert len(errors) > 70
    assert np.sqrt(np.mean(np.square(errors))) < limit_px


def test_a_large_picture_gives_the_same_corners_whether_the_board_is_near_or_far():
    grey, detector = shown(rigs.BOARD), Detector(rigs.BOARD)
    small = np.array(detector.detect(grey))[:, 1:]
    near = cv2.resize(grey, None, fx=5, fy=5, interpolation=cv2.INTER_CUBIC)[:-1, :-1]
    assert np.array(detector.detect(near))[:, 1:] == pytest.approx(5 * small + 2, abs=0.25)
    far = np.pad(grey, ((0, 0), (0, 4000)), constant_values=rigs.BACKGROUND)
    assert np.array(detector.detect(far))[:, 1:] == pytest.approx(small, abs=0.05)


def test_a_fingertip_beside_a_corner_does_not_drag_it():
    grey, detector = shown(rigs.BOARD), Detector(rigs.BOARD)
    clean = {corner: xy for corner, *xy in detector.detect(grey)}
    cv2.circle(grey, np.add(clean[8], (-4, -3)).astype(int), 4, 130, -1)
    found = detector.detect(grey)
    assert len(found) >= 20
    assert max(np.hypot(*np.subtract(xy, clean[corner])) for corner, *xy in found) < 0.3


@pytest.mark.parametrize(
    ("typed", "real"),
    [
        ("5x7:40:30:4X4_50", "7x5:40:30:4X4_50"),
        ("8x6:35:26:4X4_50", "8x6:35:26:4X4_50:legacy"),
        ("7x5:40:30:4X4_50", "7x5:40:30:4X4_50:inverted"),
        ("7x5:40:30:4X4_50", "7x5:40:30:5X5_50"),
        ("6x4:40:30:6X6_250", "7x5:40:30:APRILTAG_36H11"),
    ],
)
def test_the_board_that_would_fit_is_named(typed, real):
    assert f"but {real} fits" in why_unseen(Board.parse(typed), [shown(Board.parse(real))])


def test_a_mirrored_camera_is_named_and_a_sound_or_empty_picture_is_not():
    grey = shown(rigs.BOARD)
    assert why_unseen(rigs.BOARD, [cv2.flip(grey, 1)]).startswith("its picture is mirrored")
    assert why_unseen(rigs.BOARD, [grey]) is None
    assert why_unseen(rigs.BOARD, [np.full_like(grey, 90)]) is None


def test_markers_without_corners_are_an_error_only_if_no_camera_sees_the_board():
    grey = np.full((300, 640), 255, np.uint8)
    for marker in range(5):
        code = marker_dictionary("4X4_50").generateImageMarker(marker, 60)
        grey[100:160, 40 + 110 * marker :][:, :60] = code
    assert "no corners" in why_unseen(rigs.BOARD, [grey])
    assert why_unseen(rigs.BOARD, [grey], seen_elsewhere=True) is None


@pytest.mark.parametrize(
    "spec", [DEFAULT_SPEC, "7x5:40:30:4X4_50", "6x8:25:18:5X5_100:legacy:inverted"]
)
def test_the_pdf_is_true_to_size_and_says_its_spec(calib, spec):
    assert calib("board", "--board", spec, "--out", "b.pdf").status == 0
    page, board, px_per_mm = pypdfium2.PdfDocument("b.pdf")[0], Board.parse(spec), 4
    grey = page.render(scale=px_per_mm * 25.4 / 72, grayscale=True).to_numpy().squeeze()
    found = np.array(Detector(board).detect(np.ascontiguousarray(grey)))
    assert len(found) == len(board.corners_m)
    on_paper_mm = (found[:, 1:] - found[0, 1:]) / px_per_mm
    assert on_paper_mm == pytest.approx(
        1000 * (board.corners_m - board.corners_m[0])[:, :2], abs=0.3
    )
    assert spec in page.get_textpage().get_text_bounded()


def test_the_default_board_fits_letter_paper_and_a_large_one_is_refused(calib):
    assert calib("board", "--paper", "letter").status == 0
    ran = calib("board", "--board", "7x5:50:38:4X4_50", "--paper", "a4", "--out", "big.pdf")
    assert (ran.status, Path("big.pdf").exists()) == (2, False)
    assert "does not fit" in ran.err


def test_a_screens_board_is_scaled_by_one_measured_length(calib):
    assert calib("board", "--out", "b.png", "--screen", "1024x768").status == 0
    measured = Board.parse(calib("board", "--measured-mm", 196).out)
    assert measured == replace(Board.parse(DEFAULT_SPEC), square_mm=28, marker_mm=20.8)
    assert len(Detector(measured).detect(cv2.imread("b.png", cv2.IMREAD_GRAYSCALE))) == 24
