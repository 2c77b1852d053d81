"""One camera's corners over time, and their value between its frames."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from rigd_calib import Array
from rigd_calib.board import MIN_CORNERS, Board
from rigd_calib.sweep import CameraSweep

MIN_BREADTH_SQUARES = 0.35  # Corners nearly in one line do not fix a pose.
SAME_INSTANT_S = 1e-3
REACH_S = 0.45
RESTING_PX = 0.4
# How much a corner's path may bend from frame to frame in a video.
MOST_BEND_STRIDES, MOST_BEND_WIDTHS = 1.5, 0.01
_DIFFERENCE_S = 1e-4


@dataclass(frozen=True)
class SampledCorners:
    pixels: Array  # Time, corner, xy. NaN where a corner was not seen.
    velocity: Array  # The same in pixels a second, and zero where it is not known.
    error_px: Array  # The likely error of interpolating to each time; infinite with no view.


@dataclass(frozen=True)
class CornerTrack:
    board: Board
    size: tuple[int, int]
    time_s: Array
    pixels: Array  # Time, corner, xy. NaN where a corner was not seen.

    @classmethod
    def of(cls, board: Board, footage: CameraSweep) -> Self:
        detections = sorted(dict(footage.detections).items())
        pixels = np.full((len(detections), len(board.corners_m), 2), np.nan)
        for row, (_, found) in zip(pixels, detections, strict=True):
            corners = np.reshape(found, (-1, 3))
            row[corners[:, 0].astype(int)] = corners[:, 1:]
        usable = _fixes_a_pose(board, pixels)
        time_s = np.array([time_ns / 1e9 for time_ns, _ in detections])
        return cls(board, footage.size, time_s[usable], pixels[usable])

    def rows(self, chosen: Array) -> Self:
        return replace(self, time_s=self.time_s[chosen], pixels=self.pixels[chosen])

    def at(self, time_s: Array) -> SampledCorners:
        """The corners at these times, from a polynomial through up to two frames on each side."""
        if not len(self.time_s):
            nothing = np.zeros((len(time_s), *self.pixels.shape[1:]))
            return SampledCorners(nothing + np.nan, nothing, np.full(len(time_s), np.inf))
        after = np.searchsorted(self.time_s, time_s + SAME_INSTANT_S)
        index = after[:, None] + np.arange(-2, 2)
        exists = (index >= 0) & (index < len(self.time_s))
        index = index.clip(0, len(self.time_s) - 1)
        offset_s, near = self.time_s[index] - time_s[:, None], self.pixels[index]
        used = exists & (np.abs(offset_s) <= REACH_S)
        # A board that lay still before and after a gap was only hidden, perhaps by the arm.
        rested = exists[:, 1:3].all(axis=1) & (mean_length(near[:, 2] - near[:, 1]) < RESTING_PX)
        used[rested & ~used[:, 1:3].all(axis=1)] = (False, True, True, False)

        pixels = _polynomial(offset_s, used, near)
        farthest = np.where(used, np.abs(offset_s), -1).argmax(axis=1)
        rougher = _polynomial(offset_s, used & (np.arange(4) != farthest[:, None]), near)
        error_px = np.where(used[:, 1] & used[:, 2], mean_length(pixels - rougher), np.inf)
        velocity = self._velocity(offset_s, used, near)

        exact = exists[:, 1] & (np.abs(offset_s[:, 1]) <= SAME_INSTANT_S)
        pixels[exact], error_px[exact] = near[exact, 1], 0
        error_px[~_fixes_a_pose(self.board, pixels)] = np.inf
        return SampledCorners(pixels, velocity, error_px)

    @cached_property
    def is_video(self) -> bool:
        """Whether each frame follows from the last, or the pictures are of separate poses."""
        before, now, after = self.pixels[:-2], self.pixels[1:-1], self.pixels[2:]
        share = np.diff(self.time_s)[:-1] / (self.time_s[2:] - self.time_s[:-2])
        bend_px = 2 * mean_length(before + share[:, None, None] * (after - before) - now)
        stride_px = mean_length(after - before) / 2
        smooth = bend_px < MOST_BEND_STRIDES * stride_px + MOST_BEND_WIDTHS * self.size[0]
        return bool(2 * smooth.sum() > len(smooth))

    def _velocity(self, offset_s: Array, used: Array, near: Array) -> Array:
        if not self.is_video:
            return np.zeros(near[:, 0].shape)
        later = _polynomial(offset_s - _DIFFERENCE_S, used, near)
        earlier = _polynomial(offset_s + _DIFFERENCE_S, used, near)
        velocity = (later - earlier) / (2 * _DIFFERENCE_S)
        known = ~np.isnan(velocity)
        typical = np.nansum(velocity, axis=1) / np.maximum(known.sum(axis=1), 1)
        return np.asarray(np.where(known, velocity, typical[:, None]))


def mean_length(vectors: Array) -> Array:
    """The mean length in each row, over the corners that it has; infinite with none."""
    lengths = np.linalg.norm(vectors, axis=-1)
    count = (~np.isnan(lengths)).sum(axis=-1)
    return np.where(count > 0, np.nansum(lengths, axis=-1) / np.maximum(count, 1), np.inf)


def _polynomial(offset_s: Array, used: Array, near: Array) -> Array:
    """Lagrange's polynomial through the used frames, at offset zero."""
    others = used[:, None, :] & used[:, :, None] & ~np.eye(4, dtype=bool)
    spans = np.where(others, offset_s[:, None, :] - offset_s[:, :, None], 1)
    weights = np.where(others, offset_s[:, None, :] / spans, 1).prod(axis=2)
    return np.asarray(np.einsum("tj,tjkc->tkc", weights, np.where(used[..., None, None], near, 0)))


def _fixes_a_pose(board: Board, pixels: Array) -> Array:
    seen = ~np.isnan(pixels[..., 0])
    count = seen.sum(axis=1)
    share = seen / np.maximum(count, 1)[:, None]
    grid = board.corners_m[:, :2] * 1000 / board.square_mm
    mean = share @ grid
    spread = np.einsum("tk,ki,kj->tij", share, grid, grid) - mean[:, :, None] * mean[:, None]
    broad = np.linalg.eigvalsh(spread)[:, 0] > MIN_BREADTH_SQUARES**2
    return np.asarray(broad & (count >= MIN_CORNERS))
