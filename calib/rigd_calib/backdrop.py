"""Measures a fixed camera's movement since its calibration, from its stored background."""

from statistics import median_low

import cv2
import numpy as np

from rigd_calib import Array
from rigd_calib.background import Background, normalised
from rigd_calib.board import Board
from rigd_calib.model import Camera
from rigd_calib.optics.lens import Lens
from rigd_calib.sweep import CameraSweep, SweepPicture
from rigd_calib.watch import DISPLACED, LIMIT_PX, make_reference, read_reference

WIDTH_PX = 320
BOARD_RIM_SQUARES = 1.5
ERASER_PX = 41
LEAST_MATCHES = 2


def make_backdrop(board: Board, footage: CameraSweep) -> bytes | None:
    """A PNG of the background. The board is blurred out, as it never lies quite there again."""
    if (snapshot := _with_board(footage)) is None:
        return None
    grey, corners = _small(snapshot), np.array(snapshot.corners)
    pixels = corners[:, 1:] * grey.shape[1] / footage.size[0]
    homography = cv2.findHomography(board.corners_m[corners[:, 0].astype(int), :2], pixels)[0]
    if homography is None:
        return None
    rim_m = BOARD_RIM_SQUARES * board.square_mm / 1000
    outer = np.array([[(0, 0), (1, 0), (1, 1), (0, 1)]]) * (board.size_m + 2 * rim_m) - rim_m
    outline = cv2.perspectiveTransform(outer, homography).astype(np.int32)
    covered = cv2.fillPoly(np.zeros_like(grey), [outline], (1,))
    return make_reference(np.where(covered, cv2.blur(grey, (ERASER_PX, ERASER_PX)), grey))


def drift_mm(backdrop: bytes, board: Board, camera: Camera, footage: CameraSweep) -> float | None:
    """How far the background has shifted, at the board's distance. None if it cannot be found."""
    then = read_reference(backdrop)
    if then is None or (snapshot := _with_board(footage)) is None:
        return None
    scale = then.shape[1] / camera.size[0]
    background = Background(then, DISPLACED * LIMIT_PX * scale)
    pictures = [normalised(_small(each)) for each in footage.snapshots]
    if not background.usable or pictures[0].shape != then.shape:
        return None
    corners = np.array(snapshot.corners)
    located = Lens.of(camera).locate(board.corners_m[corners[:, 0].astype(int)], corners[:, 1:])
    distance_mm = 1000 * float(np.linalg.norm(located[3:]))
    at_board, focal_px = corners[:, 1:].mean(axis=0) * scale, camera.matrix[0][0] * scale
    angles = [_angle(s.motion, at_board, focal_px) for s in map(background.find, pictures) if s]
    return distance_mm * median_low(angles) if len(angles) >= LEAST_MATCHES else None


def _angle(motion: Array, pixel: Array, focal_px: float) -> float:
    """A point's motion over its distance: across the picture, and towards the camera."""
    across = (motion @ (*pixel, 1) - pixel) / focal_px
    return float(np.linalg.norm([*across, np.hypot(*motion[:, 0]) - 1]))


def _with_board(footage: CameraSweep) -> SweepPicture | None:
    return next((each for each in reversed(footage.snapshots) if each.corners), None)


def _small(snapshot: SweepPicture) -> Array:
    grey = snapshot.grey()
    size = WIDTH_PX, round(grey.shape[0] * WIDTH_PX / grey.shape[1])
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
