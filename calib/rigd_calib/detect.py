"""Finds a board's corners in a picture."""

import cv2
import numpy as np

from rigd_calib.board import MIN_CORNERS, Board
from rigd_calib.geometry import Array
from rigd_calib.refine import refine

Corners = list[tuple[int, float, float]]  # Id, x, y. Plain values, so that msgpack takes them.

# OpenCV cannot read a marker whose cells are two pixels wide, until the picture is enlarged.
ENLARGE_BELOW_PX = 500


def marker_dictionary(name: str) -> cv2.aruco.Dictionary:
    return cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, f"DICT_{name}"))


def opencv_board(board: Board) -> cv2.aruco.CharucoBoard:
    pattern = cv2.aruco.CharucoBoard(
        (board.columns, board.rows),
        board.square_mm / 1000,
        board.marker_mm / 1000,
        marker_dictionary(board.dictionary),
    )
    pattern.setLegacyPattern(board.legacy)
    return pattern


class Detector:
    def __init__(self, board: Board) -> None:
        self._board = board
        self._marker_cells = marker_dictionary(board.dictionary).markerSize + 2
        parameters = cv2.aruco.CharucoParameters()
        parameters.tryRefineMarkers = True
        self._detector = cv2.aruco.CharucoDetector(opencv_board(board), parameters)

    def detect(self, grey: Array) -> Corners:
        """The corners in an 8-bit grey picture, or none if too few are in view."""
        picture = cv2.bitwise_not(grey) if self._board.inverted else grey
        zoom = 2 if max(grey.shape) < ENLARGE_BELOW_PX else 1
        if zoom > 1:
            picture = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        found, ids, _, _ = self._detector.detectBoard(picture)
        if ids is None or len(ids) < MIN_CORNERS:
            return []
        pixels = (np.reshape(found, (-1, 2)) + 0.5) / zoom - 0.5
        pixels = refine(grey, self._board, self._marker_cells, ids.ravel(), pixels.astype(float))
        corners = [
            (int(corner), float(x), float(y))
            for corner, (x, y) in zip(ids.ravel(), pixels, strict=True)
            if np.isfinite(x)
        ]
        return corners if len(corners) >= MIN_CORNERS else []
