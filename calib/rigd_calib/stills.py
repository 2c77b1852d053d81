"""Tells whether a fixed camera moved between two stretches of its recording.

Each stretch is reduced to a still: the median of its pictures, without what moved about in it.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from rigd_calib import Array
from rigd_calib.background import MOST_STAYED, PARALLAX, Background, normalised

# Lengths are in pixels of a picture about 320 wide.
MOVED_PX = 0.75
STAYED_PX = 0.25  # Several times the noise of a landmark in a still.
# A roll or an approach leaves the middle of the picture in place, so the median would miss it.
SIZE_PERCENTILE = 80
LEAST_AGREEING = 0.5  # Of the landmarks that are found.
CHECKED_PICTURES = 3


def still_of(pictures: Sequence[Array]) -> Array | None:
    """The median of a stretch's grey pictures. None if the camera moved about meanwhile."""
    still = np.partition(np.stack(pictures, -1), len(pictures) // 2)[..., len(pictures) // 2].copy()
    background = Background(still, MOVED_PX, is_averaged=True)
    if not background.usable:
        return None
    checked = np.linspace(0, len(pictures) - 1, CHECKED_PICTURES).astype(int)
    shifts = [_shift_px(background, normalised(pictures[index]), None) for index in checked]
    seen = [shift for shift in shifts if shift is not None]  # A passer-by may hide one.
    return still if 2 * len(seen) > len(shifts) and max(seen) < MOVED_PX else None


def still_shift_px(then: Array, now: Array) -> float | None:
    """How far the picture shifted between two stills. None if they share too little."""
    background = Background(then, MOVED_PX, is_averaged=True)
    if then.shape != now.shape or not background.usable:
        return None
    picture = normalised(now)
    shift_px = _shift_px(background, picture, None)
    if shift_px is None and (guess := background.search(picture)) is not None:
        return _shift_px(background, picture, guess)
    return shift_px


def _shift_px(background: Background, picture: Array, guess: Array | None) -> float | None:
    """Objects move, and so may a mat under them. Only a camera leaves hardly anything in place."""
    before, after = background.follow(picture, guess)
    if len(before) < background.needed:
        return None
    travel = np.linalg.norm(after - before, axis=1)
    stayed = travel < STAYED_PX
    if stayed.sum() > max(MOST_STAYED * len(before), background.needed / 2):
        return float(np.median(travel[stayed])) if stayed.sum() >= background.needed else None
    tolerance = max(STAYED_PX, PARALLAX * float(np.median(travel)))
    motion, agree = cv2.findHomography(before, after, cv2.RANSAC, tolerance, maxIters=200)
    if motion is None or agree.mean() < LEAST_AGREEING:
        return None
    followers = before[agree.ravel() > 0]
    if not background.cover_the_picture(followers):
        return None
    flow = cv2.perspectiveTransform(followers[None], motion)[0] - followers
    return float(np.percentile(np.linalg.norm(flow, axis=1), SIZE_PERCENTILE))
