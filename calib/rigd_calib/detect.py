"""Finds a board's corners in a picture."""

import cv2
import numpy as np

from rigd_calib import Array
from rigd_calib.board import MIN_CORNERS, Board

Corners = list[tuple[int, float, float]]  # Id, x, y. Plain values, so that msgpack takes them.

# OpenCV cannot read a marker whose cells are two pixels wide, until the picture is enlarged.
ENLARGE_BELOW_PX = 500
# A large picture is first searched at about this size, which is enough for large markers.
SEARCH_PX = 960
LARGE_MARKER_PX = 24
# OpenCV's least outline is a share of the picture, which would hide a far board in a large one.
LEAST_OUTLINE_SHARE, LEAST_OUTLINE_PX = 0.03, 40
SAMPLES_ACROSS = 12
REACH_INTO_BORDER = 0.6
REFINING_STEPS = 4
SETTLED_PX = 0.1
LEAST_SYMMETRY = 0.85  # A finger or a glint spoils it.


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
        pixels = _refine(grey, self._board, self._marker_cells, ids.ravel(), pixels.astype(float))
        corners = [
            (int(corner), float(x), float(y))
            for corner, (x, y) in zip(ids.ravel(), pixels, strict=True)
            if np.isfinite(x)
        ]
        sides = np.linalg.norm(np.diff(np.reshape(markers, (-1, 4, 2)), axis=1), axis=-1)
        return (corners, float(sides.min()) / zoom) if len(corners) >= MIN_CORNERS else ([], 0)


def _refine(grey: Array, board: Board, marker_cells: int, ids: Array, pixels: Array) -> Array:
    """The corners' better positions, by their point symmetry. NaN for those that are covered.

    The pattern around a corner looks the same when turned by half a turn, out to the inner edge of
    the markers' borders. That holds under blur, any tone curve and spreading ink, and it takes in
    several times the pixels that OpenCV's refinement may use.
    """
    on_board = board.corners_m[ids, :2] * 1000
    homography = cv2.findHomography(on_board, pixels)[0]
    if homography is None:
        return pixels + np.nan
    reach_mm = (board.square_mm - board.marker_mm) / 2
    reach_mm += REACH_INTO_BORDER * board.marker_mm / marker_cells
    across = np.linspace(-1, 1, SAMPLES_ACROSS)
    half = np.stack(np.meshgrid(across, across[: SAMPLES_ACROSS // 2]), axis=-1).reshape(-1, 2)
    around = on_board[:, None] + reach_mm * np.vstack([[(0, 0)], half, -half])
    mapped = cv2.perspectiveTransform(around, homography)
    offsets = mapped[:, 1:] - mapped[:, :1]
    if not np.abs(offsets).max() < max(grey.shape) / 2:
        return pixels + np.nan  # The corners are nearly in one line.
    spacing_px = float(np.abs(offsets).max(axis=(1, 2)).mean()) * 2 / SAMPLES_ACROSS

    origin = np.maximum((pixels[:, None] + 2 * offsets).min(axis=(0, 1)), 0).astype(int)
    right, bottom = (pixels[:, None] + 2 * offsets).max(axis=(0, 1)).astype(int) + 2
    crop = grey[origin[1] : bottom, origin[0] : right].astype(np.float32)
    smooth = cv2.GaussianBlur(crop, (0, 0), max(0.6, spacing_px / 2))
    slopes = [cv2.Sobel(smooth, -1, *order, ksize=1, scale=0.5) for order in ((1, 0), (0, 1))]
    layers = cv2.merge([smooth, *slopes])

    centres = pixels - origin
    ramp = np.broadcast_to(half, (len(ids), *half.shape))  # Uneven light is not a shift.
    for _ in range(REFINING_STEPS):
        x, y = np.moveaxis(centres[:, None] + offsets, -1, 0).astype(np.float32)
        sampled = cv2.remap(layers, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        ahead, behind = np.split(sampled, 2, axis=1)
        difference = ahead - behind
        design = np.concatenate([difference[..., 1:], ramp], axis=-1)
        normal = design.transpose(0, 2, 1) @ design + 1e-6 * np.eye(4)
        step = np.linalg.solve(normal, design.transpose(0, 2, 1) @ difference[..., :1])
        centres -= step[:, :2, 0]
    left = (difference[..., :1] - design @ step).var(axis=(1, 2))
    symmetric = left < 2 * (1 - LEAST_SYMMETRY) * sampled[..., 0].var(axis=1)
    symmetric &= np.abs(step[:, :2, 0]).max(axis=1) < SETTLED_PX * max(1, spacing_px)
    return np.where(symmetric[:, None], centres + origin, np.nan)
