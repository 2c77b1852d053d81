"""Every colour format becomes I420 (BT.601, limited range), which the encoder takes as it is."""

import cv2
import numpy as np
from numpy.typing import NDArray

from rigd_drivers.samples import Frame

Picture = NDArray[np.uint8]


def to_i420(frame: Frame) -> Picture | None:
    """None for a compressed frame that does not decode."""
    pixels = frame.pixels
    match frame.pixel_format:
        case "rgb":
            return _convert(pixels, cv2.COLOR_RGB2YUV_I420)
        case "bgr":
            return _convert(pixels, cv2.COLOR_BGR2YUV_I420)
        case "mjpeg":
            decoded = cv2.imdecode(pixels, cv2.IMREAD_COLOR) if pixels.size else None
            if decoded is None or decoded.shape[0] % 2 or decoded.shape[1] % 2:
                return None
            return _convert(np.asarray(decoded), cv2.COLOR_BGR2YUV_I420)
        case "yuyv":
            chroma = pixels[::2, :, 1]
            return _planes(pixels[:, :, 0], chroma[:, ::2], chroma[:, 1::2])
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


def _convert(pixels: Picture, code: int) -> Picture:
    return np.asarray(cv2.cvtColor(pixels, code))


def _planes(y: Picture, u: Picture, v: Picture) -> Picture:
    return np.concatenate([y.ravel(), u.ravel(), v.ravel()]).reshape(-1, y.shape[1])
