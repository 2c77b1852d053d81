"""Refines a board's corners by their point symmetry.

The pattern around a corner looks the same when turned by half a turn, out to the inner edge of the
markers' borders. That holds under blur, any tone curve and spreading ink, and it takes in several
times the pixels that OpenCV's refinement may use.
"""

import cv2
import numpy as np

from rigd_calib import Array
from rigd_calib.board import Board

SAMPLES_ACROSS = 12
REACH_INTO_BORDER = 0.6
STEPS = 4
SETTLED_PX = 0.1
LEAST_SYMMETRY = 0.85  # A finger or a glint spoils it.


def refine(grey: Array, board: Board, marker_cells: int, ids: Array, pixels: Array) -> Array:
    """The corners' better positions. NaN for those that something covers."""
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
    for _ in range(STEPS):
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
