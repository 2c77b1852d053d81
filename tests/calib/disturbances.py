"""Things that happen to a fixed camera's picture, and a way to feed them to a watch."""

from functools import cache

import cv2
import numpy as np

from rigd.daemon.frame_processor import BUMP_PERIOD_NS
from rigd.timing.tracking import shrink
from rigd_calib.watch import BumpDetector, make_reference

PERIOD_S = BUMP_PERIOD_NS / 1e9


def watched(reference, pictures):
    """The status after each full-size picture."""
    watch = BumpDetector(make_reference(shrink(reference)), reference.shape[1])
    return [watch.feed(i * BUMP_PERIOD_NS, shrink(p)) for i, p in enumerate(pictures)]


@cache
def clutter(seed, size=(640, 480)):
    random = np.random.default_rng(seed)
    grey = np.full(size[::-1], 120, np.uint8)
    for _ in range(250):
        corner, shade = random.integers(-20, size), int(random.integers(20, 235))
        cv2.rectangle(grey, corner, corner + random.integers(6, size[0] // 10, 2), shade, -1)
    return cv2.GaussianBlur(grey, None, 0.8)


def bumped(grey, shift_px=(0, 0), roll_deg=0):
    height, width = grey.shape
    motion = cv2.getRotationMatrix2D((width / 2, height / 2), roll_deg, 1)
    motion[:, 2] += shift_px
    return cv2.warpAffine(grey, motion, (width, height), borderMode=cv2.BORDER_REPLICATE)


def relit(grey, index):
    """From a third to one and a half times as bright, unevenly, with a soft shadow passing."""
    across = np.linspace(-1, 1, grey.shape[1], dtype=np.float32)
    gain = (0.9 + 0.55 * np.sin(index / 3)) * (1 + 0.3 * np.cos(index / 5) * across)
    gain *= 1 - 0.5 * np.exp(-(((across - np.sin(index / 7)) / 0.15) ** 2))
    return cv2.convertScaleAbs(grey * gain.astype(np.float32))


def with_passer_by(grey, index):
    """A patterned figure two fifths as wide as the picture, who comes, sways, and goes."""
    height, width = grey.shape
    figure = clutter(99, (width * 2 // 5, height))
    left = int(np.clip(0.8 * np.sin(index / 9), -0.5, 0.5) * width * 0.55 + 0.3 * width + index % 4)
    covered = grey.copy()
    covered[:, left : left + figure.shape[1]] = figure
    return covered
