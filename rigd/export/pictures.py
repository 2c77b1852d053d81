"""Encodes single pictures, for formats that hold no video. It alone loads OpenCV."""

from typing import Any

import cv2
from numpy.typing import NDArray

JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95)
PNG = (cv2.IMWRITE_PNG_COMPRESSION, 1, cv2.IMWRITE_PNG_STRATEGY, cv2.IMWRITE_PNG_STRATEGY_RLE)
TIFF = (cv2.IMWRITE_TIFF_COMPRESSION, cv2.IMWRITE_TIFF_COMPRESSION_ADOBE_DEFLATE)

Picture = NDArray[Any]


def jpeg(rgb: Picture) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), JPEG)[1].tobytes()


def png(counts: Picture) -> bytes:
    return cv2.imencode(".png", counts, PNG)[1].tobytes()


def tiff(values: Picture) -> bytes:
    return cv2.imencode(".tiff", values, TIFF)[1].tobytes()
