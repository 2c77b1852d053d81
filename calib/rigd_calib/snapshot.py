"""A picture now and then from a live sweep, for what corners alone cannot tell."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from rigd_calib import Array

LARGEST_SIDE_PX = 1280
JPEG_QUALITY = 90


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A whole picture from a live sweep, for what the corners alone cannot tell."""

    jpeg: bytes
    corners: Sequence[Sequence[float]]  # In pixels of the full picture.

    def grey(self) -> Array:
        return np.asarray(cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_GRAYSCALE))


def snapshot_jpeg(grey: Array) -> bytes:
    return cv2.imencode(".jpg", shrunk(grey), [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()


def shrunk(grey: Array) -> Array:
    scale = min(1, LARGEST_SIDE_PX / max(grey.shape))
    return cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
