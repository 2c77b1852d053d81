"""Single pictures, for the formats that hold no video."""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from rigd.export.clip import Clip
from rigd.export.shape import Depth

JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95)
PNG = (cv2.IMWRITE_PNG_COMPRESSION, 1, cv2.IMWRITE_PNG_STRATEGY, cv2.IMWRITE_PNG_STRATEGY_RLE)
TIFF = (cv2.IMWRITE_TIFF_COMPRESSION, cv2.IMWRITE_TIFF_COMPRESSION_ADOBE_DEFLATE)

Picture = NDArray[Any]
T = TypeVar("T")


def each_row(clip: Clip, name: str, convert: Callable[[Picture], T]) -> Iterator[T]:
    """RGB or depth. A picture that several rows share is converted once."""
    episode = clip.take.episode
    pictures = (episode.cameras | episode.depth)[name]
    for index, rows in groupby(clip.frames(name).tolist()):
        converted = convert(pictures.frame(index))
        yield from (converted for _ in rows)


def jpeg(rgb: Picture) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), JPEG)[1].tobytes()


def png(counts: Picture) -> bytes:
    return cv2.imencode(".png", counts, PNG)[1].tobytes()


def tiff(values: Picture) -> bytes:
    return cv2.imencode(".tiff", values, TIFF)[1].tobytes()


def metres(counts: Picture, depth: Depth) -> NDArray[np.float32]:
    """Single precision keeps all 16 bits: dividing by the scale and rounding gives them back."""
    return (counts * depth.scale_m).astype(np.float32)
