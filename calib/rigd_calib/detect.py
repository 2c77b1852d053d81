"""Finds a board's corners in a picture."""

import cv2
import numpy as np

from rigd_calib import Array
from rigd_calib.board import MIN_CORNERS, Board
from rigd_calib.refine import refine

Corners = list[tuple[int, float, float]]  # Id, x, y. Plain values, so that msgpack takes them.

# OpenCV cannot read a marker whose cells are two pixels wide, until the picture is enlarged.
ENLARGE_BELOW_PX = 500
# A large picture is first searched at about this size, which is enough for large markers.
SEARCH_PX = 960
LARGE_MARKER_PX = 24
# OpenCV's least outline is a share of the picture, which would hide a far board in a large one.
LEAST_OUTLINE_SHARE, LEAST_OUTLINE_PX = 0.03, 40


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
        if (step := max(grey.shape) // SEARCH_PX) > 1 and min(grey.shape) > step:
            height, width = (side // step for side in grey.shape)
            whole = grey[: height * step, : width * step]
            small = cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)
            corners, marker_px = self._find(small)
            if marker_px >= LARGE_MARKER_PX:
                return [(i, (x + 0.5) * step - 0.5, (y + 0.5) * step - 0.5) for i, x, y in corners]
        return self._find(grey)[0]

    def _find(self, grey: Array) -> tuple[Corners, float]:
        """The corners in a picture, and the markers' shortest side in pixels."""
        picture = cv2.bitwise_not(grey) if self._board.inverted else grey
        zoom = 2 if max(grey.shape) < ENLARGE_BELOW_PX else 1
        if zoom > 1:
            picture = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        search = self._detector.getDetectorParameters()
        search.minMarkerPerimeterRate = min(LEAST_OUTLINE_SHARE, LEAST_OUTLINE_PX / max(grey.shape))
        self._detector.setDetectorParameters(search)
        found, ids, markers, _ = self._detector.detectBoard(picture)
        if ids is None or len(ids) < MIN_CORNERS:
            return [], 0
        pixels = (np.reshape(found, (-1, 2)) + 0.5) / zoom - 0.5
        pixels = refine(grey, self._board, self._marker_cells, ids.ravel(), pixels.astype(float))
        corners = [
            (int(corner), float(x), float(y))
            for corner, (x, y) in zip(ids.ravel(), pixels, strict=True)
            if np.isfinite(x)
        ]
        sides = np.linalg.norm(np.diff(np.reshape(markers, (-1, 4, 2)), axis=1), axis=-1)
        return (corners, float(sides.min()) / zoom) if len(corners) >= MIN_CORNERS else ([], 0)
