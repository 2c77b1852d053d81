"""Turns a buffer's bytes into pictures."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from rigd_drivers.samples import PixelFormat

JPEG_START = b"\xff\xd8"
JPEG_END = b"\xff\xd9"
Picture = tuple[NDArray[np.uint8], PixelFormat]


@dataclass
class Unpacker:
    format: Literal["mjpeg", "yuyv"]
    width: int
    height: int
    row_bytes: int
    # A few cameras never send the end marker. From the others, its lack means a cut frame.
    _ends_jpegs: bool = False

    def whole(self, data: bytes) -> Picture | None:
        """The buffer as one picture, or None if it is damaged."""
        if self.format == "mjpeg":
            return self._jpeg(data)
        if len(data) < self.row_bytes * self.height:
            return None
        rows = np.ndarray(
            (self.height, self.width, 2), np.uint8, data, strides=(self.row_bytes, 2, 1)
        )
        return rows.copy(), "yuyv"

    def halves(self, data: bytes) -> list[Picture] | None:
        picture = self.whole(data)
        if picture and self.format == "mjpeg":
            decoded = cv2.imdecode(picture[0], cv2.IMREAD_COLOR)
            intact = decoded is not None and decoded.shape[:2] == (self.height, self.width)
            picture = (np.asarray(decoded, np.uint8), "bgr") if intact else None
        if picture is None:
            return None
        return [(half.copy(), picture[1]) for half in np.hsplit(picture[0], 2)]

    def brightness(self, data: bytes) -> float | None:
        """The picture's mean luma, or None if it is damaged."""
        picture = self.whole(data)
        if picture is None:
            return None
        if self.format == "yuyv":
            return float(picture[0][::8, ::8, 0].mean())
        luma = cv2.imdecode(picture[0], cv2.IMREAD_REDUCED_GRAYSCALE_8)
        return None if luma is None else float(np.mean(luma))

    def _jpeg(self, data: bytes) -> Picture | None:
        end = data.rfind(JPEG_END)
        if not data.startswith(JPEG_START) or (end < 0 and self._ends_jpegs):
            return None
        self._ends_jpegs = end >= 0
        size = end + len(JPEG_END) if end >= 0 else len(data)  # Some cameras pad the buffer.
        return np.frombuffer(data, np.uint8, size).copy(), "mjpeg"
