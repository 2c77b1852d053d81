"""The few numbers that the gates need of each picture, taken while it is still in memory."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from rigd.gates import continuity

SHRINK = 4  # Averaging 16 pixels leaves little of the sensor's or the codec's noise.
FULL_RANGE_WHITE = 251
VIDEO_RANGE_WHITE = slice(232, 240)  # Luma in video range clips at 235.
VIDEO_RANGE_OVERSHOOT = 0.01
DEPTH_STRIDE = 4


class PictureMeter:
    """Measures one camera's grey pictures, about 320 wide, in their order.

    brightness, contrast  mean and standard deviation, in grey levels
    clipped               the share of pixels that are white
    sharpness             the steepest edge against the steepest at a quarter of the size
    identical             1 if no pixel differs from the picture before, else 0
    difference            the mean change from the picture before, in grey levels
    change                the same in the patch that changed most, less any change of light

    It adds those of `ContinuityMeter`. They and the last three are NaN for the first picture.
    """

    def __init__(self) -> None:
        self._last: tuple[NDArray[Any], NDArray[Any]] | None = None
        self._continuity: continuity.ContinuityMeter

    def measure(self, grey: NDArray[np.uint8]) -> dict[str, float]:
        small = _shrink(grey)
        mean, deviation = cv2.meanStdDev(small)
        measures = {
            "brightness": float(mean[0, 0]),
            "contrast": float(deviation[0, 0]),
            "clipped": _clipped_share(small),
            "sharpness": _steepest_edge(grey) / max(_steepest_edge(small), 1.0),
        }
        now = grey.copy(), small.astype(np.float32)
        last, self._last = self._last, now
        if last is None or last[0].shape != grey.shape:
            self._continuity = continuity.ContinuityMeter(*now)
            unknown = "identical", "difference", "change", *continuity.MEASURES
            return measures | dict.fromkeys(unknown, math.nan)
        gain = measures["brightness"] / max(cv2.mean(last[1])[0], 1.0)
        return measures | {
            "identical": float(cv2.norm(now[0], last[0], cv2.NORM_INF) == 0),
            "difference": cv2.norm(now[1], last[1], cv2.NORM_L1) / small.size,
            "change": float(_shrink(cv2.absdiff(now[1], last[1] * np.float32(gain))).max()),
            **self._continuity.measure(*now),
        }


def measure_depth(depth: NDArray[Any]) -> dict[str, float]:
    """Measures a depth picture. `valid` is the share of pixels that have a reading."""
    sample = depth[::DEPTH_STRIDE, ::DEPTH_STRIDE]
    return {"valid": np.count_nonzero(sample > 0) / max(sample.size, 1)}


def _shrink(picture: NDArray[Any]) -> NDArray[Any]:
    """A picture at a quarter of its size. Halving twice is four times as quick in OpenCV."""
    height, width = (max(1, side // SHRINK) for side in picture.shape)
    whole_blocks = picture[: height * SHRINK, : width * SHRINK]
    half = cv2.resize(whole_blocks, (2 * width, 2 * height), interpolation=cv2.INTER_AREA)
    return cv2.resize(half, (width, height), interpolation=cv2.INTER_AREA)


def _steepest_edge(picture: NDArray[Any]) -> float:
    pairs = (picture[1:], picture[:-1]), (picture[:, 1:], picture[:, :-1])
    return max((cv2.norm(a, b, cv2.NORM_INF) for a, b in pairs if a.size), default=0.0)


def _clipped_share(picture: NDArray[Any]) -> float:
    shares = np.bincount(picture.ravel(), minlength=256) / picture.size
    if shares[VIDEO_RANGE_WHITE.stop :].sum() < VIDEO_RANGE_OVERSHOOT:
        return float(shares[VIDEO_RANGE_WHITE].sum())
    return float(shares[FULL_RANGE_WHITE:].sum())
