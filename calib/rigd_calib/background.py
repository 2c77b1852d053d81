"""Measures how far a picture's static background has shifted from a reference picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from rigd_calib import Array

# Lengths are in pixels of the small picture.
CELL_PX = 20  # One landmark a cell, so that one busy object cannot outvote the room.
SINGLE, AVERAGED = (90, 4e-4), (160, 3e-5)  # The most landmarks, and their least cornerness.
PATCH_PX = 13
CONTRAST_PX = 15
NOISE_GREYS = 4.0
MIN_LIKENESS = 0.8
AGREEMENT_PX = 0.4
PARALLAX = 0.25  # Near and far things shift by different amounts.
MIN_LANDMARKS = 8
# Shares of the reference's landmarks, of those that follow a motion, and of their area.
MIN_SEEN = 0.12
MOST_STAYED = 0.15
MIN_SPREAD = 0.3
SEARCH_FEATURES = 400
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.02)


@dataclass(frozen=True)
class BackgroundShift:
    size_px: float  # The median: a nudged object can drag one side of the picture, not half of it.
    flow: Array  # How each of the reference's landmarks moved.
    motion: Array  # The 2x3 similarity from the reference to the picture.


class Background:
    """The landmarks of a reference picture. `notable_px` is the least shift that matters.

    A reference that `is_averaged` over many pictures has little noise, so fainter corners count.
    """

    def __init__(self, reference: Array, notable_px: float, *, is_averaged: bool = False) -> None:
        self.shape = reference.shape
        self._notable_px = notable_px
        self._reference = normalised(reference)
        self._landmarks = _landmarks(reference, *(AVERAGED if is_averaged else SINGLE))
        self.needed = max(MIN_LANDMARKS, MIN_SEEN * len(self._landmarks))
        self.usable = len(self._landmarks) > self.needed
        if self.usable:
            self._patches = _patches(self._reference, self._landmarks)

    def shift(self, picture: Array, guess: Array | None = None) -> BackgroundShift | None:
        """The small shift of a `normalised` picture. None if too little background is found."""
        before, after = self.follow(picture, guess)
        if len(before) < self.needed:
            return None
        travel = np.linalg.norm(after - before, axis=1)
        usual_px, still = float(np.median(travel)), travel < self._notable_px / 2
        if usual_px < self._notable_px / 4:  # Nearly always so, and it halves the cost.
            return self._in_place(usual_px)
        tolerance = max(min(AGREEMENT_PX, self._notable_px / 2), PARALLAX * usual_px)
        motion, agree = cv2.estimateAffinePartial2D(
            before, after, ransacReprojThreshold=tolerance, maxIters=100
        )
        if motion is not None:
            followers = before[agree.ravel() > 0]
            stayed = still & (_lengths(motion, before) >= self._notable_px)
            most_stayed = MOST_STAYED * len(followers)
            if self.cover_the_picture(followers) and stayed.sum() <= most_stayed:
                size_px = float(np.median(_lengths(motion, followers)))
                return BackgroundShift(size_px, _flow(motion, self._landmarks), motion)
        if still.sum() < self.needed:
            return None
        return self._in_place(float(np.median(travel[still])))

    def find(self, picture: Array) -> BackgroundShift | None:
        """The shift of a `normalised` picture, however large it is."""
        return self.shift(picture) or self.shift(picture, self.search(picture))

    def search(self, picture: Array) -> Array | None:
        """Guess a motion that is too large to follow. It costs several times what `shift` does."""
        (old, known), (new, seen) = self._features, _features(picture)
        if min(len(old), len(new)) < MIN_LANDMARKS:
            return None
        matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(known, seen)
        if len(matches) < MIN_LANDMARKS:
            return None
        pairs = np.array([(old[m.queryIdx].pt, new[m.trainIdx].pt) for m in matches], np.float32)
        before, after = pairs.transpose(1, 0, 2).copy()
        motion: Array | None = cv2.estimateAffinePartial2D(before, after)[0]
        return motion

    @cached_property
    def _features(self) -> tuple[Sequence[cv2.KeyPoint], Array]:
        return _features(self._reference)

    def _in_place(self, size_px: float) -> BackgroundShift:
        return BackgroundShift(size_px, 0 * self._landmarks, np.eye(2, 3))

    def follow(self, picture: Array, guess: Array | None) -> tuple[Array, Array]:
        """The landmarks that are still to be seen, and where they are now."""
        if guess is not None:
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            picture = cv2.warpAffine(
                picture, guess, self.shape[::-1], flags=flags, borderValue=(128,)
            )
        found = cv2.calcOpticalFlowPyrLK(
            self._reference,
            picture,
            self._landmarks,
            self._landmarks.copy(),
            winSize=(PATCH_PX, PATCH_PX),
            maxLevel=1,
            criteria=_STOP,
        )[0]
        alike = (self._patches * _patches(picture, found)).sum(axis=1) > MIN_LIKENESS
        if guess is not None:
            found = (found + _flow(guess, found)).astype(np.float32)
        return self._landmarks[alike], found[alike]

    def cover_the_picture(self, followers: Array) -> bool:
        least_area = MIN_SPREAD * _area(self._landmarks)
        return len(followers) >= self.needed and _area(followers) > least_area


def normalised(grey: Array) -> Array:
    """The picture's detail over its local contrast, which changing light leaves nearly alone."""
    window = (CONTRAST_PX, CONTRAST_PX)
    smooth = cv2.GaussianBlur(grey, (3, 3), 0)
    detail = cv2.subtract(smooth, cv2.blur(grey, window), dtype=cv2.CV_32F)
    contrast = cv2.blur(np.abs(detail), window) + NOISE_GREYS
    return cv2.convertScaleAbs(detail / contrast, alpha=40, beta=128)


def _features(picture: Array) -> tuple[Sequence[cv2.KeyPoint], Array]:
    orb = cv2.ORB.create(SEARCH_FEATURES, nlevels=2, edgeThreshold=19, patchSize=19)
    return orb.detectAndCompute(picture, None)


def _landmarks(grey: Array, most: int, least_cornerness: float) -> Array:
    cornerness = cv2.cornerMinEigenVal(cv2.GaussianBlur(grey, (3, 3), 0), 7)
    rim = PATCH_PX // 2 + 2
    inner = cornerness[rim:-rim, rim:-rim]
    found = []
    for top, left in np.ndindex(*(np.array(inner.shape) // CELL_PX)):
        corner = np.array([left, top]) * CELL_PX
        cell = inner[corner[1] : corner[1] + CELL_PX, corner[0] : corner[0] + CELL_PX]
        _, strength, _, where = cv2.minMaxLoc(cell)
        if strength > least_cornerness:
            found.append((-strength, *(corner + where + rim)))
    return np.array(sorted(found), np.float32).reshape(-1, 3)[:most, 1:].copy()


def _patches(picture: Array, centres: Array) -> Array:
    """A unit vector for the surroundings of each point."""
    grid = np.indices((PATCH_PX, PATCH_PX), np.float32).reshape(2, -1) - PATCH_PX // 2
    x, y = centres[:, :1] + grid[1], centres[:, 1:] + grid[0]
    patches = cv2.remap(picture, x, y, cv2.INTER_LINEAR).astype(np.float32)
    patches -= patches.mean(axis=1, keepdims=True)
    return np.asarray(patches / (np.linalg.norm(patches, axis=1, keepdims=True) + 1))


def _flow(motion: Array, points: Array) -> Array:
    return np.asarray(points @ motion[:, :2].T + motion[:, 2] - points)


def _lengths(motion: Array, points: Array) -> Array:
    return np.asarray(np.linalg.norm(_flow(motion, points), axis=1))


def _area(points: Array) -> float:
    return cv2.contourArea(cv2.convexHull(points))
