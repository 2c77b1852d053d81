"""Follows corners from frame to frame, preferring those that move."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from rigd.timing.frames import Points

Grey = NDArray[np.uint8]

WIDTH_PX = 320  # Cheap to track, and corners are still followed to a small part of a pixel.
MAX_CORNERS = 60  # Corners on one arm share its errors, so more would add little but cost.
SEED_EVERY_FRAMES = 5  # Far enough apart for slow motion to show as change.
MIN_NEW_CORNERS = 6  # A search for corners costs as much for one as for many.
SPACING_PX = 6  # Closer corners would follow nearly the same patch.
PATCH_PX = 16  # A larger patch would straddle the arm and its background.
MARGIN_PX = PATCH_PX // 2  # A patch must lie inside the picture.
PYRAMID_LEVELS = 2  # Enough for steps of tens of pixels between frames.
CORNER_QUALITY = 0.02  # Of the best corner's. It is low because many arms are plain.
CHANGE_LEVELS = 6  # Grey levels; sensor noise stays below this in a shrunk picture.
MAX_PATCH_ERROR_LEVELS = 14  # A patch that differs more is covered, or has slipped.
MOVED_PX = 1.0  # Well above the noise of a corner at rest.
# A corner that has moved is on the arm, so it is worth keeping through a pause.
NEW_PATIENCE_FRAMES, MOVED_PATIENCE_FRAMES = 10, 90
_CONVERGED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.01)  # Steps, and pixels.
_CORNER = np.dtype([("id", "u4"), ("xy", "f4", 2), ("rest_xy", "f4", 2), ("patience", "i4")])


def shrink(luma: Grey) -> Grey:
    """The picture that is tracked: at most WIDTH_PX wide, and never a view of `luma`."""
    height, width = luma.shape
    if width <= WIDTH_PX:
        return luma.copy()
    size = (WIDTH_PX, max(1, round(height * WIDTH_PX / width)))
    return np.asarray(cv2.resize(luma, size, interpolation=cv2.INTER_AREA), np.uint8)


class Tracker:
    """Follows the corners of one camera's pictures, and finds new ones where they change."""

    def __init__(self) -> None:
        self._next_id = 0
        self.reset()

    def reset(self) -> None:
        """Forget every corner, as after a seam. Ids are not used again."""
        self._corners: NDArray[Any] = np.zeros(0, _CORNER)
        self._previous: Grey | None = None
        self._seeded_on: Grey | None = None
        self._frames = 0

    def track(self, grey: Grey) -> Points:
        if self._previous is not None and self._previous.shape != grey.shape:
            self.reset()
        if self._previous is not None and len(self._corners):
            self._follow(self._previous, grey)
        if self._frames % SEED_EVERY_FRAMES == 0:
            self._seed(grey)
        self._previous = grey
        self._frames += 1
        return Points(self._corners["id"].copy(), self._corners["xy"].copy())

    def _follow(self, previous: Grey, grey: Grey) -> None:
        corners = self._corners
        start = np.ascontiguousarray(corners["xy"])
        xy, found, error = cv2.calcOpticalFlowPyrLK(
            previous,
            grey,
            start,
            start.copy(),
            winSize=(PATCH_PX, PATCH_PX),
            maxLevel=PYRAMID_LEVELS,
            criteria=_CONVERGED,
        )
        corners["xy"] = xy
        height, width = grey.shape
        good = (xy >= MARGIN_PX) & (xy < (width - MARGIN_PX, height - MARGIN_PX))
        good &= (found == 1) & (error < MAX_PATCH_ERROR_LEVELS)
        far = np.abs(xy - corners["rest_xy"]) > MOVED_PX
        moved = far[:, 0] | far[:, 1]
        np.copyto(corners["rest_xy"], xy, where=moved[:, None])
        corners["patience"] = np.where(moved, MOVED_PATIENCE_FRAMES, corners["patience"] - 1)
        if not good.all():
            self._corners = corners.compress(good[:, 0] & good[:, 1])

    def _seed(self, grey: Grey) -> None:
        before, self._seeded_on = self._seeded_on, grey
        is_full = MAX_CORNERS - len(self._corners) < MIN_NEW_CORNERS
        if is_full and self._corners["patience"].min() > 0:
            return
        if before is None:
            mask = np.full(grey.shape, 255, np.uint8)
        else:
            mask = _changed(before, grey)
            if not mask.any():
                return
            self._corners = self._corners[self._corners["patience"] > 0]
        room = MAX_CORNERS - len(self._corners)
        if room < MIN_NEW_CORNERS:
            return
        mask[:MARGIN_PX] = mask[-MARGIN_PX:] = mask[:, :MARGIN_PX] = mask[:, -MARGIN_PX:] = 0
        for x, y in self._corners["xy"].round().astype(int).tolist():
            cv2.circle(mask, (x, y), SPACING_PX, 0, cv2.FILLED)
        left, top, width, height = cv2.boundingRect(mask)
        if min(width, height) < SPACING_PX:
            return
        box = np.s_[top : top + height, left : left + width]
        found = cv2.goodFeaturesToTrack(grey[box], room, CORNER_QUALITY, SPACING_PX, mask=mask[box])
        if found is not None:
            self._add(np.add(found.reshape(-1, 2), (left, top)))

    def _add(self, xy: NDArray[Any]) -> None:
        new = np.zeros(len(xy), _CORNER)
        new["id"] = (self._next_id + np.arange(len(xy))) % 2**32
        new["xy"] = new["rest_xy"] = xy
        new["patience"] = NEW_PATIENCE_FRAMES
        self._next_id += len(xy)
        self._corners = np.concatenate([self._corners, new])


def _changed(before: Grey, grey: Grey) -> Grey:
    """Where the picture changed, apart from a change of exposure."""
    gain = cv2.mean(grey)[0] / max(cv2.mean(before)[0], 1.0)
    change = cv2.blur(cv2.absdiff(cv2.convertScaleAbs(before, alpha=gain), grey), (3, 3))
    return np.asarray(cv2.threshold(change, CHANGE_LEVELS, 255, cv2.THRESH_BINARY)[1], np.uint8)
