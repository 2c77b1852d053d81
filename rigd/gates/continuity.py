"""Measures of whether a picture is whole, and continues the pictures before it."""

from collections import deque
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Picture = NDArray[Any]

MEASURES = ("leap", "turn", "moved", "tear", "stalled")
NOISE_LEVELS = 3  # Grey levels of the small picture, as is the next.
LEAP_LEVELS = 10
GAINS = (0.5, 2.0)  # Beyond these, a picture is not the last one in another light.
LIGHT_BOX = (31, 1)  # Light may vary slowly along a row, and in any way from row to row.
PATCHES = (8, 6)
MOVED_LEVELS = 0.05  # Above the noise, in the mean over a patch.
LEAST_TURN_LEVELS2 = 0.1  # Steps that overlap less than this say little about their direction.
STRIPS = 20  # A line across the picture is looked for in this many strips, side by side.
LINE_RATIO = 1.5  # Of the contrast across a line, to that two rows away.
TEAR_LEVELS = 2
TEAR_REACH_ROWS = 8  # How far an edge of the scene may move from one picture to the next.
STALLED_SHARE, GOING_SHARE = 0.1, 0.7  # Of a row's change just before and after.
CLEAR_ROW_LEVELS = 0.2
SEAM_ROWS = 3
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_REACH = np.ones((1, 2 * TEAR_REACH_ROWS + 1), np.uint8)


class ContinuityMeter:
    """Measures pictures of one size, in their order. A change of light counts for nothing.

    leap     the share of the picture that no movement of a few pixels explains
    turn     1 if the change undoes the change before it, and -1 if it carries that on
    moved    the share of the picture's patches in which something moved
    tear     the share of the width that a new, sharp and level line crosses
    stalled  in the picture before, the share of the height that stood still as the rest moved on
    """

    def __init__(self, grey: Picture, small: Picture) -> None:
        self._small, self._light, self._lines = small, _light(small), _lines(grey)
        self._step: Picture = np.zeros_like(small)
        self._row_steps = deque([np.zeros(len(small))] * 3, maxlen=3)

    def measure(self, grey: Picture, small: Picture) -> dict[str, float]:
        """`small` is `grey` at a quarter of its size, as float32."""
        light, lines = _light(small), _lines(grey)
        relit = self._small * (light / self._light).clip(*GAINS)
        step = small - relit
        step -= step.clip(-NOISE_LEVELS, NOISE_LEVELS)
        size = np.abs(step)
        self._row_steps.append(cv2.reduce(size, 1, cv2.REDUCE_AVG)[:, 0])
        patches = cv2.resize(size, PATCHES, interpolation=cv2.INTER_AREA)
        measures = {
            "leap": _leap(relit, small),
            "turn": _turn(self._step, step),
            "moved": np.count_nonzero(patches > MOVED_LEVELS) / patches.size,
            "tear": _tear(self._lines, lines),
            "stalled": _stalled(*self._row_steps),
        }
        self._small, self._light, self._lines, self._step = small, light, lines, step
        return measures


def _light(small: Picture) -> Picture:
    return cv2.blur(small, LIGHT_BOX) + np.float32(1)


def _leap(before: Picture, now: Picture) -> float:
    above, below = now - cv2.dilate(before, _NEIGHBOURS), cv2.erode(before, _NEIGHBOURS) - now
    return np.count_nonzero(np.maximum(above, below) > LEAP_LEVELS) / now.size


def _turn(before: Picture, now: Picture) -> float:
    product = before * now
    overlap = cv2.norm(product, cv2.NORM_L1) + LEAST_TURN_LEVELS2 * now.size
    return -cv2.sumElems(product)[0] / overlap


def _lines(grey: Picture) -> Picture:
    """How far the contrast across each row stands out from that nearby, as [strip, row]."""
    height, width = len(grey), grey.shape[1] // STRIPS * STRIPS
    if height < 2 * _REACH.size or not width:
        return np.zeros((STRIPS, _REACH.size), np.uint8)
    steps = cv2.absdiff(grey[1:, :width], grey[:-1, :width]).reshape(-1, width // STRIPS)
    across = cv2.transpose(cv2.reduce(steps, 1, cv2.REDUCE_AVG).reshape(-1, STRIPS))
    nearby = cv2.max(across[:, :-4], across[:, 4:])
    return cv2.addWeighted(across[:, 2:-2], 1, nearby, -LINE_RATIO, 0)


def _tear(before: Picture, now: Picture) -> float:
    new = cv2.addWeighted(now, 1, cv2.dilate(before, _REACH), -LINE_RATIO, 0) >= TEAR_LEVELS
    # At the top and the bottom, an edge of the scene may have just come into view.
    inner = new[:, TEAR_REACH_ROWS:-TEAR_REACH_ROWS]
    return int(inner.sum(axis=0, dtype=np.uint8).max()) / STRIPS


def _stalled(before: Picture, during: Picture, after: Picture) -> float:
    """The `stalled` measure, from each row's change in three steps. One line must bound it."""
    around = np.minimum(before, after)
    clear = around > CLEAR_ROW_LEVELS
    stalled = np.flatnonzero(clear & (during < STALLED_SHARE * around))
    if not len(stalled):
        return 0.0
    going = np.flatnonzero(clear & (during > GOING_SHARE * around))
    apart = max(stalled[0] - going[-1], going[0] - stalled[-1]) if len(going) else 0
    return min(len(stalled), len(going)) / len(around) if 0 < apart <= SEAM_ROWS else 0.0
