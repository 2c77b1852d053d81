"""Converts every colour format to I420 (BT.601, limited range), which the encoder takes."""

import cv2
import numpy as np
from numpy.typing import NDArray

from rigd_drivers.samples import Frame

Picture = NDArray[np.uint8]

UV_FROM_RGB = np.array(
    [[-0.148223, -0.290993, 0.439216, 128], [0.439216, -0.367788, -0.071427, 128]]
)
# The third row is not used: OpenCV's quick path needs as many channels out as in.
_FROM_RGB = (cv2.COLOR_RGB2YUV_I420, UV_FROM_RGB[[0, 1, 1]])
_FROM_BGR = (cv2.COLOR_BGR2YUV_I420, UV_FROM_RGB[[0, 1, 1]][:, [2, 1, 0, 3]])


def to_i420(frame: Frame) -> Picture | None:
    """The frame as I420, or None for a compressed frame that does not decode."""
    pixels = frame.pixels
    match frame.pixel_format:
        case "rgb":
            return _convert(pixels, *_FROM_RGB)
        case "bgr":
            return _convert(pixels, *_FROM_BGR)
        case "mjpeg":
            decoded = cv2.imdecode(pixels, cv2.IMREAD_COLOR) if pixels.size else None
            if decoded is None or decoded.shape[0] % 2 or decoded.shape[1] % 2:
                return None
            return _convert(np.asarray(decoded), *_FROM_BGR)
        case "yuyv":
            y, chroma = (np.asarray(plane, np.uint8) for plane in cv2.split(pixels))
            chroma = np.asarray(cv2.addWeighted(chroma[::2], 0.5, chroma[1::2], 0.5, 0), np.uint8)
            return _planes(y, chroma[:, ::2], chroma[:, 1::2])
        case "nv12":
            chroma = pixels[len(luma(pixels)) :]
            return _planes(luma(pixels), chroma[:, ::2], chroma[:, 1::2])
        case _:
            return np.ascontiguousarray(pixels)


def luma(i420: Picture) -> Picture:
    return i420[: len(i420) * 2 // 3]


def to_jpeg(i420: Picture, max_width: int) -> bytes:
    bgr = cv2.cvtColor(i420, cv2.COLOR_YUV2BGR_I420)
    scale = max_width / bgr.shape[1]
    if scale < 1:
        bgr = cv2.resize(bgr, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()


def _convert(pixels: Picture, code: int, to_chroma: NDArray[np.float64]) -> Picture:
    """Convert RGB or BGR to I420, with each colour sample the mean of its four pixels.

    OpenCV takes one pixel in four, which has twice the noise to encode.
    """
    i420 = np.asarray(cv2.cvtColor(pixels, code), np.uint8)
    half = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    planes = i420[len(pixels) :].reshape(2, *half.shape[:2])
    planes[0], planes[1], _ = cv2.split(cv2.transform(half, to_chroma))
    return i420


def _planes(y: Picture, u: Picture, v: Picture) -> Picture:
    return np.concatenate([y.ravel(), u.ravel(), v.ravel()]).reshape(-1, y.shape[1])
